//! Reading a `docker save` tar, and rebuilding an untrusted one, which could tag any image.
//!
//! The engine gets one image's config and layers under names of ours, and none of the tar's own
//! tags, indexes, links, parents or layer URLs.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use guest_protocol::pax::{Member, NoMember, padding};
use serde::Deserialize;
use serde_json::{Map, Value};
use tar::EntryType;

use crate::{Blob, JSON_LIMIT, Loadable, too_large};

/// The engine stacks at most 127 layers, with up to four members for each.
const MEMBER_LIMIT: usize = 4096;

/// No member that a manifest names has a longer name, or a longer link to another.
const NAME_LIMIT: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    repo_tags: Option<Vec<String>>,
    config: String,
    layers: Vec<String>,
}

/// Where a member's bytes lie in a tar.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    /// The offset of the first byte.
    pub start: u64,
    /// The number of bytes.
    pub length: u64,
}

impl Extent {
    /// Reads a manifest or a config, of at most 4 MiB.
    pub fn read_json(self, mut file: impl Read + Seek) -> io::Result<Vec<u8>> {
        if self.length > JSON_LIMIT {
            return Err(too_large());
        }
        let mut bytes = vec![0; self.length as usize];
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }
}

/// One of the images in the output of `docker save`.
#[derive(Debug)]
pub struct SavedImage {
    /// Its tags.
    pub names: Vec<String>,
    /// Its config.
    pub config: Extent,
    /// Its layers, from the bottom up.
    pub layers: Vec<Extent>,
    /// The members that are named after their digests.
    blobs: Vec<(String, Extent)>,
}

impl SavedImage {
    /// Finds each image's config and layers, all of which must be there.
    ///
    /// A tar with no `manifest.json` gives [`io::ErrorKind::Unsupported`].
    pub fn list(mut file: impl Read + Seek) -> io::Result<Vec<Self>> {
        let members = index(&mut file)?;
        let find = |name: &String| {
            members.get(name).copied().ok_or_else(|| format!("{name:.80?} is missing"))
        };
        let manifest = find(&"manifest.json".into())
            .map_err(|missing| io::Error::new(io::ErrorKind::Unsupported, missing))?;
        let listed: Vec<Listed> = serde_json::from_slice(&manifest.read_json(file)?)?;
        let image = |Listed { repo_tags, config, layers }| -> Result<Self, String> {
            let blobs = layers.iter().chain([&config]).filter(|it| it.starts_with("blobs/sha256/"));
            let blobs = blobs.map(|name| find(name).map(|extent| (name.clone(), extent)));
            Ok(Self {
                names: repo_tags.unwrap_or_default(),
                blobs: blobs.collect::<Result<_, _>>()?,
                config: find(&config)?,
                layers: layers.iter().map(find).collect::<Result<_, _>>()?,
            })
        };
        listed.into_iter().map(image).collect::<Result<_, _>>().map_err(io::Error::other)
    }
}

/// The output of `docker save` for one image.
#[derive(Debug)]
pub struct ImageTar<R> {
    file: R,
    config: Map<String, Value>,
    layers: Vec<Extent>,
    blobs: Vec<(String, Extent)>,
}

impl<R: Read + Seek> ImageTar<R> {
    /// Finds the config and the layers, each of which must be there.
    pub fn open(mut file: R) -> io::Result<Self> {
        let [SavedImage { config, layers, blobs, .. }] = SavedImage::list(&mut file)?
            .try_into()
            .map_err(|all: Vec<_>| io::Error::other(format!("it has {} images", all.len())))?;
        let config = serde_json::from_slice(&config.read_json(&mut file)?)?;
        Ok(Self { file, config, layers, blobs })
    }

    /// Checks that it has a layer for each that its config lists, and each against its digest.
    ///
    /// Engines before 25 do not name a layer after its digest. They check it as they save it.
    pub fn verify(&mut self) -> io::Result<()> {
        let listed = self.config.get("rootfs").and_then(|rootfs| rootfs["diff_ids"].as_array());
        if listed.map_or(0, Vec::len) != self.layers.len() {
            return Err(io::Error::other("its layers are not those that its config lists"));
        }
        for (name, extent) in &self.blobs {
            self.file.seek(SeekFrom::Start(extent.start))?;
            if Blob::of((&mut self.file).take(extent.length))?.path() != *name {
                return Err(io::Error::other(format!("{name:.80?} does not match its digest")));
            }
        }
        Ok(())
    }

    fn distinct_layers(&self) -> Vec<Extent> {
        let mut layers = self.layers.clone();
        layers.sort_by_key(|layer| layer.start);
        layers.dedup();
        layers
    }

    /// Writes a tar for `docker load` that holds this image alone, under `tag` and a new id.
    pub fn write_as(mut self, tag: &str, to: &mut dyn Write) -> io::Result<()> {
        let name = |layer: &Extent| format!("layer-{}.tar", layer.start);
        let mut tar = Loadable::new(to);
        for layer in self.distinct_layers() {
            self.file.seek(SeekFrom::Start(layer.start))?;
            tar.add_layer(&name(&layer), layer.length, &mut self.file)?;
        }
        tar.finish(self.config, self.layers.iter().map(name).collect(), tag)
    }

    /// Its config.
    pub fn config(&self) -> &Map<String, Value> {
        &self.config
    }

    /// The start and the length of each layer in the tar, from the bottom up.
    pub fn layers(&self) -> impl Iterator<Item = (u64, u64)> {
        self.layers.iter().map(|layer| (layer.start, layer.length))
    }
}

/// Each file by name. Engines before 25 save a repeated layer as a link, `../ID/layer.tar`.
fn index(file: &mut (impl Read + Seek)) -> io::Result<HashMap<String, Extent>> {
    let end = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_start_matches("./").to_owned();
    let (mut members, mut links) = (HashMap::new(), Vec::new());
    for count in 0.. {
        let mut raw = Vec::new();
        let member = match Member::read(&mut *file, &mut raw)? {
            Err(NoMember::EndMark) => break,
            Err(NoMember::CutShort) if raw.is_empty() => break,
            read => read?,
        };
        let (start, length) = (file.stream_position()?, member.size);
        if count == MEMBER_LIMIT {
            return Err(io::Error::other(format!("it has over {MEMBER_LIMIT} members")));
        } else if length > end.saturating_sub(start) {
            return Err(io::Error::other("it is truncated"));
        }
        file.seek(SeekFrom::Start(start + length + padding(length)))?;
        if member.path.len().max(member.link.len()) > NAME_LIMIT {
            continue;
        } else if !member.link.is_empty() {
            links.push((text(&member.path), text(&member.link)));
        } else if member.kind() == EntryType::Regular {
            members.insert(text(&member.path), Extent { start, length });
        }
    }
    for (name, target) in links {
        let found = members.get(target.trim_start_matches("../")).copied();
        members.extend(found.map(|extent| (name, extent)));
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tar::Builder;

    use super::*;

    fn saved(manifest: &Value, link_target: &str) -> io::Result<ImageTar<io::Cursor<Vec<u8>>>> {
        let (mut tar, manifest) = (Builder::new(Vec::new()), manifest.to_string());
        let files = [
            ("a/layer.tar", "layer"),
            ("c.json", r#"{"os":"linux"}"#),
            ("index.json", "postgres:17"),
            ("repositories", "postgres:17"),
            ("manifest.json", &manifest),
        ];
        for (name, text) in files {
            Member::file(name, text.len() as u64).write(&mut tar, text.as_bytes())?;
        }
        let mut link = Member::file("b/layer.tar", 0);
        link.header.set_entry_type(EntryType::Symlink);
        link.link = link_target.into();
        link.write(&mut tar, io::empty())?;
        ImageTar::open(io::Cursor::new(tar.into_inner()?))
    }

    fn listed() -> Value {
        json!({ "Config": "c.json", "RepoTags": ["postgres:17"], "Layers": ["a/layer.tar", "b/layer.tar"] })
    }

    #[test]
    fn the_engine_sees_only_our_tag() {
        let mut rebuilt = Vec::new();
        let image = saved(&json!([listed()]), "../a/layer.tar").unwrap();
        image.write_as("ours:1", &mut rebuilt).unwrap();
        let text = String::from_utf8_lossy(&rebuilt);
        assert!(text.contains(r#""RepoTags":["ours:1"]"#) && !text.contains("postgres"));

        let again = ImageTar::open(io::Cursor::new(rebuilt)).unwrap();
        assert_eq!((again.layers.len(), again.distinct_layers().len()), (2, 1));
        assert_eq!(Value::from(again.config), json!({ "os": "linux", "comment": "ours:1" }));
    }

    #[test]
    fn a_second_image_or_a_link_that_leaves_is_refused() {
        let two = saved(&json!([listed(), listed()]), "../a/layer.tar");
        assert_eq!(two.err().unwrap().to_string(), "it has 2 images");
        let escaping = saved(&json!([listed()]), "/elsewhere/layer.tar");
        assert_eq!(escaping.err().unwrap().to_string(), r#""b/layer.tar" is missing"#);
    }
}
