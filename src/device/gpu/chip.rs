//! The chips that the driver knows, and how they differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// An APU: its "VRAM" is a slice of system memory.
        const INTEGRATED = 1 << 0;
        /// User-mode SDMA queues do not work.
        const NO_SDMA = 1 << 1;
        /// An SDMA submission must be 256 bytes or longer.
        const PADDED_SDMA = 1 << 2;
        /// AQL queues need no end-of-pipe buffer.
        const NO_EOP = 1 << 3;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    /// major × 10000 + minor × 100 + stepping.
    pub version: u32,
    /// The vector registers of one compute unit.
    pub vgpr_bytes: u64,
    pub traits: Traits,
}

const fn chip(version: u32, vgpr_kib: u64, traits: Traits) -> Chip {
    Chip { version, vgpr_bytes: vgpr_kib << 10, traits }
}

const PLAIN: Traits = Traits::empty();
const APU: Traits = Traits::INTEGRATED;

const CHIPS: &[Chip] = &[
    chip(90000, 256, Traits::PADDED_SDMA),
    chip(90002, 256, APU.union(Traits::PADDED_SDMA)),
    chip(90004, 256, Traits::PADDED_SDMA),
    chip(90006, 256, PLAIN),
    chip(90008, 512, PLAIN),
    chip(90010, 512, PLAIN),
    chip(90012, 256, APU.union(Traits::PADDED_SDMA)),
    chip(90402, 512, Traits::NO_EOP),
    chip(90500, 512, Traits::NO_EOP),
    chip(100100, 256, PLAIN),
    chip(100101, 256, PLAIN),
    chip(100102, 256, PLAIN),
    chip(100103, 256, APU.union(Traits::NO_SDMA)),
    chip(100300, 256, PLAIN),
    chip(100301, 256, PLAIN),
    chip(100302, 256, PLAIN),
    chip(100303, 256, APU),
    chip(100304, 256, PLAIN),
    chip(100305, 256, APU),
    chip(100306, 256, APU),
    chip(110000, 384, PLAIN),
    chip(110001, 384, PLAIN),
    chip(110002, 256, PLAIN),
    chip(110003, 256, APU),
    chip(110500, 256, APU),
    chip(110501, 384, APU),
    chip(110502, 256, APU),
    chip(110503, 256, APU),
    chip(120000, 384, PLAIN),
    chip(120001, 384, PLAIN),
];

impl Chip {
    pub fn find(version: u32) -> Option<Chip> {
        CHIPS.iter().copied().find(|chip| chip.version == version)
    }

    pub fn name(&self) -> String {
        name(self.version)
    }

    pub fn family(&self) -> Family {
        match self.version / 10000 {
            9 => Family::Gfx9,
            10 => Family::Gfx10,
            11 => Family::Gfx11,
            _ => Family::Gfx12,
        }
    }
}

/// LLVM's name for a version, known or not.
pub fn name(version: u32) -> String {
    format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100)
}

#[cfg(test)]
mod tests {
    #[test]
    fn minor_and_stepping_are_named_in_hex() {
        assert_eq!([90010, 90402, 100300, 110501].map(super::name), ["gfx90a", "gfx942", "gfx1030", "gfx1151"]);
    }
}
