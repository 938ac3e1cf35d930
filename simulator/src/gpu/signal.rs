//! `amd_signal_t`, as firmware uses it.

use super::PageFault;
use super::bus::Bus;
use crate::report::stop;

const KIND: u64 = 0;
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START_TICK: u64 = 32;
const END_TICK: u64 = 40;

const USER_KIND: u64 = 1;

#[derive(Clone, Copy)]
pub struct Signal(u64);

impl Signal {
    /// Address 0 means no signal.
    pub fn at(address: u64) -> Option<Self> {
        if !address.is_multiple_of(64) {
            stop!("the signal at {address:#x} is not aligned to 64 bytes");
        }
        (address != 0).then_some(Self(address))
    }

    pub fn value(self, bus: &mut Bus) -> Result<u64, PageFault> {
        bus.load_u64(self.0 + VALUE)
    }

    pub fn stamp(self, bus: &mut Bus, start: u64, end: u64) -> Result<(), PageFault> {
        bus.store_u64(self.0 + START_TICK, start)?;
        bus.store_u64(self.0 + END_TICK, end)
    }

    /// Changes the value, and interrupts if the signal has a mailbox.
    pub fn update(self, bus: &mut Bus, update: impl Fn(u64) -> u64) -> Result<(), PageFault> {
        if bus.load_u64(self.0 + KIND)? != USER_KIND {
            stop!("there is no signal at {:#x}: it was never set up, or its memory has been reused", self.0);
        }
        // Once the value changes, the client may reuse the signal.
        let (mailbox, event) = (bus.load_u64(self.0 + MAILBOX)?, bus.load_u32(self.0 + EVENT_ID)?);
        bus.update_u64(self.0 + VALUE, update)?;
        if mailbox != 0 {
            bus.store_u64(mailbox, event.into())?;
            bus.gpu.interrupts.signal(event);
        }
        Ok(())
    }
}
