//! Calls about images.

use std::path::Path;

use sandbox_spec::ImageRef;

use crate::invocation::absolute;
use crate::{Invocation, Refusal};

/// The image's digest and configuration, as JSON.
pub fn inspect(image: &ImageRef) -> Invocation {
    Invocation::new(&["image", "inspect", "--format=json"]).word(image)
}

/// Fetches the image, even if msb has one of that name.
pub fn pull(image: &ImageRef) -> Invocation {
    Invocation::new(&["pull", "--force"]).word(image)
}

/// Loads a `docker save` or OCI archive.
pub fn load(archive: &Path) -> Result<Invocation, Refusal> {
    Ok(Invocation::new(&["load"]).flag("input", absolute(archive)?))
}

/// Removes the image. Newer releases refuse while a sandbox or a snapshot needs it.
pub fn remove(image: &ImageRef) -> Invocation {
    Invocation::new(&["image", "rm"]).word(image)
}
