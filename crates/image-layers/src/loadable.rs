//! A tar for `docker load` that holds one image, with all of its layers.

use std::io::{self, Read, Write};

use guest_protocol::pax::Member;
use serde_json::{Map, Value, json};
use tar::Builder;

/// Writes a tar for `docker load`.
pub struct Loadable<W: Write>(Builder<W>);

impl<W: Write> std::fmt::Debug for Loadable<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Loadable")
    }
}

impl<W: Write> Loadable<W> {
    /// Starts an empty tar.
    pub fn new(to: W) -> Self {
        Self(Builder::new(to))
    }

    /// Adds the next `length` of `bytes` under a name of the caller's. They may be compressed.
    pub fn add_layer(&mut self, name: &str, length: u64, bytes: impl Read) -> io::Result<()> {
        Member::file(name, length).write(&mut self.0, bytes.take(length))
    }

    /// Ends it with the image that stacks these `layers`, under `tag` and a new id.
    ///
    /// Only Sandkeep's own labels stay. A container inherits its image's, and programs such as
    /// reverse proxies act on those.
    pub fn finish(
        mut self,
        mut config: Map<String, Value>,
        layers: Vec<String>,
        tag: &str,
    ) -> io::Result<()> {
        let labels = config.get_mut("config").and_then(|settings| settings.get_mut("Labels"));
        if let Some(Value::Object(labels)) = labels {
            labels.retain(|key, _| key.starts_with("sandkeep."));
        }
        // This gives the image an id of its own, so that removing it can never touch another.
        config.insert("comment".to_owned(), tag.into());
        let manifest = json!([{ "Config": "config.json", "RepoTags": [tag], "Layers": layers }]);
        for (name, json) in [("config.json", config.into()), ("manifest.json", manifest)] {
            let text = Value::to_string(&json);
            Member::file(name, text.len() as u64).write(&mut self.0, text.as_bytes())?;
        }
        self.0.finish()
    }
}
