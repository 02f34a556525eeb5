#![doc = include_str!("../README.md")]

mod checkpoint;
mod compose;
mod launch;
mod restore;
pub mod results;
mod role;
mod saved;
mod seed;
mod stack;
mod up;

pub use compose::Compose;
pub use compose_plan::{Condition, Plan, Remark, Service};
pub use saved::StackCheckpoint;
pub use stack::Stack;
pub use up::{UpOptions, check};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/stacks.md")]
struct Manual;
