#![doc = include_str!("../README.md")]

pub mod build;
mod chain;
pub mod errors;
pub mod gateway;
mod hashing;
pub mod host_ports;
mod image_tar;
mod layer;
pub mod limits;
mod loadable;
mod members;
pub mod podman;
pub mod ports;
pub mod reply;
pub mod settings;
mod stack;
pub mod tmpfs;

pub use chain::{Chain, LAYER_LIMIT};
pub use hashing::{Blob, Hashing};
pub use image_tar::ImageTar;
pub use layer::{Folder, Layer, NotLayerable, check_whole, move_volume};
pub use loadable::Loadable;
pub use sandbox_spec as spec;
pub use stack::{Stack, saved_layers};
