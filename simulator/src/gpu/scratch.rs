//! A queue's scratch memory, worked out from the fields of `amd_queue_t` alone.

use serde_json::json;

use super::PageFault;
use super::bus::Bus;
use crate::isa;
use crate::report::stop;
use crate::report_file;

const RING_SIZE: u64 = 140;
const DESCRIPTOR: u64 = 144;
const BACKING: u64 = 160;
const BACKING_BYTES: u64 = 168;
const BYTES_PER_LANE_OF_64: u64 = 176;

/// The fields as firmware last read them: when the queue was made, and after each stall.
#[derive(Clone, Copy)]
pub struct Scratch {
    base: u64,
    descriptor: [u32; 4],
    wave_bytes: u64,
    /// What the field in bytes says of a wave, which the register's figure must cover too.
    promised_wave_bytes: u64,
    /// The slots that one work-group can get, all its waves being on one shader engine.
    waves_per_engine: u32,
    waves: u32,
}

impl Scratch {
    /// Reads the `amd_queue_t` at `queue`.
    pub fn read(bus: &mut Bus, queue: u64, queue_id: u32) -> Result<Self, PageFault> {
        let chip = bus.gpu.chip;
        let register = bus.load_u32(queue + RING_SIZE)?;
        let (unit, size_bits) = match chip.major() {
            ..=10 => (1024, 13),
            11 => (256, 15),
            _ => (256, 18),
        };
        let count = register & 0xfff;
        let waves = count * if chip.major() >= 11 { chip.engines } else { chip.xccs };
        let mut descriptor = [0; 4];
        for (word, address) in descriptor.iter_mut().zip((queue + DESCRIPTOR..).step_by(4)) {
            *word = bus.load_u32(address)?;
        }
        let scratch = Self {
            base: bus.load_u64(queue + BACKING)?,
            descriptor,
            wave_bytes: u64::from(register >> 12 & ((1 << size_bits) - 1)) * unit,
            promised_wave_bytes: u64::from(bus.load_u32(queue + BYTES_PER_LANE_OF_64)?) * 64,
            waves_per_engine: waves / chip.engines,
            waves,
        };
        if scratch.wave_bytes == 0 {
            return Ok(scratch);
        }

        let backing_bytes = bus.load_u64(queue + BACKING_BYTES)?;
        report_file::record(|| {
            json!({
                "record": "scratch",
                "chip": chip.name,
                "queue": queue_id,
                "tmpring_size": format!("{register:#x}"),
                "descriptor_flags": format!("{:#x}", descriptor[1] & !0xffff),
                "descriptor_bytes": descriptor[2],
                "descriptor_format": format!("{:#x}", descriptor[3]),
                "backing_bytes": backing_bytes,
                "wave64_lane_bytes": scratch.promised_wave_bytes / 64,
            })
        });
        if !waves.is_multiple_of(chip.engines) {
            stop!("queue {queue_id} has {waves} scratch slots, which {} shader engines cannot share", chip.engines);
        }
        let uses_descriptor = chip.major() <= 10 && chip.xccs == 1;
        let described = (u64::from(descriptor[1] & 0xffff) << 32 | u64::from(descriptor[0]), descriptor[1] >> 31);
        if uses_descriptor && described != (scratch.base, 1) {
            stop!("the scratch descriptor of queue {queue_id} is not a swizzled buffer at {:#x}", scratch.base);
        }
        Ok(scratch)
    }

    pub fn has_room(&self, wave_bytes: u64) -> bool {
        self.waves > 0 && wave_bytes <= self.wave_bytes.min(self.promised_wave_bytes)
    }

    /// The scratch of a dispatch that fits. A card may use any slot, so the last must exist however few are used.
    pub fn lend(&self, bus: &mut Bus, waves_per_group: u32) -> Result<isa::Scratch, PageFault> {
        if waves_per_group > self.waves_per_engine {
            let slots = self.waves_per_engine;
            stop!("a group of {waves_per_group} waves would wait for ever on an engine with {slots} scratch slots");
        }
        bus.probe(self.base)?;
        bus.probe(self.base + u64::from(self.waves) * self.wave_bytes - 1)?;
        Ok(isa::Scratch {
            base: self.base,
            descriptor: self.descriptor,
            wave_bytes: self.wave_bytes,
            waves: self.waves,
        })
    }
}
