//! A spec in a record: its serde form, without the build and the files, which only a start uses.

use sandbox_spec::Config;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) fn serialize<S: Serializer>(config: &Config, to: S) -> Result<S::Ok, S::Error> {
    let mut stored = config.clone();
    (stored.build, stored.files) = (None, Vec::new());
    stored.serialize(to)
}

/// An archive is untrusted, and a build would read a folder of the host.
pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Config, D::Error> {
    let config = Config::deserialize(from)?;
    if config.build.is_some() || !config.files.is_empty() {
        return Err(de::Error::custom("a stored spec cannot have `build` or `files`"));
    }
    Ok(config)
}
