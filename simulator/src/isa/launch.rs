//! What the packet, the queue and the kernel descriptor say about a dispatch.

use super::Isa;
use super::family::{Accumulators, Generation};
use super::wave::{Mode, Registers};

/// The fields of a dispatch packet and its queue that reach the waves.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The address of the kernel descriptor.
    pub kernel_object: u64,
    pub kernarg: u64,
    /// The address of the packet in its ring.
    pub packet: u64,
    /// The address of the `amd_queue_t`.
    pub queue: u64,
    /// The packet's index.
    pub dispatch_id: u64,
    /// None of the three is zero, and their product is at most 1024.
    pub group_size: [u32; 3],
    /// In work-items.
    pub grid_size: [u32; 3],
    /// Bytes for each work-item.
    pub private_size: u32,
    /// Bytes for each work-group.
    pub lds_size: u32,
    pub scratch: Scratch,
    /// The upper 32 bits of flat addresses that mean LDS.
    pub lds_aperture: u32,
    /// The upper 32 bits of flat addresses that mean scratch.
    pub scratch_aperture: u32,
    pub trap_handler: Option<TrapHandler>,
    /// The answer to `MSG_RTN_GET_DOORBELL`.
    pub doorbell_id: u32,
    /// Chooses the noise in registers, LDS and scratch, and the order of waves.
    pub seed: u64,
}

/// The queue's scratch memory. Waves take the highest slots first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scratch {
    pub base: u64,
    /// The buffer descriptor, as the queue has it.
    pub descriptor: [u32; 4],
    /// The size of a slot.
    pub wave_bytes: u64,
    /// The number of slots on the whole device.
    pub waves: u32,
}

/// The second-level trap handler, as given to `SET_TRAP_HANDLER`.
#[derive(Clone, Copy, Debug)]
pub struct TrapHandler {
    pub code: u64,
    pub memory: u64,
    /// The kernel has no first-level handler, so waves come here with only their program counter saved.
    pub is_first_level: bool,
    /// What the first level tells it.
    pub has_debugger: bool,
}

/// A kernel descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    /// Bytes of LDS that the kernel itself declares.
    pub lds_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_size: u32,
    pub kernarg_size: u32,
    /// The distance from the descriptor to the first instruction.
    pub entry_offset: i64,
    pub(super) isa: Isa,
    rsrc1: u32,
    rsrc2: u32,
    rsrc3: u32,
    properties: u32,
}

impl Descriptor {
    pub fn parse(bytes: &[u8; 64], isa: Isa) -> Self {
        let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
        Self {
            lds_size: word(0),
            private_size: word(4),
            kernarg_size: word(8),
            entry_offset: i64::from_le_bytes(bytes.as_chunks().0[2]),
            isa,
            rsrc3: word(44),
            rsrc1: word(48),
            rsrc2: word(52),
            properties: word(56),
        }
    }

    /// 32 or 64.
    pub fn wave_size(&self) -> u32 {
        if self.properties & 1 << 10 != 0 && self.isa.wave_sizes().contains(&32) { 32 } else { 64 }
    }

    /// The vector registers given to each wave, accumulation registers included.
    pub fn vgprs(&self) -> u32 {
        let granules = (self.rsrc1 & 0x3f) + 1;
        match self.isa.family.accumulators {
            Accumulators::None => granules * (256 / self.wave_size()),
            Accumulators::Separate | Accumulators::Unified => granules * 8,
        }
    }

    /// How the vector registers are divided between ordinary and accumulation registers.
    pub(super) fn registers(&self) -> Registers {
        let all = self.vgprs() as usize;
        match self.isa.family.accumulators {
            Accumulators::None => Registers { vgprs: all.min(256), agprs: 0 },
            Accumulators::Separate => Registers { vgprs: all / 2, agprs: all / 2 },
            Accumulators::Unified => {
                let vgprs = all.min((self.rsrc3 as usize % 64 + 1) * 4);
                Registers { vgprs, agprs: (all - vgprs).min(256) }
            }
        }
    }

    pub fn uses_scratch(&self) -> bool {
        self.rsrc2 & 1 != 0
    }

    /// The MODE register at the start: rounding and denormal modes, DX10_CLAMP, IEEE and FP16_OVFL.
    pub(super) fn mode(&self) -> Mode {
        let when = |bit: u32, field: u32| if self.rsrc1 >> bit & 1 != 0 { field } else { 0 };
        // gfx12 has neither bit, and always clamps as DX10_CLAMP does.
        let is_fixed = self.isa.family.generation == Generation::Gfx12;
        let choices = if is_fixed { Mode::DX10_CLAMP } else { when(21, Mode::DX10_CLAMP) | when(23, Mode::IEEE) };
        Mode(self.rsrc1 >> 12 & 0xff | choices | when(26, 1 << 23))
    }

    /// The queue's descriptor as firmware passes it on. From gfx10 on, firmware fills in INDEX_STRIDE.
    fn scratch_descriptor(&self, launch: &Launch) -> [u32; 4] {
        let mut words = launch.scratch.descriptor;
        if self.isa.family.generation >= Generation::Gfx10 {
            words[3] = words[3] & !(3 << 21) | (self.wave_size() / 8).ilog2() << 21;
        }
        words
    }

    /// The user SGPRs that the kernel asks for, from s0 up.
    pub(super) fn user_sgprs(&self, launch: &Launch) -> Vec<u32> {
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        let offered = [
            self.scratch_descriptor(launch).to_vec(),
            pair(launch.packet),
            pair(launch.queue),
            pair(launch.kernarg),
            pair(launch.dispatch_id),
            pair(launch.scratch.base),
            vec![launch.private_size.next_multiple_of(4)],
        ];
        offered
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| self.properties >> bit & 1 != 0)
            .flat_map(|(_, v)| v)
            .collect()
    }

    /// The first SGPR after the user SGPRs, where the group's ids go.
    pub(super) fn first_system_sgpr(&self) -> usize {
        (self.rsrc2 >> 1 & 0x1f) as usize
    }

    pub(super) fn wants_group_id(&self, dimension: usize) -> bool {
        self.rsrc2 >> (7 + dimension) & 1 != 0
    }

    pub(super) fn wants_group_info(&self) -> bool {
        self.rsrc2 & 1 << 10 != 0
    }

    /// How many of the work-item's three ids it gets.
    pub(super) fn item_ids(&self) -> usize {
        (self.rsrc2 >> 11 & 3) as usize + 1
    }
}
