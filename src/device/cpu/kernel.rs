//! Kernels loaded as shared objects, so that debuggers and profilers know them.

use std::error::Error as StdError;
use std::ffi::CString;
use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use amdocl_abi::cpu::{Entry, MAX_GROUP_PRIVATE_BYTES, Needs, entry_symbol};
use amdocl_abi::kernel::KernelCode;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::{check, launch};
use crate::device::{DeviceInfo, Error, Executable, Result};
use crate::settings;
use crate::toolchain::helper::memory_file;

/// For the frames below a kernel's, thread-local storage and signal handlers.
pub const STACK_MARGIN_BYTES: u64 = 128 << 10;

type Loaded<T> = std::result::Result<T, Box<dyn StdError>>;

pub struct Kernel {
    pub entry: Entry,
    pub needs: Needs,
    pub max_group_size: usize,
    pub compute_units: usize,
    pub _library: Option<Library>,
}

impl Kernel {
    pub fn load(code: &KernelCode, device: &DeviceInfo, stack_bytes: usize) -> Result<Kernel> {
        let failed = |why: String| Error::OutOfResources(format!("cannot load kernel {}: {why}", code.name));
        let needs = code.cpu.ok_or_else(|| failed("it is not code for a CPU".into()))?;
        let (library, entry) = open(code).map_err(|error| failed(error.source().unwrap_or(&*error).to_string()))?;
        if device.target.checks_bounds() {
            check::connect(&library);
        }
        let limit = device.max_group_size.min(code.max_group_size as usize);
        let max_group_size = limit.min(largest_group(&needs, stack_bytes as u64));
        Ok(Kernel {
            entry,
            needs,
            max_group_size,
            compute_units: device.compute_units as usize,
            _library: Some(library),
        })
    }
}

impl Executable for Kernel {
    fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    fn suggest_group_size(&self, global_size: [usize; 3], must_divide: bool) -> [usize; 3] {
        launch::suggest_group_size(self, global_size, must_divide)
    }
}

/// The largest group that fits whatever its shape. A column takes a whole vector for each work-item.
fn largest_group(needs: &Needs, stack_bytes: u64) -> usize {
    let vectors = MAX_GROUP_PRIVATE_BYTES / needs.vector_bytes.max(1);
    if vectors == 0 || needs.stack_bytes.saturating_add(STACK_MARGIN_BYTES) > stack_bytes {
        0
    } else if needs.has_barriers {
        1 << vectors.ilog2()
    } else {
        usize::MAX
    }
}

fn open(code: &KernelCode) -> Loaded<(Library, Entry)> {
    let library = match &settings::get().cpu_kernel_folder {
        Some(folder) => open_from_folder(code, folder)?,
        None => match code.source_folder.as_ref().map(|folder| open_from_folder(code, folder)) {
            Some(Ok(library)) => library,
            _ => open_from_memory(code)?,
        },
    };
    // SAFETY: the compiler gives this symbol this type, and the pointer is kept beside its library.
    let entry = *unsafe { library.get::<Entry>(entry_symbol(&code.name).as_str()) }?;
    Ok((library, entry))
}

/// The descriptor is closed again, so that a process can hold more kernels than descriptors.
fn open_from_memory(code: &KernelCode) -> Loaded<Library> {
    static LOADS: AtomicU64 = AtomicU64::new(1);

    let mut file = memory_file(&CString::new(label(code))?)?;
    file.write_all(&code.image)?;
    // glibc takes a path that it has seen for the object that it loaded then, and descriptor numbers are reused. So
    // each load spells the path differently: a serial number in binary, with "/" for 0 and "./" for 1.
    let serial = LOADS.fetch_add(1, Ordering::Relaxed);
    let spelling: String = (0..=serial.ilog2()).map(|bit| if serial >> bit & 1 == 1 { "./" } else { "/" }).collect();
    // To a debugger, "self" would be the debugger.
    let process = fs::read_link("/proc/self")?;
    open_library(format!("/proc/{}/fd/{spelling}{}", process.display(), file.as_raw_fd()).as_ref())
}

fn open_from_folder(code: &KernelCode, folder: &Path) -> Loaded<Library> {
    let path = folder.join(format!("{}-{:.16}.so", label(code), blake3::hash(&code.image).to_hex()));
    if !fs::read(&path).is_ok_and(|kept| kept == code.image) {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&code.image)?;
        file.persist(&path)?;
    }
    open_library(&path)
}

/// The kernel's name, made fit for a file.
fn label(code: &KernelCode) -> String {
    code.name.chars().filter(|&letter| letter.is_ascii_alphanumeric() || letter == '_').take(100).collect()
}

fn open_library(path: &Path) -> Loaded<Library> {
    // SAFETY: the compiler's objects have no initializers or finalizers.
    Ok(unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_memory_lowers_the_group_size_and_then_refuses_the_kernel() {
        let needs = Needs { width: 8, vector_bytes: 3 << 20, has_barriers: true, ..Needs::default() };
        assert_eq!(largest_group(&needs, 8 << 20), 16);
        assert!(needs.private_bytes([1, 4, 4]) <= MAX_GROUP_PRIVATE_BYTES);
        assert_eq!(largest_group(&Needs { has_barriers: false, ..needs }, 8 << 20), usize::MAX);
        assert_eq!(largest_group(&Needs { vector_bytes: 65 << 20, ..needs }, 8 << 20), 0);
        assert_eq!(largest_group(&Needs { stack_bytes: 8 << 20, ..needs }, 8 << 20), 0);
    }
}
