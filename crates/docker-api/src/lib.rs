#![doc = include_str!("../README.md")]

mod chain;
mod hashing;
mod image_tar;
mod layer;
mod members;
mod stack;

pub use chain::{Chain, LAYER_LIMIT};
pub use hashing::{Blob, Hashing};
pub use image_tar::ImageTar;
pub use layer::{Folder, Layer, NotLayerable, check_whole, move_volume};
pub use stack::{Stack, saved_layers};
