//! How each family of instructions forms its addresses.

use crate::isa::family::Generation;
use crate::isa::handler::Stop;
use crate::isa::row::{LANES, Row, lanes_of};
use crate::isa::scalar::Source;
use crate::isa::syntax::{Syntax, Value};
use crate::isa::wave::{Wave, sgpr};
use crate::isa::{FaultKind, Launch};

/// The address of each lane of a half, and masks that say which space it lies in. A lane in no mask is left out.
#[derive(Default)]
pub struct Lanes {
    /// In LDS and scratch, only the low 32 bits count.
    pub addresses: [u64; LANES],
    pub global: u32,
    pub lds: u32,
    pub scratch: u32,
    /// The address in memory that offsets in scratch are counted from.
    pub scratch_base: u64,
}

pub enum Addressing {
    /// A 64-bit address in each lane.
    Global(usize),
    /// A scalar base and an unsigned 32-bit offset in each lane.
    Based(Source, usize),
    Flat(usize),
    Lds(usize),
    Scratch(Source, Option<usize>),
    Buffer {
        descriptor: u8,
        base_offset: Source,
        index: Option<usize>,
        offset: Option<usize>,
    },
}

impl Addressing {
    /// `vector` is the instruction's address register, and `scalars` are the operands after its data.
    pub fn new(family: &str, syntax: &Syntax<'_>, vector: Value, scalars: &[Value]) -> Option<Self> {
        Some(match (family, scalars) {
            ("global", [Value::Nothing]) => Self::Global(vector.vgpr()?),
            ("global", &[base]) => Self::Based(Source::new(base, true)?, vector.vgpr()?),
            ("flat", []) => Self::Flat(vector.vgpr()?),
            ("ds", []) => Self::Lds(vector.vgpr()?),
            ("scratch", &[base]) => Self::Scratch(Source::new(base, false)?, vector.vgpr()),
            ("buffer", &[descriptor, base_offset]) => Self::Buffer {
                descriptor: descriptor.sgpr()?,
                base_offset: Source::new(base_offset, false)?,
                index: vector.vgpr().filter(|_| syntax.has("idxen")),
                offset: vector.vgpr().filter(|_| syntax.has("offen")).map(|v| v + usize::from(syntax.has("idxen"))),
            },
            _ => return None,
        })
    }

    /// `fixed` is the offset in the instruction, and `bytes` the size of each lane's access.
    #[inline(always)]
    pub fn resolve(&self, wave: &Wave, launch: &Launch, half: usize, fixed: i64, bytes: usize) -> Result<Lanes, Stop> {
        let (bank, exec) = (&wave.banks[half], wave.exec(half));
        let zero = &Row([0; LANES]);
        let row = |register: Option<usize>| register.map_or(zero, |register| &bank[register]);
        let mut lanes = Lanes { scratch_base: wave.pair(sgpr::FLAT_SCRATCH), ..Lanes::default() };
        let (base, low, high) = match *self {
            Self::Global(register) => {
                lanes.global = exec;
                (0, &bank[register], &bank[register + 1])
            }
            Self::Based(base, register) => {
                lanes.global = exec;
                (base.read(wave), &bank[register], zero)
            }
            Self::Flat(register) => {
                // The space is chosen before the instruction's offset is added.
                let high = &bank[register + 1];
                let within = |aperture| Row::from_fn(|lane| if high[lane] == aperture { !0 } else { 0 }).mask() & exec;
                lanes.lds = within(launch.lds_aperture);
                lanes.scratch = within(launch.scratch_aperture) & !lanes.lds;
                lanes.global = exec & !lanes.lds & !lanes.scratch;
                (0, &bank[register], high)
            }
            Self::Lds(register) => {
                lanes.lds = exec;
                (0, &bank[register], zero)
            }
            Self::Scratch(base, register) => {
                lanes.scratch = exec;
                (base.read(wave), row(register), zero)
            }
            Self::Buffer { descriptor, base_offset, index, offset } => {
                let mut offsets = *row(offset);
                offsets.update(|offset| offset.wrapping_add(fixed as u32));
                let buffer = Buffer::read(wave, descriptor);
                if buffer.swizzles || buffer.adds_lane {
                    buffer.check_is_scratch(wave, index.is_some())?;
                    (lanes.scratch, lanes.scratch_base) = (exec, buffer.base + base_offset.read(wave));
                    lanes.addresses = offsets.map(u64::from);
                    return Ok(lanes);
                }
                return Ok(buffer.resolve(exec, base_offset.read(wave), row(index), &offsets, bytes as u64));
            }
        };
        let base = base.wrapping_add_signed(fixed);
        for lane in 0..LANES {
            lanes.addresses[lane] = base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32);
        }
        Ok(lanes)
    }
}

/// A buffer descriptor.
pub struct Buffer {
    pub base: u64,
    stride: u64,
    records: u64,
    /// The range check, by its number in the OOB_SELECT field.
    check: u32,
    swizzles: bool,
    adds_lane: bool,
    /// How many lanes a swizzled buffer interleaves.
    index_stride: usize,
}

impl Buffer {
    #[inline(always)]
    pub fn read(wave: &Wave, first: u8) -> Self {
        let [_, second, records, fourth] = [0, 1, 2, 3].map(|word| wave.sgpr(first + word));
        let (generation, stride) = (wave.isa.family.generation, second >> 16 & 0x3fff);
        Self {
            base: wave.pair(first) & ((1 << 48) - 1),
            stride: stride.into(),
            records: records.into(),
            check: match generation {
                Generation::Gfx9 if stride == 0 => 3,
                Generation::Gfx9 => 1,
                _ => fourth >> 28 & 3,
            },
            swizzles: second >> if generation < Generation::Gfx11 { 31 } else { 30 } != 0,
            adds_lane: fourth & 1 << 23 != 0,
            index_stride: 8 << (fourth >> 21 & 3),
        }
    }

    /// Compiled code for gfx9 and gfx10 reaches scratch through a buffer that interleaves the words of all the wave's
    /// lanes and checks no range. With any other such descriptor, a card would let lanes overwrite each other or drop
    /// their accesses.
    #[inline(always)]
    fn check_is_scratch(&self, wave: &Wave, is_indexed: bool) -> Result<(), FaultKind> {
        let interleaves_wave = self.swizzles && self.adds_lane && self.index_stride == wave.halves() * LANES;
        let checks_nothing = wave.isa.family.generation == Generation::Gfx9 || self.check == 2 && self.records != 0;
        if interleaves_wave && checks_nothing && self.stride == 0 && !is_indexed {
            return Ok(());
        }
        Err(FaultKind::Unsupported("a buffer that swizzles or adds the lane, but does not describe scratch".into()))
    }

    pub fn bytes(&self) -> u64 {
        self.records * self.stride.max(1)
    }

    fn resolve(&self, exec: u32, base_offset: u64, indices: &Row, offsets: &Row, bytes: u64) -> Lanes {
        let mut lanes = Lanes::default();
        for lane in lanes_of(exec) {
            let (index, offset) = (u64::from(indices[lane]), u64::from(offsets[lane]));
            let inside = match self.check {
                0 => index < self.records && offset + bytes <= self.stride,
                1 => index < self.records,
                2 => self.records != 0,
                _ => base_offset + offset + bytes <= self.records,
            };
            lanes.global |= u32::from(inside) << lane;
            lanes.addresses[lane] = self.base + base_offset + index * self.stride + offset;
        }
        lanes
    }
}

/// The fault of one lane's access.
#[cold]
pub fn fault(kind: FaultKind, half: usize, lane: usize) -> Stop {
    Stop::Fault(Box::new((kind, Some(half * LANES + lane))))
}
