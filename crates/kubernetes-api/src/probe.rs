//! An egress check's probe inside a sandbox's own pod, as an ephemeral container.

use std::time::Duration;

use guest_protocol::script;
use k8s_openapi::api::core::v1::{self, EphemeralContainer, Pod, PodSpec};
use sandbox_spec::ImageRef;

use crate::fields::unexpanded;

/// The strategic patch that adds the container `name`. It idles for `lifetime`, or until [`end`].
pub fn patch(name: &str, image: &ImageRef, lifetime: Duration) -> Pod {
    let idle = script(r#"trap exit TERM; sleep "$1" & wait"#, &[&lifetime.as_secs().to_string()]);
    let container = EphemeralContainer {
        name: name.into(),
        image: Some(image.to_string()),
        image_pull_policy: Some("IfNotPresent".into()),
        command: Some(idle.iter().map(|word| unexpanded(word)).collect()),
        security_context: Some(v1::SecurityContext {
            run_as_user: Some(0),
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(v1::Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
            ..Default::default()
        }),
        ..Default::default()
    };
    let spec = PodSpec { ephemeral_containers: Some(vec![container]), ..Default::default() };
    Pod { spec: Some(spec), ..Default::default() }
}

/// The argv that ends the container. The API cannot take it out of the pod.
pub fn end() -> Vec<String> {
    script("kill 1", &[])
}
