//! Bringing a kernel's machine code into the process.
//!
//! A kernel is a shared object, so that debuggers, profilers and crash handlers know it. But the C library walks its
//! list of objects at every load and unload, and takes three of the process's 65,530 mappings for each. So equal code
//! is loaded once, and once many kernels are alive, more are mapped without the library, unless someone is watching.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::ffi::{CString, c_void};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Weak};

use amdocl_abi::cpu::{Entry, entry_symbol};
use amdocl_abi::kernel::KernelCode;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use object::{Object, ObjectSection};
use rustix::fs::MemfdFlags;
use rustix::mm::ProtFlags;

use super::check;
use super::host::RELOCATIONS;
use crate::device::elf::{self, Elf, Image};
use crate::device::pages::Pages;
use crate::process::{PerProcess, between_forks};
use crate::sync::Mutex;
use crate::{files, settings};

/// Up to this many, walking the list costs less than the rest of a load.
const LISTED_KERNELS: usize = 256;

/// By the hash of the shared object.
static LIVE: PerProcess<Mutex<HashMap<blake3::Hash, Weak<Code>>>> = PerProcess::new(Mutex::default);

type Loaded<T> = Result<T, Box<dyn StdError>>;

/// It has no state: a program's variables lie elsewhere.
pub struct Code {
    pub entry: Entry,
    pub hash: blake3::Hash,
    _home: Box<dyn Send + Sync>,
}

impl Code {
    pub fn load(code: &KernelCode) -> Loaded<Arc<Code>> {
        let (hash, live) = (blake3::hash(&code.image), LIVE.get());
        if let Some(loaded) = live.lock().get(&hash).and_then(Weak::upgrade) {
            return Ok(loaded);
        }
        let is_crowded = live.lock().len() >= LISTED_KERNELS;
        let (entry, _home) = if let Some(folder) = &settings::get().cpu_kernel_folder {
            find_entry(open_from_folder(code, &hash, folder)?, code)?
        } else if let Some(Ok(library)) = code.source_folder.as_ref().map(|it| open_from_folder(code, &hash, it)) {
            // A debugger reads line tables only when it needs them, and so from a file that is still there.
            find_entry(library, code)?
        } else if is_crowded
            && !is_debugged()
            && let Some((image, entry)) = lay_out(code)
        {
            map(code, image, entry)?
        } else {
            let mut file = blank_file(code, code.image.len())?;
            file.write_all(&code.image)?;
            find_entry(open_descriptor(&file)?, code)?
        };
        let loaded = Arc::new(Code { entry, hash, _home });
        live.lock().insert(hash, Arc::downgrade(&loaded));
        Ok(loaded)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let mut live = LIVE.get().lock();
        // Another thread may have loaded it again.
        if live.get(&self.hash).is_some_and(|code| code.strong_count() == 0) {
            live.remove(&self.hash);
        }
    }
}

/// An object that the C library has loaded. Any thread may be the last to use it, the driver's own too.
struct Listed(ManuallyDrop<Library>);

impl Drop for Listed {
    fn drop(&mut self) {
        // SAFETY: nothing uses it after this.
        between_forks(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

fn is_debugged() -> bool {
    fs::read_to_string("/proc/thread-self/status").is_ok_and(|status| !status.contains("\nTracerPid:\t0\n"))
}

/// With the entry's offset. `None` if the code needs more than read-only pages and functions of the C libraries.
fn lay_out(code: &KernelCode) -> Option<(Image, usize)> {
    let file = Elf::parse(&code.image).ok()?;
    let import = |name: &str| {
        // SAFETY: the name is a C string. The search takes in the libraries that the driver itself is linked with.
        let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, CString::new(name).ok()?.as_ptr()) };
        (!address.is_null()).then_some(address as u64)
    };
    let image = Image::of(&file, &RELOCATIONS, import)?;
    let has_state = file.sections().any(|section| matches!(section.name(), Ok(".data" | ".bss" | ".tdata" | ".tbss")));
    (!has_state).then_some((image, elf::offset_of(&file, &entry_symbol(&code.name))? as usize))
}

/// In one mapping that is never writable, of a file whose name tells a profiler the kernel's.
fn map(code: &KernelCode, image: Image, entry: usize) -> Loaded<(Entry, Box<dyn Send + Sync>)> {
    let mut file = blank_file(code, image.bytes.len())?;
    // lld aligns segments for the largest page that the architecture allows, which may be more than this host's.
    let mut pages = Pages::new(image.bytes.len(), image.alignment as usize, 0, ProtFlags::empty())?;
    pages.replace_with_file(&file, 0, ProtFlags::READ | ProtFlags::EXEC)?;
    file.write_all(&image.into_bytes_at(pages.start() as u64))?;
    // SAFETY: the compiler gives this symbol this type, and the pointer is kept beside its pages.
    let entry = unsafe { std::mem::transmute::<*mut c_void, Entry>(pages.start().wrapping_add(entry).cast()) };
    Ok((entry, Box::new(pages)))
}

/// Its descriptor is closed after loading, so that a process can hold more kernels than descriptors.
fn blank_file(code: &KernelCode, bytes: usize) -> io::Result<File> {
    files::require_room(bytes as u64)?;
    files::in_memory(&CString::new(label(code))?, MemfdFlags::empty())
}

fn open_from_folder(code: &KernelCode, hash: &blake3::Hash, folder: &Path) -> Loaded<Listed> {
    fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    let path = folder.join(format!("{}-{:.16}.so", label(code), hash.to_hex()));
    let reuse = || {
        let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path).ok()?;
        files::require_private(&file.metadata().ok()?).ok()?;
        let mut kept = Vec::new();
        (file.read_to_end(&mut kept).is_ok() && kept == code.image).then_some(file)
    };
    let write = || -> Loaded<File> {
        files::require_room(code.image.len() as u64)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&code.image)?;
        Ok(file.persist(&path)?)
    };
    let file = reuse().map_or_else(write, Ok)?;
    // The path serves a debugger that comes later, but only the descriptor is sure to be the file that was checked.
    if files::is_sheltered(&folder) { open(&path) } else { open_descriptor(&file) }
}

fn open_descriptor(file: &File) -> Loaded<Listed> {
    // glibc takes a path that it has seen for the object that it loaded then, and descriptor numbers are reused, also
    // by another copy of the driver. So the path spells the file's inode in binary, with "/" for 0 and "./" for 1.
    let inode = file.metadata()?.ino().max(1);
    let spelling: String = (0..=inode.ilog2()).map(|bit| if inode >> bit & 1 == 1 { "./" } else { "/" }).collect();
    // To a debugger, "self" would be the debugger. The process's own folder lists nothing once its main thread has ended.
    let thread = fs::read_link("/proc/thread-self")?;
    open(format!("/proc/{}/fd/{spelling}{}", thread.display(), file.as_raw_fd()).as_ref())
}

fn open(path: &Path) -> Loaded<Listed> {
    // SAFETY: the compiler's objects have no initializers or finalizers.
    let library = between_forks(|| unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) })?;
    Ok(Listed(ManuallyDrop::new(library)))
}

fn find_entry(library: Listed, code: &KernelCode) -> Loaded<(Entry, Box<dyn Send + Sync>)> {
    // SAFETY: the compiler gives this symbol this type, and the pointer is kept beside its library.
    let entry = *unsafe { library.0.get::<Entry>(entry_symbol(&code.name).as_str()) }?;
    if code.catalog.is_some() {
        check::connect(&library.0);
    }
    Ok((entry, Box::new(library)))
}

/// The kernel's name, made fit for a file.
fn label(code: &KernelCode) -> String {
    code.name.chars().filter(|&letter| letter.is_ascii_alphanumeric() || letter == '_').take(100).collect()
}
