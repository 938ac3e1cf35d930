//! Errors that stop one queue, and how the client hears of them.

use std::fmt;

use crate::gpu::bus::Bus;
use crate::gpu::signal::Signal;
use crate::gpu::{PageFault, QueueSetup};

/// Offsets in the save area's header.
pub const ERROR_WORD_ADDRESS: u64 = 24;
pub const ERROR_EVENT: u64 = 32;

/// What firmware can find wrong with a dispatch. The values are KFD's exception codes.
#[derive(Clone, Copy, Debug)]
pub enum PacketError {
    Dimensions = 16,
    LdsSize = 17,
    Code = 18,
    GroupSize = 21,
    Registers = 22,
}

impl fmt::Display for PacketError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dimensions => "its dimensions are invalid",
            Self::LdsSize => "it asks for too much LDS",
            Self::Code => "it does not point to a kernel descriptor",
            Self::GroupSize => "its work-group has too many work-items",
            Self::Registers => "its work-group needs more registers than there are",
        })
    }
}

impl PacketError {
    pub fn raise(self, bus: &mut Bus, queue: &QueueSetup, inactive: Option<Signal>) -> Result<(), PageFault> {
        if bus.gpu.interrupts.runtime_is_enabled() {
            return raise_exceptions(bus, queue, 1 << (self as u32 - 1));
        }
        let value = match self {
            Self::Dimensions => 2,
            Self::LdsSize => 4,
            Self::Code => 8,
            Self::GroupSize => 64,
            Self::Registers => 128,
        };
        inactive.map_or(Ok(()), |signal| signal.update(bus, |_| value))
    }
}

/// The names of the exceptions that a wave reports in `mask`.
pub fn describe_wave_exceptions(mask: u32) -> String {
    let names = ["abort", "trap", "math error", "illegal instruction", "memory violation", "aperture violation"];
    let raised: Vec<_> = (0..).zip(names).filter(|(bit, _)| mask >> bit & 1 != 0).map(|(_, name)| name).collect();
    raised.join(" and ")
}

/// Sets bits of the queue's error word and fires its event, as `kfd_send_exception_to_runtime` does.
pub fn raise_exceptions(bus: &mut Bus, queue: &QueueSetup, mask: u64) -> Result<(), PageFault> {
    let word = bus.load_u64(queue.save_area + ERROR_WORD_ADDRESS)?;
    let event = bus.load_u32(queue.save_area + ERROR_EVENT)?;
    crate::memory::or_client_word(word, mask);
    bus.gpu.interrupts.queue_error(event);
    Ok(())
}
