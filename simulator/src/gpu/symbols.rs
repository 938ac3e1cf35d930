//! A kernel's name, for messages.
//!
//! Nobody tells a GPU what its kernels are called. But a loaded code object starts with its ELF header and holds its
//! dynamic symbols, so the name can be found by looking back from the descriptor.

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadRef};

use super::bus::Bus;
use crate::isa::Path;

/// How far before its descriptors a code object's header may be.
const LOOK_BACK: u64 = 16 << 20;
/// Loaders place a code object at a multiple of this.
const ALIGNMENT: usize = 256;

pub fn kernel_name(bus: &mut Bus, descriptor: u64) -> String {
    match find(bus, descriptor) {
        Some(name) => format!("kernel '{name}'"),
        None => format!("the kernel at {descriptor:#x}"),
    }
}

fn find(bus: &mut Bus, descriptor: u64) -> Option<String> {
    let allocation = bus.gpu.space.find(descriptor)?;
    let start = allocation.address.max(descriptor.saturating_sub(LOOK_BACK).next_multiple_of(ALIGNMENT as u64));
    let mut memory = vec![0; (allocation.end().min(descriptor + LOOK_BACK) - start) as usize];
    bus.read(Path::Coherent, start, &mut memory).ok()?;
    let descriptor = (descriptor - start) as usize;
    let base = (0..descriptor).step_by(ALIGNMENT).rfind(|&base| memory[base..].starts_with(&elf::ELFMAG))?;
    symbol_at(&memory[base..], (descriptor - base) as u64)
}

/// `image` is laid out as in memory, where sections are gone and only the dynamic segment leads to the symbols.
fn symbol_at(image: &[u8], address: u64) -> Option<String> {
    let segments = FileHeader64::<LE>::parse(image).ok()?.program_headers(LE, image).ok()?;
    let dynamic = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC)?;
    let count = dynamic.p_memsz(LE) as usize / size_of::<elf::Dyn64<LE>>();
    let entries = image.read_slice_at::<elf::Dyn64<LE>>(dynamic.p_vaddr(LE), count).ok()?;
    let table = |tag| entries.iter().find(|entry| entry.d_tag(LE) == tag).map(|entry| entry.d_val(LE));
    let (symbols, strings) = (table(elf::DT_SYMTAB)?, table(elf::DT_STRTAB)?);
    // The table's length is not recorded, but it ends before the strings begin.
    let count = strings.checked_sub(symbols)? as usize / size_of::<Sym64<LE>>();
    let symbols = image.read_slice_at::<Sym64<LE>>(symbols, count).ok()?;
    symbols.iter().filter(|symbol| symbol.st_value.get(LE) == address).find_map(|symbol| {
        let name =
            image.read_bytes_at_until(strings + u64::from(symbol.st_name.get(LE))..image.len() as u64, 0).ok()?;
        Some(String::from_utf8_lossy(name.strip_suffix(b".kd")?).into_owned())
    })
}
