//! Memory objects. A [`Buffer`] is a view of a [`storage::Storage`], which has a replica in each domain that uses it.

mod buffer;
mod flags;
mod ranges;
mod rect;
mod storage;

pub use buffer::{Buffer, Mapping, Role};
pub use flags::Flags;
pub use rect::Rect;
pub use storage::{Access, Route};
