//! Laying out a kernel's shared object as it must lie in memory.

use object::elf::{PT_LOAD, RelocationType};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget};

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Program constants are part of the image, and may be as large as any constant buffer.
const MAX_IMAGE_BYTES: u64 = 1 << 32;

/// A machine's numbers for the relocations that write a 64-bit address.
pub struct Relocations {
    pub relative: RelocationType,
    pub of_symbol: &'static [RelocationType],
}

pub struct Image {
    pub bytes: Vec<u8>,
    pub alignment: u64,
    /// Places that get the load address plus an offset.
    relocations: Vec<(usize, u64)>,
}

impl Image {
    /// `None` if the file is damaged, has another kind of relocation, or needs a symbol that `import` does not find.
    pub fn of(file: &Elf<'_>, known: &Relocations, import: impl Fn(&str) -> Option<u64>) -> Option<Image> {
        let (mut bytes, mut alignment) = (Vec::new(), 1);
        for segment in file.elf_program_headers().iter().filter(|segment| segment.p_type(LittleEndian) == PT_LOAD) {
            let start = segment.p_vaddr(LittleEndian);
            let end = start.checked_add(segment.p_memsz(LittleEndian)).filter(|&end| end <= MAX_IMAGE_BYTES)?;
            bytes.resize(bytes.len().max(end as usize), 0);
            let content = segment.data(LittleEndian, file.data()).ok()?;
            bytes[start as usize..].get_mut(..content.len())?.copy_from_slice(content);
            alignment = segment.p_align(LittleEndian).checked_next_power_of_two()?.max(alignment);
        }

        let mut relocations = Vec::new();
        for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let (place, addend) = (place as usize, relocation.addend());
            let word = bytes.get_mut(place..)?.first_chunk_mut()?;
            let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
            match relocation.target() {
                _ if r_type == known.relative => relocations.push((place, addend as u64)),
                RelocationTarget::Symbol(index) if known.of_symbol.contains(&r_type) => {
                    let symbol = file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
                    if symbol.is_undefined() {
                        *word = import(symbol.name().ok()?)?.wrapping_add_signed(addend).to_le_bytes();
                    } else {
                        relocations.push((place, symbol.address().wrapping_add_signed(addend)));
                    }
                }
                _ => return None,
            }
        }
        Some(Image { bytes, alignment, relocations })
    }

    pub fn into_bytes_at(mut self, address: u64) -> Vec<u8> {
        for (place, offset) in self.relocations {
            self.bytes[place..][..8].copy_from_slice(&address.wrapping_add(offset).to_le_bytes());
        }
        self.bytes
    }
}

/// Where a symbol that the file exports lies in its image.
pub fn offset_of(file: &Elf<'_>, name: &str) -> Option<u64> {
    Some(file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name))?.address())
}
