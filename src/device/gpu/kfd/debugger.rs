//! The list of loaded code objects, as AMD's debugger reads it from a process.
//!
//! The kernel hands ROCdbgapi the address of an `r_debug`, which is the dynamic linker's structure put to another use.
//! The debugger sets a breakpoint on `r_brk`, and reads the list whenever that is called in a consistent state. It
//! learns of queues from the kernel.

use std::collections::BTreeMap;
use std::ffi::{CString, c_int};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU64};

use crate::process::{self, PerProcess};
use crate::sync::Mutex;

/// ROCr's number for the protocol that `trap_handler.cl` follows.
const R_VERSION: c_int = 10;

const RT_CONSISTENT: c_int = 0;
const RT_ADD: c_int = 1;
const RT_DELETE: c_int = 2;

#[repr(C)]
struct RDebug {
    r_version: c_int,
    r_map: AtomicU64,
    r_brk: extern "C" fn(),
    r_state: AtomicI32,
    r_ldbase: u64,
}

#[repr(C)]
struct LinkMap {
    l_addr: u64,
    l_name: u64,
    l_ld: u64,
    l_next: AtomicU64,
    l_prev: AtomicU64,
}

struct Entry {
    link: Box<LinkMap>,
    /// What `l_name` points to: a URI that says where in the process's memory the file is.
    _name: CString,
    file: Arc<[u8]>,
    end: u64,
}

struct List {
    head: RDebug,
    /// By load address, which is also the order of the links.
    entries: Mutex<BTreeMap<u64, Entry>>,
}

static LIST: PerProcess<List> = PerProcess::new(|| List {
    head: RDebug {
        r_version: R_VERSION,
        r_map: 0.into(),
        r_brk: breakpoint,
        r_state: RT_CONSISTENT.into(),
        r_ldbase: 0,
    },
    entries: Mutex::default(),
});

/// Its body keeps the compiler from dropping the calls, or from merging it with another empty function.
#[inline(never)]
extern "C" fn breakpoint() {
    std::hint::black_box(&LIST);
}

pub(super) fn r_debug_address() -> u64 {
    &raw const LIST.get().head as u64
}

/// The file of the code object that was loaded over `address`, and the offset of that in its image.
pub fn code_object_at(address: u64) -> Option<(Arc<[u8]>, u64)> {
    let entries = LIST.get().entries.lock();
    let (start, entry) = entries.range(..=address).next_back()?;
    (address < entry.end).then(|| (entry.file.clone(), address - start))
}

/// Keeps a code object on the list.
pub struct Listing {
    address: u64,
    generation: u32,
}

impl Listing {
    /// `file` has been loaded into `bytes` at `address`.
    pub fn new(file: &[u8], address: u64, bytes: u64) -> Listing {
        let file: Arc<[u8]> = file.into();
        let name = format!("memory://{}#offset={:#x}&size={}", std::process::id(), file.as_ptr() as u64, file.len());
        let name = CString::new(name).expect("it holds no NUL");
        let link =
            LinkMap { l_addr: address, l_name: name.as_ptr() as u64, l_ld: 0, l_next: 0.into(), l_prev: 0.into() };
        LIST.get().change(address, Some(Entry { link: link.into(), _name: name, file, end: address + bytes }));
        Listing { address, generation: process::generation() }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        // A forked child has a list of its own.
        if self.generation == process::generation() {
            LIST.get().change(self.address, None);
        }
    }
}

impl List {
    /// Adds or removes the entry at `address`.
    fn change(&self, address: u64, entry: Option<Entry>) {
        let mut entries = self.entries.lock();
        self.announce(if entry.is_some() { RT_ADD } else { RT_DELETE });
        let before = entries.range(..address).next_back().map(|(_, entry)| &*entry.link);
        let after = entries.range(address + 1..).next().map(|(_, entry)| &*entry.link);
        match &entry {
            Some(Entry { link, .. }) => {
                [(before, Some(&**link)), (Some(link), after)].into_iter().for_each(|(a, b)| self.join(a, b))
            }
            None => self.join(before, after),
        }
        match entry {
            Some(entry) => entries.insert(address, entry),
            None => entries.remove(&address),
        };
        self.announce(RT_CONSISTENT);
    }

    fn join(&self, first: Option<&LinkMap>, second: Option<&LinkMap>) {
        let address = |link: Option<&LinkMap>| link.map_or(0, |link| &raw const *link as u64);
        first.map_or(&self.head.r_map, |first| &first.l_next).store(address(second), SeqCst);
        second.inspect(|second| second.l_prev.store(address(first), SeqCst));
    }

    fn announce(&self, state: c_int) {
        self.head.r_state.store(state, SeqCst);
        (self.head.r_brk)();
    }
}
