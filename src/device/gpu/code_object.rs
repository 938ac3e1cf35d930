//! An AMDGPU shared object: its image, and what its kernel's descriptor says.

use object::LittleEndian;
use object::elf::{EM_AMDGPU, RelocationType};
use object::read::elf::FileHeader;

use crate::device::elf::{self, Elf, Image, Relocations};

const R_AMDGPU_ABS64: RelocationType = RelocationType(3);
const R_AMDGPU_RELATIVE64: RelocationType = RelocationType(13);

/// Instructions are prefetched past the end of the code, which must not reach an unmapped page.
const PREFETCH_BYTES: usize = 1024;

/// What the 64 bytes of a kernel descriptor tell the host. Offsets count from the start of the image.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    pub offset: u64,
    pub entry_offset: u64,
    pub local_bytes: u32,
    pub private_bytes: u32,
    pub argument_bytes: u32,
    pub wave_size: u32,
    pub dynamic_stack: bool,
}

pub struct CodeObject {
    image: Image,
    pub alignment: u64,
    pub descriptor: Descriptor,
}

impl CodeObject {
    /// `None` if the file is no code object with that kernel, or needs something from outside.
    pub fn parse(bytes: &[u8], kernel: &str) -> Option<CodeObject> {
        let file = Elf::parse(bytes).ok()?;
        if file.elf_header().e_machine(LittleEndian) != EM_AMDGPU {
            return None;
        }
        let known = Relocations { relative: R_AMDGPU_RELATIVE64, of_symbol: &[R_AMDGPU_ABS64] };
        let mut image = Image::of(&file, &known, |_| None)?;
        let offset = elf::offset_of(&file, &format!("{kernel}.kd"))?;
        let descriptor = Descriptor::read(offset, image.bytes.get(offset as usize..)?.first_chunk()?);
        image.bytes.extend([0; PREFETCH_BYTES]);
        Some(CodeObject { alignment: image.alignment.max(256), image, descriptor })
    }

    pub fn bytes(&self) -> u64 {
        self.image.bytes.len() as u64
    }

    pub fn into_image_at(self, address: u64) -> Vec<u8> {
        self.image.into_bytes_at(address)
    }
}

impl Descriptor {
    fn read(offset: u64, bytes: &[u8; 64]) -> Descriptor {
        const WAVE32: u32 = 1 << 10;
        const DYNAMIC_STACK: u32 = 1 << 11;
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        Descriptor {
            offset,
            entry_offset: offset.wrapping_add(u64::from(word(20)) << 32 | u64::from(word(16))),
            local_bytes: word(0),
            private_bytes: word(4),
            argument_bytes: word(8),
            wave_size: if word(56) & WAVE32 != 0 { 32 } else { 64 },
            dynamic_stack: word(56) & DYNAMIC_STACK != 0,
        }
    }
}
