//! Words in coherent memory through which engines tell each other, and the host, that something is done.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Adapter;
use super::events::Mailbox;
use super::memory::{GPU_PAGE, Kind, Memory, halves};

/// Firmware's 64 bytes, then room for an SDMA engine's timestamps, which must each be 32-byte aligned.
const STRIDE: u64 = 128;

// Fields of `amd_signal_t`.
const VALUE: u64 = 8;
const EVENT_MAILBOX_PTR: u64 = 16;
const START_TS: u64 = 32;
const END_TS: u64 = 40;

const COPY_START: u64 = 64;
const COPY_END: u64 = 96;

/// 1 while its work is outstanding, then 0.
pub struct Signal {
    memory: Arc<Memory>,
    offset: u64,
    mailbox_address: u64,
}

impl Signal {
    /// At least `count` signals that can raise the adapter's alarm when they complete.
    pub fn many(adapter: &Adapter, count: usize) -> io::Result<Vec<Signal>> {
        let memory = Arc::new(adapter.allocate(Kind::Coherent, count as u64 * STRIDE, GPU_PAGE)?);
        let signal = |n| Signal::at(memory.clone(), n * STRIDE, adapter.alarm.completion());
        Ok((0..memory.bytes() / STRIDE).map(signal).collect())
    }

    pub(super) fn at(memory: Arc<Memory>, offset: u64, mailbox: Mailbox) -> Signal {
        const AMD_SIGNAL_KIND_USER: u32 = 1;
        let [low, high] = halves(mailbox.address);
        memory.put(offset, &[0; STRIDE as usize / 4]);
        memory.put(offset, &[AMD_SIGNAL_KIND_USER, 0, 0, 0, low, high, mailbox.event_id]);
        Signal { memory, offset, mailbox_address: mailbox.address }
    }

    /// Makes the signal incomplete. It will complete without an interrupt, unless that is asked for.
    pub fn arm(&self) {
        self.memory.quad(self.offset + EVENT_MAILBOX_PTR).store(0, Ordering::Relaxed);
        for stamp in [START_TS, END_TS, COPY_START, COPY_END] {
            self.memory.quad(self.offset + stamp).store(0, Ordering::Relaxed);
        }
        self.memory.quad(self.offset + VALUE).store(1, Ordering::Release);
    }

    /// Once the signal's packet is in a ring, firmware may have read the signal already, and then does not interrupt.
    pub fn request_interrupt(&self) {
        self.memory.quad(self.offset + EVENT_MAILBOX_PTR).store(self.mailbox_address, Ordering::SeqCst);
    }

    /// Completes the signal from the host. That raises no alarm.
    pub fn complete(&self) {
        self.memory.publish(self.offset + VALUE, 0);
    }

    pub fn is_complete(&self) -> bool {
        self.value() as i64 <= 0
    }

    /// When the GPU started and ended the work, in its own ticks. `None` if it did not stamp the signal.
    pub fn ticks(&self) -> Option<[u64; 2]> {
        let read = |stamps: [u64; 2]| stamps.map(|stamp| self.memory.quad(self.offset + stamp).load(Ordering::Relaxed));
        [read([START_TS, END_TS]), read([COPY_START, COPY_END])].into_iter().find(|ticks| !ticks.contains(&0))
    }

    pub(super) fn value(&self) -> u64 {
        self.memory.observe(self.offset + VALUE)
    }

    pub(super) fn address(&self) -> u64 {
        self.memory.address() + self.offset
    }

    pub(super) fn value_address(&self) -> u64 {
        self.address() + VALUE
    }

    pub(super) fn copy_stamp_addresses(&self) -> [u64; 2] {
        [self.address() + COPY_START, self.address() + COPY_END]
    }
}
