//! Memory objects. A [`Buffer`] is a view of a [`storage::Storage`], which has a replica in each domain that uses it.

mod buffer;
mod device_address;
mod external;
mod flags;
mod in_place;
mod ledger;
mod operand;
mod pipe;
mod pointers;
mod ranges;
mod rect;
mod released;
mod shared;
mod storage;

pub use buffer::{Buffer, Mapping, Role};
pub use external::External;
pub use flags::Flags;
pub use operand::Operand;
pub use pipe::Pipe;
pub use pointers::Pointers;
pub use rect::Rect;
pub(super) use released::making_room;
pub use shared::{Shared, Sharing};
pub use storage::{Access, Route};
