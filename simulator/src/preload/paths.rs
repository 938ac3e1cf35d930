//! libc's functions that take a path.
//!
//! `open` and `openat` are variadic in C. On Linux for x86-64 and AArch64, a definition with a fixed `mode` receives the same registers.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;

use super::descriptor::Node;
use super::status;
use crate::topology;

/// What the topology's directory stands for.
const SYSFS_ROOTS: [&[u8]; 2] = [b"/sys/devices/virtual/kfd/kfd", b"/sys/class/kfd/kfd"];

/// Files elsewhere that describe the kernel, as the folder of each and the start of its name in that directory.
const KERNEL_FILES: [(&[u8], &[u8]); 2] =
    [(b"/proc/sys/kernel", b"/osrelease"), (b"/sys/module/amdgpu", b"/parameters/")];

enum Route {
    Host(*const c_char),
    Sysfs(CString),
    Device(Node),
}

impl Route {
    /// # Safety
    /// `path` is null or a C string.
    unsafe fn of(path: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        let bytes = if path.is_null() { &[] } else { unsafe { CStr::from_ptr(path) }.to_bytes() };
        Self::simulated(bytes).unwrap_or(Self::Host(path))
    }

    fn simulated(path: &[u8]) -> Option<Self> {
        if path == b"/dev/kfd" {
            return Some(Self::Device(Node::Kfd));
        }
        if let Some(minor) = path.strip_prefix(b"/dev/dri/renderD") {
            let gpu = topology::gpu_with_render_minor(str::from_utf8(minor).ok()?.parse().ok()?)?;
            return Some(Self::Device(Node::Render(gpu)));
        }
        let kernel_file =
            |&(folder, name): &(&[u8], &[u8])| path.strip_prefix(folder).filter(|rest| rest.starts_with(name));
        let rest = SYSFS_ROOTS
            .iter()
            .find_map(|root| path.strip_prefix(*root))
            .or_else(|| KERNEL_FILES.iter().find_map(kernel_file))?;
        CString::new([topology::directory().as_os_str().as_bytes(), rest].concat()).ok().map(Self::Sysfs)
    }

    /// What to show the host. A device passes for `/dev/null`: a character device that anyone may use.
    fn path(&self) -> *const c_char {
        match self {
            Self::Host(path) => *path,
            Self::Sysfs(path) => path.as_ptr(),
            Self::Device(_) => c"/dev/null".as_ptr(),
        }
    }
}

/// Defines functions that pass their `path` through a [`Route`]. `$device`, if given, answers for a device.
macro_rules! redirect {
    ($($name:ident($($before:ident: $Before:ty,)* @path $(, $after:ident: $After:ty)*) -> $Result:ty
        $(= $device:expr)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($before: $Before,)* path: *const c_char $(, $after: $After)*) -> $Result {
            // SAFETY: the caller keeps the contract of the libc function, which gets its arguments.
            unsafe {
                let route = Route::of(path);
                $(if let Route::Device(node) = route {
                    return $device(node);
                })?
                type Real = unsafe extern "C-unwind" fn($($Before,)* *const c_char $(, $After)*) -> $Result;
                next!($name: Real)($($before,)* route.path() $(, $after)*)
            }
        }
    )*};
}

fn open_device(node: Node) -> c_int {
    status(node.open())
}

fn access_device(node: Node) -> c_int {
    status(node.check_permission().map(|()| 0))
}

redirect! {
    open(@path, flags: c_int, mode: c_uint) -> c_int = open_device;
    open64(@path, flags: c_int, mode: c_uint) -> c_int = open_device;
    __open_2(@path, flags: c_int) -> c_int = open_device;
    __open64_2(@path, flags: c_int) -> c_int = open_device;
    openat(directory: c_int, @path, flags: c_int, mode: c_uint) -> c_int = open_device;
    openat64(directory: c_int, @path, flags: c_int, mode: c_uint) -> c_int = open_device;
    access(@path, mode: c_int) -> c_int = access_device;
    faccessat(directory: c_int, @path, mode: c_int, flags: c_int) -> c_int = access_device;
    fopen(@path, mode: *const c_char) -> *mut c_void;
    fopen64(@path, mode: *const c_char) -> *mut c_void;
    opendir(@path) -> *mut c_void;
    statx(directory: c_int, @path, flags: c_int, mask: c_uint, result: *mut c_void) -> c_int;
}

/// Defines the `stat` family. Before glibc 2.33 a program's `stat` calls `__xstat` with the structure's version, and
/// `dlsym` finds only the names that the running glibc prefers, so all of these go to `fstatat`.
macro_rules! redirect_stat {
    ($($name:ident($($version:ident)?) = $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($version: c_int,)? path: *const c_char, result: *mut libc::stat) -> c_int {
            // SAFETY: the caller keeps the contract of the libc function. With 64 bits, all have one structure.
            unsafe { libc::fstatat(libc::AT_FDCWD, Route::of(path).path(), result, $flags) }
        }
    )*};
}

redirect_stat! {
    stat() = 0;
    stat64() = 0;
    __xstat(_version) = 0;
    __xstat64(_version) = 0;
    lstat() = libc::AT_SYMLINK_NOFOLLOW;
    lstat64() = libc::AT_SYMLINK_NOFOLLOW;
    __lxstat(_version) = libc::AT_SYMLINK_NOFOLLOW;
    __lxstat64(_version) = libc::AT_SYMLINK_NOFOLLOW;
}
