//! The ways to pass on a lenient simulator and fail on a card. Each test makes the mistake through a raw KFD client,
//! sees it caught, and sees the same steps work without it. The numbers are those of the table in `docs/simulator.md`.

mod coherence;
mod dispatches;
mod dma_buf;
mod events;
mod harness;
mod memory;
mod process;
mod queues;
mod quirks;
mod sdma;

use amdocl_sim_test_support::{self as support, client};
