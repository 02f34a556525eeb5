//! Absolute paths as bytes, and the names that mean something in a layer.

use std::io::{self, Write};

pub(crate) use guest_protocol::listing::{join, split};
use guest_protocol::pax::Member;
use tar::Builder;

/// A name that starts so stands for a deletion.
pub(crate) const WHITEOUT: &[u8] = b".wh.";

/// A file of this name hides all that lower layers have in its folder.
pub(crate) const OPAQUE: &[u8] = b".wh..wh..opq";

/// The path of the empty file that deletes `name` in `folder`.
pub(crate) fn whiteout(folder: &[u8], name: &[u8]) -> Vec<u8> {
    join(folder, &[WHITEOUT, name].concat())
}

/// Appends a whiteout or an opaque mark at this absolute path.
pub(crate) fn mark(tar: &mut Builder<impl Write>, path: &[u8]) -> io::Result<()> {
    Member::file(&path[1..], 0).write(tar, io::empty())
}
