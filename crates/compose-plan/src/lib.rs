#![doc = include_str!("../README.md")]

mod build;
mod draft;
mod health;
mod limits;
mod mounts;
mod network;
mod order;
mod plan;
mod section;
mod service;

pub use order::{Condition, Needs, stages};
pub use plan::Plan;
pub use sandbox_spec as spec;
pub use sandbox_spec::SpecError;
pub use section::Remark;
pub use service::Service;
