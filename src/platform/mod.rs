//! The object model: contexts, queues, events, memory, programs and kernels, with ordering and coherence.
//!
//! `docs/runtime.md` gives the rules that span these modules, the order of locks among them.

#[macro_use]
mod error;

mod command_buffer;
mod context;
mod device;
mod device_queue;
mod domain;
mod event;
pub mod features;
pub mod image;
mod kernel;
mod memory;
mod object;
mod program;
mod queue;
mod root;
mod semaphore;
mod track;
mod worker;

pub use command_buffer::{CommandBuffer, Draft, MutableDispatch};
pub use context::{Context, Listener};
pub use device::{Device, uuid};
pub use device_queue::DeviceQueue;
pub use error::{Entry, Error, Result, require_room};
pub use event::Event;
pub use kernel::{Indirect, Kernel, NdRange};
pub use memory::{Buffer, External, Flags, Operand, Pipe, Rect, Role, Shared, Sharing};
pub use object::{Header, Object};
pub use program::{Loaded, Module, Program};
pub use queue::{Enqueued, HostPointer, Queue, Request, Span, Transfer, Work};
pub use root::Platform;
pub use semaphore::Semaphore;
