#![doc = include_str!("../README.md")]

mod fields;
pub mod gateway;
pub mod guest;
mod placement;
mod pod;
pub mod probe;
pub mod proxy;
mod refusal;
mod status;

pub use placement::{BadSetting, Placement, Toleration};
pub use pod::{CONTAINER, Plan, pod_name};
pub use refusal::{Refusal, check};
pub use sandbox_spec as spec;
pub use status::{Cause, Failure, Phase};
