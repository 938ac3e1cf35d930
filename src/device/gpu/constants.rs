//! The ring of constant buffers: kernel arguments, fill patterns and small uploads.
//!
//! It is a chain of chunks in host memory. A submission holds the chunks that it uses, and a full chunk comes round again
//! only when none does.
//!
//! The GPU caches the chunks, as it does clr's `kernarg_pool_base_`, so that a line crosses the bus once and not once for
//! each compute unit. No two buffers share a line, so only a chunk that comes round needs the cache to be dropped.

use std::sync::Arc;

use super::heap::{Block, Region};
use super::open::Gpu;
use super::recycler::Recycler;
use crate::device::{Allocation, Error, Result};
use crate::sync::Mutex;

const ALIGNMENT: u64 = 256;
const CHUNK_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct Constants(Mutex<State>);

#[derive(Default)]
struct State {
    chunks: Recycler<Block>,
    current: Option<Arc<Block>>,
    used: u64,
}

/// Bytes that belong to whoever has this, for as long as `chunk` is held.
pub struct ConstantBuffer {
    pub chunk: Arc<Block>,
    offset: u64,
    bytes: u64,
}

impl Constants {
    pub fn reserve(&self, gpu: &'static Gpu, bytes: u64) -> Result<ConstantBuffer> {
        let bytes = padded(bytes)?;
        let mut state = self.0.lock();
        let chunk = match state.current.take().filter(|_| state.used + bytes <= CHUNK_BYTES) {
            Some(chunk) => chunk,
            None => {
                state.used = 0;
                // Two at a time, so that one can fill while the other drains.
                let grow = |_| (0..2).map(|_| gpu.take(Region::Shared, CHUNK_BYTES, ALIGNMENT)).collect();
                let chunk = state.chunks.take(grow)?;
                gpu.rings.note_outside_write();
                chunk
            }
        };
        let offset = state.used;
        (state.current, state.used) = (Some(chunk.clone()), offset + bytes);
        Ok(ConstantBuffer { chunk, offset, bytes })
    }

    /// Leaves the rest of the current chunk unused.
    pub fn skip_to_next_chunk(&self) {
        self.0.lock().current = None;
    }
}

fn padded(bytes: u64) -> Result<u64> {
    if bytes > CHUNK_BYTES {
        return Err(Error::OutOfResources(format!("{bytes} bytes of arguments exceed the limit of {CHUNK_BYTES}")));
    }
    Ok(bytes.max(1).next_multiple_of(ALIGNMENT))
}

impl ConstantBuffer {
    /// One that lasts, and so must not keep a chunk of the ring from coming round.
    pub fn apart(gpu: &'static Gpu, bytes: u64) -> Result<ConstantBuffer> {
        let bytes = padded(bytes)?;
        Ok(ConstantBuffer { chunk: Arc::new(gpu.take(Region::Coherent, bytes, ALIGNMENT)?), offset: 0, bytes })
    }

    pub fn address(&self) -> u64 {
        self.chunk.address() + self.offset
    }

    pub fn write(&mut self, offset: u64, data: &[u8]) {
        assert!(offset + data.len() as u64 <= self.bytes);
        // SAFETY: the range was reserved for this buffer alone.
        unsafe { self.chunk.write(self.offset + offset, data) };
    }
}
