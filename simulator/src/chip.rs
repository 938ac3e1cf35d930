//! The chips that can be simulated, and the sizes that follow from their shape.

use crate::isa::Isa;

/// The size of a page in the GPU's address space.
pub const PAGE: u64 = 4096;

/// Linux's `PAGE_SIZE`, the unit of the kernel's buffers and of all that it maps. On AArch64 it may be more than [`PAGE`].
pub fn host_page() -> u64 {
    rustix::param::page_size() as u64
}

#[derive(Clone, Copy, Debug)]
pub struct Chip {
    pub name: &'static str,
    /// Major × 10000 + minor × 100 + stepping.
    pub version: u32,
    pub device_id: u32,
    /// amdgpu's family number.
    pub family: u32,
    pub compute_units: u32,
    /// Shader engines, over all XCCs.
    pub engines: u32,
    pub xccs: u32,
    pub apu: bool,
}

const fn card(name: &'static str, version: u32, device_id: u32, family: u32, compute_units: u32, engines: u32) -> Chip {
    Chip { name, version, device_id, family, compute_units, engines, xccs: 1, apu: false }
}

pub const CHIPS: [Chip; 20] = [
    card("gfx900", 90000, 0x687f, 141, 64, 4),
    card("gfx906", 90006, 0x66af, 141, 60, 4),
    card("gfx908", 90008, 0x738c, 141, 120, 8),
    card("gfx90a", 90010, 0x740f, 141, 104, 8),
    Chip { apu: true, ..card("gfx90c", 90012, 0x1638, 142, 8, 1) },
    Chip { xccs: 8, ..card("gfx942", 90402, 0x74a1, 141, 304, 32) },
    Chip { xccs: 8, ..card("gfx950", 90500, 0x75a0, 141, 256, 32) },
    card("gfx1010", 100100, 0x731f, 143, 40, 2),
    card("gfx1012", 100102, 0x7340, 143, 24, 1),
    card("gfx1030", 100300, 0x73bf, 143, 80, 4),
    card("gfx1031", 100301, 0x73df, 143, 40, 2),
    card("gfx1032", 100302, 0x73ff, 143, 32, 2),
    Chip { apu: true, ..card("gfx1035", 100305, 0x1681, 146, 12, 1) },
    card("gfx1100", 110000, 0x744c, 145, 96, 6),
    card("gfx1101", 110001, 0x747e, 145, 60, 3),
    card("gfx1102", 110002, 0x7480, 145, 32, 2),
    Chip { apu: true, ..card("gfx1103", 110003, 0x15bf, 148, 12, 1) },
    Chip { apu: true, ..card("gfx1151", 110501, 0x1586, 150, 40, 2) },
    card("gfx1200", 120000, 0x7590, 152, 32, 2),
    card("gfx1201", 120001, 0x7550, 152, 64, 4),
];

/// One XCC's part of a compute queue's context save area, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveArea {
    pub control_stack: u64,
    /// The control stack and the state of the waves.
    pub size: u64,
    pub debug: u64,
}

impl Chip {
    pub const SCRATCH_SLOTS_PER_CU: u32 = 32;

    pub fn major(&self) -> u32 {
        self.version / 10000
    }

    pub fn isa(&self) -> Isa {
        Isa::of(self.name).expect("the interpreter knows every chip that is offered")
    }

    pub fn simds_per_cu(&self) -> u32 {
        if self.major() == 9 { 4 } else { 2 }
    }

    pub fn arrays_per_engine(&self) -> u32 {
        if self.major() == 9 { 1 } else { 2 }
    }

    pub fn waves_per_simd(&self) -> u32 {
        match self.version {
            90010 | 90400..100000 => 8,
            ..100000 => 10,
            100000..100300 => 20,
            _ => 16,
        }
    }

    pub fn lds_bytes(&self) -> u32 {
        if self.version == 90500 { 160 << 10 } else { 64 << 10 }
    }

    pub fn vgpr_bytes_per_cu(&self) -> u32 {
        match self.version {
            90008 | 90010 | 90402 | 90500 => 0x80000,
            110000 | 110001 | 110501 | 120000 | 120001 => 0x60000,
            _ => 0x40000,
        }
    }

    /// The width of the byte count in an SDMA copy.
    pub fn sdma_count_bits(&self) -> u32 {
        if matches!(self.version, 90010 | 90400..100000 | 100300..) { 30 } else { 22 }
    }

    /// What `kfd_queue_ctx_save_restore_size` computes, given the kernel's figure for a CU's vector registers.
    pub fn save_area(&self, vgpr_bytes: u32) -> SaveArea {
        const HEADER: u64 = 40;
        const SCALAR_AND_HARDWARE_REGISTERS: u32 = 0x4000 + 0x1000;
        let units = u64::from(self.compute_units / self.xccs);
        let (waves, stack_bytes_per_wave) = match self.major() {
            9 => ((units * 40).min(u64::from(self.engines / self.xccs) * 512), 8),
            _ => (units * 32, 12),
        };
        let mut control_stack = (HEADER + waves * stack_bytes_per_wave + 8).next_multiple_of(host_page());
        if self.major() == 10 {
            control_stack = control_stack.min(0x7000);
        }
        let state = units * u64::from(vgpr_bytes + self.lds_bytes() + SCALAR_AND_HARDWARE_REGISTERS);
        SaveArea {
            control_stack,
            size: control_stack + state.next_multiple_of(host_page()),
            debug: (waves * 32).next_multiple_of(64),
        }
    }
}
