//! The compiler as the driver sees it: a process at the other end of a socket.

mod by_hand;
mod client;
mod gpu;
mod limits;
mod linking;
mod signatures;
mod sources;
mod spirv;
mod variables;
