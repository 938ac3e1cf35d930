//! The chips that the driver knows. What some of them get wrong is in [`super::quirks`].

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chip {
    /// major × 10000 + minor × 100 + stepping.
    pub version: u32,
    /// The vector registers of one compute unit.
    pub vgpr_bytes: u64,
    /// An APU: its "VRAM" is a slice of system memory.
    pub is_integrated: bool,
}

const fn card(version: u32, vgpr_kib: u64) -> Chip {
    Chip { version, vgpr_bytes: vgpr_kib << 10, is_integrated: false }
}

const fn apu(version: u32, vgpr_kib: u64) -> Chip {
    Chip { is_integrated: true, ..card(version, vgpr_kib) }
}

const CHIPS: &[Chip] = &[
    card(90000, 256),
    apu(90002, 256),
    card(90004, 256),
    card(90006, 256),
    card(90008, 512),
    card(90010, 512),
    apu(90012, 256),
    card(90402, 512),
    card(90500, 512),
    card(100100, 256),
    card(100101, 256),
    card(100102, 256),
    apu(100103, 256),
    card(100300, 256),
    card(100301, 256),
    card(100302, 256),
    apu(100303, 256),
    card(100304, 256),
    apu(100305, 256),
    apu(100306, 256),
    card(110000, 384),
    card(110001, 384),
    card(110002, 256),
    apu(110003, 256),
    apu(110500, 256),
    apu(110501, 384),
    apu(110502, 256),
    apu(110503, 256),
    card(120000, 384),
    card(120001, 384),
];

impl Chip {
    pub fn find(version: u32) -> Option<Chip> {
        // For a while in 2022, Linux's `kgd2kfd_probe` gave Mendocino a version of its own.
        let version = if version == 100307 { 100306 } else { version };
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
