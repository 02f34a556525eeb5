//! What each command prints with `--json`. A field's name is its key, and scripts rely on it.
//!
//! A result has the same keys each time: what is absent is `null`, or an empty array.

#![expect(missing_docs, reason = "the manual's table of JSON keys describes the fields")]

/// Declares structs of public fields that serde writes.
macro_rules! results {
    ($(
        $(#[$doc:meta])*
        struct $name:ident $(<$inner:ident>)? { $($(#[$key:meta])* $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize)]
        pub struct $name $(<$inner>)? { $($(#[$key])* pub $field: $type,)* }
    )*};
}

mod checkpoint;
mod egress;
mod host;
mod sandbox;
mod spec;
mod stack;

pub use self::{checkpoint::*, egress::*, host::*, sandbox::*, spec::*, stack::*};
