//! The records of `printf`, from a GPU's kernels to the host. [`amdocl_abi::printf`] describes the memory.
//!
//! The launches of one hardware queue run in order, so they share a buffer. A thread empties it while they run, since a
//! wave that finds it full waits. When no launch has had it for a while, the buffer and the thread go.

use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use amdocl_abi::printf::{GpuHeader, RING_WORDS, Ring, sealed_words};

use super::heap::{Block, Region};
use super::kfd::{acquire_from_device, release_to_device};
use super::open::Gpu;
use super::step::{InFlight, Step};
use crate::device::{Allocation, Result};
use crate::printf::Printer;
use crate::process;
use crate::sync::Mutex;

/// Kernels take longer than this to fill the buffer across the bus.
const POLL: Duration = Duration::from_millis(5);

/// How long a buffer is kept without a launch.
const PATIENCE: Duration = Duration::from_secs(1);

/// A hardware queue's buffer, if it has one.
#[derive(Default)]
pub struct PrintSlot(Mutex<Weak<PrintBuffer>>);

pub struct PrintBuffer {
    header: Block,
    ring: Block,
    /// The words that were ever emptied. Its lock is held while their text is written.
    emptied: Mutex<u64>,
    launches: Mutex<Launches>,
    /// A fault has stopped the waves, and some may have left room unsealed.
    is_abandoned: AtomicBool,
}

struct Launches {
    in_flight: InFlight,
    latest: Instant,
}

impl PrintSlot {
    /// The caller keeps the result until it has called [`PrintBuffer::keep_until`].
    pub fn buffer(&'static self, gpu: &'static Gpu) -> Result<Arc<PrintBuffer>> {
        let mut slot = self.0.lock();
        if let Some(buffer) = slot.upgrade() {
            return Ok(buffer);
        }
        let buffer = Arc::new(PrintBuffer::new(gpu)?);
        let served = buffer.clone();
        process::spawn_thread("amdocl-print", move || self.serve(&served))?;
        *slot = Arc::downgrade(&buffer);
        Ok(buffer)
    }

    /// The hardware queue has stopped for good. Its successor gets another buffer.
    pub fn abandon(&self) {
        if let Some(buffer) = std::mem::take(&mut *self.0.lock()).upgrade() {
            buffer.is_abandoned.store(true, Release);
        }
    }

    fn serve(&self, buffer: &Arc<PrintBuffer>) {
        while !self.try_withdraw(buffer) {
            buffer.flush();
            std::thread::sleep(POLL);
        }
        buffer.flush();
    }

    /// Returns whether no kernel can reach the buffer any more.
    fn try_withdraw(&self, buffer: &Arc<PrintBuffer>) -> bool {
        let mut slot = self.0.lock();
        let is_unused = Arc::strong_count(buffer) == 1 && {
            let mut launches = buffer.launches.lock();
            launches.in_flight.is_idle() && (buffer.is_abandoned.load(Acquire) || launches.latest.elapsed() > PATIENCE)
        };
        if is_unused && slot.as_ptr() == Arc::as_ptr(buffer) {
            *slot = Weak::new();
        }
        is_unused
    }
}

impl PrintBuffer {
    fn new(gpu: &'static Gpu) -> Result<PrintBuffer> {
        let header = gpu.take(Region::Shared, size_of::<GpuHeader>() as u64, 1)?;
        let ring = gpu.take(Region::Coherent, size_of::<Ring>() as u64, 1)?;
        // SAFETY: the blocks are new, and the host has them at these addresses.
        unsafe {
            header.write(0, &[0; size_of::<GpuHeader>()]);
            header.write(offset_of!(GpuHeader, ring) as u64, &ring.address().to_le_bytes());
            (ring.address() as *mut Ring).write_bytes(0, 1);
        }
        gpu.rings.note_outside_write();
        let launches = Mutex::new(Launches { in_flight: InFlight::default(), latest: Instant::now() });
        Ok(PrintBuffer { header, ring, emptied: Mutex::new(0), launches, is_abandoned: AtomicBool::new(false) })
    }

    /// What kernels are given.
    pub fn address(&self) -> u64 {
        self.header.address()
    }

    /// `step` ends a launch that has the buffer.
    pub fn keep_until(&self, step: Arc<Step>) {
        let mut launches = self.launches.lock();
        launches.in_flight.push(step, None);
        launches.latest = Instant::now();
    }

    /// Prints records up to the first that is unsealed. That is one of the running launch, so those of finished launches
    /// are all printed. It goes round at most once, however fast kernels refill the ring.
    pub fn flush(&self) {
        // SAFETY: the block holds a ring, all of which is atomic.
        let ring = unsafe { &*(self.ring.address() as *const Ring) };
        let word = |position: u64| &ring.words[position as usize % RING_WORDS];
        let (mut emptied, is_abandoned) = (self.emptied.lock(), self.is_abandoned.load(Acquire));
        // Declared after the guard, so that the text is out before anyone else can find nothing left to print.
        let mut printer = Printer::default();
        let end = *emptied + RING_WORDS as u64;
        while *emptied < end {
            let first = word(*emptied).load(Acquire);
            match sealed_words(first).filter(|&words| words <= RING_WORDS) {
                Some(words) => {
                    acquire_from_device();
                    let record = (*emptied..*emptied + words as u64).map(word);
                    printer.print(record.clone().skip(1));
                    record.for_each(|word| word.store(0, Relaxed));
                    *emptied += words as u64;
                }
                None if is_abandoned => *emptied += 1,
                None => break,
            }
            release_to_device();
            ring.emptied.store(*emptied, Release);
        }
    }
}
