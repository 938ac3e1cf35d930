//! Laying out an AMDGPU ELF shared object as it must lie in memory.

use object::elf::{EM_AMDGPU, PT_LOAD, RelocationType};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};

const R_AMDGPU_ABS64: RelocationType = RelocationType(3);
const R_AMDGPU_RELATIVE64: RelocationType = RelocationType(13);

/// Instructions are prefetched past the end of the code, which must not reach an unmapped page.
const PREFETCH_BYTES: usize = 1024;

/// Program constants are part of the image, and may be as large as any constant buffer.
const MAX_IMAGE_BYTES: u64 = 1 << 32;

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
    image: Vec<u8>,
    /// Places that get the load address plus an offset.
    relocations: Vec<(usize, u64)>,
    pub alignment: u64,
    pub descriptor: Descriptor,
}

impl CodeObject {
    /// `None` if the file is no code object with that kernel, or needs something from outside.
    pub fn parse(bytes: &[u8], kernel: &str) -> Option<CodeObject> {
        let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
        if file.elf_header().e_machine(LittleEndian) != EM_AMDGPU {
            return None;
        }
        let (mut image, mut alignment) = (Vec::new(), 256);
        for segment in file.elf_program_headers().iter().filter(|segment| segment.p_type(LittleEndian) == PT_LOAD) {
            let start = segment.p_vaddr(LittleEndian);
            let end = start.checked_add(segment.p_memsz(LittleEndian)).filter(|&end| end <= MAX_IMAGE_BYTES)?;
            image.resize(image.len().max(end as usize + PREFETCH_BYTES), 0);
            let content = segment.data(LittleEndian, bytes).ok()?;
            image[start as usize..].get_mut(..content.len())?.copy_from_slice(content);
            alignment = segment.p_align(LittleEndian).checked_next_power_of_two()?.max(alignment);
        }

        let mut relocations = Vec::new();
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let base = match (relocation.flags(), relocation.target()) {
                (RelocationFlags::Elf { r_type: R_AMDGPU_RELATIVE64 }, _) => 0,
                (RelocationFlags::Elf { r_type: R_AMDGPU_ABS64 }, RelocationTarget::Symbol(index)) => {
                    let symbol = file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
                    (!symbol.is_undefined()).then(|| symbol.address())?
                }
                _ => return None,
            };
            image.get(place as usize..)?.get(..8)?;
            relocations.push((place as usize, base.wrapping_add_signed(relocation.addend())));
        }

        let name = format!("{kernel}.kd");
        let offset = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(&name))?.address();
        let descriptor = Descriptor::read(offset, image.get(offset as usize..)?.first_chunk()?);
        Some(CodeObject { image, relocations, alignment, descriptor })
    }

    pub fn bytes(&self) -> u64 {
        self.image.len() as u64
    }

    pub fn into_image_at(mut self, address: u64) -> Vec<u8> {
        for (place, offset) in self.relocations {
            self.image[place..][..8].copy_from_slice(&address.wrapping_add(offset).to_le_bytes());
        }
        self.image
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
