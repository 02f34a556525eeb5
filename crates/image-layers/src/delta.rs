//! The layer that turns an earlier stack into a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};

use guest_protocol::pax::each_member;
use tar::Builder;

use crate::paths::{mark, split, whiteout};
use crate::tree::{Position, Source, padded};
use crate::{Summary, Tree, damaged};

/// The fewest bytes that one more layer must save.
const LEAST_GAIN: u64 = 256 << 10;

/// This many hidden bytes are always allowed. Beyond it, they may not exceed the tree's own.
const LEAST_SLACK: u64 = 16 << 20;

/// The members of a [`Tree`] that an earlier stack lacks, and the deletions that it needs.
#[derive(Debug)]
pub struct Delta<'a> {
    tree: &'a Tree,
    /// With their headers, each before those below it.
    folders: BTreeMap<&'a [u8], &'a [u8]>,
    whiteouts: Vec<Vec<u8>>,
    files: BTreeSet<Position>,
    stacked_bytes: u64,
}

impl Tree {
    /// The layer to put on the stack of `before`, whose lowest `shared` layers are this tree's too.
    ///
    /// `None` if this tree's other layers should go as they are: the delta would save little, or
    /// leave too much hidden below it, or needs a file that is in no layer at hand.
    pub fn delta_from(&self, before: &Summary, shared: usize) -> Option<Delta<'_>> {
        let changed = self.fingerprints().filter(|(path, it)| before.files.get(*path) != Some(it));
        let mut wanted: BTreeSet<_> = changed.map(|(path, _)| path).collect();
        // All names of a file must be in one layer, to stay names of one file.
        let contents: BTreeSet<_> =
            wanted.iter().filter_map(|path| self.nodes[*path].content()).collect();
        let names = self.nodes.iter();
        let names =
            names.filter(|(_, node)| node.content().is_some_and(|it| contents.contains(&it)));
        wanted.extend(names.map(|(path, _)| &path[..]));

        let mut whiteouts = Vec::new();
        let gone = before.files.keys().filter(|path| !self.nodes.contains_key(*path));
        for (folder, name) in gone.filter_map(|path| split(path)) {
            // Otherwise it goes with its folder.
            let kept = self.nodes.get_key_value(folder).filter(|(_, it)| it.content().is_none());
            if kept.is_some() || folder == b"/" {
                whiteouts.push(whiteout(folder, name));
                wanted.extend(kept.map(|(folder, _)| &folder[..]));
            }
        }
        // Left out, a folder above a change would become root's, with the mode 755.
        for mut path in wanted.clone() {
            while let Some((folder, _)) = split(path).filter(|(it, _)| wanted.insert(it)) {
                path = folder;
            }
        }

        let (mut folders, mut files) = (BTreeMap::new(), BTreeSet::new());
        let mut bytes = 512 * whiteouts.len() as u64;
        for path in wanted {
            let node = self.nodes.get(path)?;
            match &node.source {
                Source::Unknown if path == b"/" => {}
                Source::Unknown => return None,
                Source::Folder(headers) => drop(folders.insert(path, &headers[..])),
                Source::File { own, content, link } => {
                    // The name that it links to may since have become another file's.
                    let target = link.as_deref().map_or(Some(node), |link| self.nodes.get(link))?;
                    let is_earlier =
                        matches!(target.source, Source::File { own: it, .. } if it <= *own);
                    (is_earlier && target.content() == Some(*content))
                        .then(|| files.insert(*own))?;
                }
            }
            bytes += node.bytes;
        }

        let all: u64 = self.layer_bytes.iter().sum();
        let own: u64 = self.layer_bytes.iter().skip(shared).sum();
        let stacked_bytes = before.bytes.saturating_add(bytes);
        let is_worth_it = bytes + LEAST_GAIN <= own && stacked_bytes <= all + own.max(LEAST_SLACK);
        is_worth_it.then_some(Delta { tree: self, folders, whiteouts, files, stacked_bytes })
    }
}

impl Delta<'_> {
    /// Whether the earlier stack has the very same files, so that no layer need go on it.
    pub fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.whiteouts.is_empty() && self.files.is_empty()
    }

    /// The summary of the earlier stack with this on top.
    pub fn summary(&self) -> Summary {
        Summary { bytes: self.stacked_bytes, ..self.tree.summary() }
    }

    /// Writes it as a tar. `open` gives one of the tree's layers again, by its place from 0.
    pub fn write<R: Read>(
        &self,
        mut open: impl FnMut(usize) -> io::Result<R>,
        to: impl Write,
    ) -> io::Result<()> {
        let mut tar = Builder::new(to);
        self.folders.values().try_for_each(|headers| tar.get_mut().write_all(headers))?;
        self.whiteouts.iter().try_for_each(|path| mark(&mut tar, path))?;
        let mut copied = 0;
        for layer in self.files.iter().map(|(layer, _)| *layer).collect::<BTreeSet<_>>() {
            let mut place = 0;
            each_member(open(layer as usize)?, |member, headers, content| {
                if self.files.contains(&(layer, place)) {
                    io::copy(&mut headers.chain(padded(content, member.size)), tar.get_mut())?;
                    copied += 1;
                }
                place += 1;
                Ok(())
            })?;
        }
        if copied != self.files.len() {
            return Err(damaged("a layer has changed"));
        }
        tar.finish()
    }
}
