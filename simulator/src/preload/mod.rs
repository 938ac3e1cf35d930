//! The functions that the simulator takes over. Each looks at its arguments and, unless they name a simulated device,
//! calls the real one, so that a process which never looks for a GPU runs as it would without us.

/// The next definition of a function, as a function pointer of the given type.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        static NEXT: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if NEXT.load(Relaxed).is_null() {
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut std::ffi::c_void, Option<$type>>(NEXT.load(Relaxed))
            .unwrap_or_else(|| $crate::report::stop!("no library defines {}", stringify!($name)))
    }};
}

mod descriptor;
mod device;
mod drm;
mod paths;

use std::ffi::c_int;

use crate::kfd::Errno;

/// The C convention: -1 and `errno`.
fn status(result: Result<c_int, Errno>) -> c_int {
    result.unwrap_or_else(|Errno(code)| {
        // SAFETY: `errno` belongs to this thread.
        unsafe { *libc::__errno_location() = code };
        -1
    })
}
