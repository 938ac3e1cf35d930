//! Reading another GPU's memory across the bus, so that a copy between two GPUs need not pass through the host.
//!
//! The target pulls: it writes through its own cache, so only the source's has to be written back first.

use std::collections::HashMap;

use super::blit::Blit;
use super::heap::Region;
use super::kfd::Scope;
use super::open::Gpu;
use super::rect::linear;
use super::sentence;
use super::stream::GpuStream;
use crate::device::{Allocation, Error, Result};
use crate::log;
use crate::sync::Mutex;

const TRIAL_BYTES: usize = 4096;

/// For each GPU that has been tried, by its number, whether this one can read it.
#[derive(Default)]
pub struct Peers(Mutex<HashMap<usize, bool>>);

impl Gpu {
    /// Some boards offer a link and then lose what crosses it, so the first use of one is a trial.
    pub fn can_read(&'static self, number: usize, owner: &'static Gpu) -> bool {
        let try_it = || {
            let (reader, owner_name) = (self.node().chip.name(), owner.node().chip.name());
            let outcome = self.try_reading(owner).map_err(sentence);
            outcome.inspect_err(|why| log!("{reader} gets bytes from {owner_name} through the host: {why}")).is_ok()
        };
        self.node().is_linked_to(owner.node()) && *self.peers.0.lock().entry(number).or_insert_with(try_it)
    }

    /// Lets this GPU's later commands read the allocation at `address`, as `owner`'s finished commands left it.
    pub fn borrow(&self, owner: &'static Gpu, address: u64) -> Result<()> {
        owner.check()?;
        owner.heap.lend(address, &self.adapter)?;
        if !owner.rings.write_back(owner) {
            return Err(Error::OutOfResources("the other GPU did not write its cache back".into()));
        }
        self.rings.note_outside_write();
        Ok(())
    }

    fn try_reading(&'static self, owner: &'static Gpu) -> Result<()> {
        let pattern = *b"across the link.";
        let source = owner.take(Region::Vram, TRIAL_BYTES as u64, 1)?;
        let target = self.take(Region::Coherent, TRIAL_BYTES as u64, 1)?;
        // SAFETY: the block is new.
        unsafe { target.write(0, &[0; TRIAL_BYTES]) };
        GpuStream::run(owner, |batch| batch.fill(source.address(), TRIAL_BYTES as u64, &pattern).map(drop))?;
        self.borrow(owner, source.address())?;
        GpuStream::run(self, |batch| {
            batch.release = Scope::System;
            batch.blit(linear(source.address(), false), linear(target.address(), false), [TRIAL_BYTES, 1, 1]).map(drop)
        })?;
        // SAFETY: the host has the block at this address, and the GPU is done with it.
        let found = unsafe { std::slice::from_raw_parts(target.address() as *const u8, TRIAL_BYTES) };
        let is_right = found.chunks(pattern.len()).all(|piece| piece == pattern);
        if is_right { Ok(()) } else { Err(Error::Unavailable("a trial copy gave wrong bytes".into())) }
    }
}
