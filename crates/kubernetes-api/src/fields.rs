//! Values as the fields of a pod, for the guest and for its gateway.

use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use sandbox_spec::Size;

pub(crate) fn memory_volume(
    name: String,
    path: &str,
    size: Option<Size>,
) -> (v1::Volume, v1::VolumeMount) {
    let empty_dir =
        v1::EmptyDirVolumeSource { medium: Some("Memory".into()), size_limit: size.map(bytes) };
    (
        v1::Volume { name: name.clone(), empty_dir: Some(empty_dir), ..Default::default() },
        v1::VolumeMount { name, mount_path: path.into(), ..Default::default() },
    )
}

pub(crate) fn bytes(size: Size) -> Quantity {
    Quantity(size.bytes().to_string())
}

/// The kubelet reads `$(NAME)` as a variable, and `$$` as `$`.
pub(crate) fn unexpanded(text: &str) -> String {
    text.replace('$', "$$")
}
