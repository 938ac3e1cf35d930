//! libc's functions that take the descriptor of a device.

use std::ffi::{c_int, c_ulong, c_void};

use super::descriptor::Descriptor;
use super::{drm, status};
use crate::kfd::{Errno, Process};

/// Variadic in C, like `open`.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let for_a_gpu = matches!((request >> 8) as u8, b'K' | b'd');
    // SAFETY: the caller keeps the contract of `ioctl`: `argument` is what `request` calls for.
    unsafe {
        let result = match for_a_gpu.then(|| Descriptor::identify(descriptor)).flatten() {
            None => {
                type Real = unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int;
                return next!(ioctl: Real)(descriptor, request, argument);
            }
            Some(Descriptor::Kfd { inherited: true }) => Err(Errno(libc::EBADF)),
            Some(Descriptor::Kfd { inherited: false }) => {
                Process::current().ioctl(request as u32, argument, |render| match Descriptor::identify(render) {
                    Some(Descriptor::Render(file)) => Some(file),
                    _ => None,
                })
            }
            Some(Descriptor::Render(file)) => drm::ioctl(file.gpu, request as u32, argument),
        };
        status(result.map(|()| 0))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    // The system call is made directly: allocators call `mmap`, and looking up the real function would call them.
    let map = |protection: c_int, flags: c_int, descriptor: c_int, offset: i64| {
        let [protection, flags, descriptor] = [protection, flags, descriptor].map(i64::from);
        // SAFETY: the caller keeps the contract of `mmap` for `address` and `size`.
        unsafe { libc::syscall(libc::SYS_mmap, address, size, protection, flags, descriptor, offset) as *mut c_void }
    };
    let Some(device) = (flags & libc::MAP_ANONYMOUS == 0).then(|| Descriptor::identify(descriptor)).flatten() else {
        return map(protection, flags, descriptor, offset);
    };
    let allocation;
    let pages = match device {
        _ if flags & libc::MAP_SHARED == 0 && protection != libc::PROT_NONE => Err(Errno(libc::EINVAL)),
        Descriptor::Kfd { inherited: true } => Err(Errno(libc::EBADF)),
        Descriptor::Kfd { inherited: false } => Process::current().registers(offset as u64, size as u64).map(Some),
        Descriptor::Render(file) => {
            allocation = Process::current().allocation_to_map(file, offset as u64, size as u64);
            allocation.as_ref().map(|allocation| allocation.cpu_view()).map_err(|error| *error)
        }
    };
    let mapped = pages.and_then(|pages| {
        // VRAM beyond the BAR stays like this, so that touching it is a segmentation fault.
        let start = map(libc::PROT_NONE, flags & !libc::MAP_TYPE | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        if start == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error().into());
        }
        if let Some(pages) = pages {
            // SAFETY: the range was just reserved for this.
            unsafe { pages.alias(start, size, protection) }?;
        }
        Ok(start)
    });
    mapped.unwrap_or_else(|error| status(Err(error)) as isize as *mut c_void)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    size: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the two are one function on a 64-bit host.
    unsafe { mmap(address, size, protection, flags, descriptor, offset) }
}
