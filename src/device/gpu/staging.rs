//! The buffers through which the host's memory is copied. A stream has two while it copies, and none when it is idle.

use std::sync::{Arc, Weak};

use super::heap::{Block, Region};
use super::open::Gpu;
use super::step::Step;
use crate::device::{Allocation, Result};
use crate::sync::Mutex;

pub const STAGING_BYTES: usize = 2 << 20;

/// Enough for a stream on each hardware queue to copy without asking the kernel for memory.
const MOST_SPARES: usize = 8;

/// A GPU's buffers that no stream has.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Block>>);

/// Goes back to the spares with the last submission that holds it.
pub struct StagingBuffer {
    gpu: &'static Gpu,
    block: Option<Block>,
}

/// A stream's two buffers, each with the last step that uses it.
#[derive(Default)]
pub struct Staging {
    buffers: [Weak<StagingBuffer>; 2],
    pub users: [Option<Arc<Step>>; 2],
    next: usize,
}

impl Staging {
    /// The buffer whose turn it is, and its slot.
    pub fn next(&mut self, gpu: &'static Gpu) -> Result<(usize, Arc<StagingBuffer>)> {
        let slot = self.next;
        self.next ^= 1;
        if let Some(buffer) = self.buffers[slot].upgrade() {
            return Ok((slot, buffer));
        }
        let spare = gpu.staging.0.lock().pop();
        let block = spare.map_or_else(|| gpu.take(Region::Coherent, STAGING_BYTES as u64, 1), Ok)?;
        let buffer = Arc::new(StagingBuffer { gpu, block: Some(block) });
        (self.buffers[slot], self.users[slot]) = (Arc::downgrade(&buffer), None);
        Ok((slot, buffer))
    }
}

impl StagingBuffer {
    pub fn address(&self) -> u64 {
        self.block.as_ref().expect("only dropping takes it").address()
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        if !self.gpu.adapter.is_inherited() {
            let mut spares = self.gpu.staging.0.lock();
            let block = self.block.take_if(|_| spares.len() < MOST_SPARES);
            spares.extend(block);
        }
    }
}
