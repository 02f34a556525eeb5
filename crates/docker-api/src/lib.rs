#![doc = include_str!("../README.md")]

mod image_tar;

pub use image_tar::ImageTar;
