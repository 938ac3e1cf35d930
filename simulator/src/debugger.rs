//! Source lines for messages, found as a debugger would find them.
//!
//! A runtime gives RUNTIME_ENABLE the address of an `r_debug`, whose list of `link_map`s names each loaded code object.
//! The client may be changing that list, so it is read through `/proc`, where a bad pointer is only an error.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};

/// Offsets in `r_debug` and `link_map`.
const R_MAP: u64 = 8;
const L_ADDR: u64 = 0;
const L_NAME: u64 = 8;
const L_NEXT: u64 = 24;

const MOST_CODE_OBJECTS: usize = 1 << 20;
const LARGEST_FILE: u64 = 1 << 32;

static R_DEBUG: AtomicU64 = AtomicU64::new(0);

pub fn set_r_debug(address: u64) {
    R_DEBUG.store(address, Relaxed);
}

/// A clause that names the line at `pc`, or nothing if there are no line tables for it.
pub fn source_clause(pc: u64) -> String {
    let line = code_object_at(pc).and_then(|(file, offset)| line_at(&file, offset));
    line.map(|line| format!(" ({line})")).unwrap_or_default()
}

/// The file that was loaded closest below `pc`, and the distance.
fn code_object_at(pc: u64) -> Option<(Vec<u8>, u64)> {
    let memory = File::open("/proc/self/mem").ok()?;
    let word = |address: u64| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_le_bytes(bytes))
    };
    let links = std::iter::successors(word(R_DEBUG.load(Relaxed) + R_MAP), |link| word(link.wrapping_add(L_NEXT)));
    let loaded = links.take(MOST_CODE_OBJECTS).filter_map(|link| Some((word(link + L_ADDR)?, link)));
    let (base, link) = loaded.filter(|&(base, _)| base <= pc).max()?;

    let mut uri = [0; 128];
    memory.read_at(&mut uri, word(link + L_NAME)?).ok()?;
    let uri = std::ffi::CStr::from_bytes_until_nul(&uri).ok()?.to_str().ok()?;
    let (address, size) =
        uri.strip_prefix(&format!("memory://{}#offset=0x", std::process::id()))?.split_once("&size=")?;
    let mut file = vec![0; size.parse::<u64>().ok().filter(|&size| size < LARGEST_FILE)? as usize];
    memory.read_exact_at(&mut file, u64::from_str_radix(address, 16).ok()?).ok()?;
    Some((file, pc - base))
}

fn line_at(file: &[u8], offset: u64) -> Option<String> {
    let file = object::File::parse(file).ok()?;
    let section = |name| file.section_by_name(name).map_or(Ok(&[][..]), |section| section.data());
    let dwarf = Dwarf::load(|id| section(id.name()).map(|bytes| EndianSlice::new(bytes, LittleEndian))).ok()?;
    let context = addr2line::Context::from_dwarf(dwarf).ok()?;
    let place = context.find_location(offset).ok()??;
    Some(format!("{}:{}", place.file?.trim_start_matches("./"), place.line?))
}
