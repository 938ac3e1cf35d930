//! Buffers between pages that cannot be touched, so that an access which no work-item asked for ends the process.

use std::ffi::c_void;
use std::ptr::null_mut;

use crate::support::cl::{CL_MEM_USE_HOST_PTR, cl_mem, clCreateBuffer, clSetMemObjectDestructorCallback};
use crate::support::{Buffer, Context, check, create};

/// Wider than a vector's accesses can stray.
const GUARD_BYTES: usize = 1 << 20;

/// A buffer can touch only one of its guards, unless it fills its pages.
#[derive(Clone, Copy)]
pub enum Touching {
    Start,
    End,
}

struct Mapping {
    start: *mut c_void,
    bytes: usize,
}

pub fn buffer(context: &Context, content: &[u8], touching: Touching) -> Buffer<u8> {
    let open_bytes = content.len().next_multiple_of(rustix::param::page_size());
    let bytes = open_bytes + 2 * GUARD_BYTES;
    let padding = match touching {
        Touching::Start => 0,
        Touching::End => open_bytes - content.len(),
    };
    // SAFETY: all addresses are within the new mapping, which lasts until the driver has destroyed the buffer.
    unsafe {
        let start = libc::mmap(null_mut(), bytes, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        assert_eq!(libc::mprotect(start.add(GUARD_BYTES), open_bytes, libc::PROT_READ | libc::PROT_WRITE), 0);
        let data = start.add(GUARD_BYTES + padding);
        data.copy_from_nonoverlapping(content.as_ptr().cast(), content.len());
        let handle = create(|code| clCreateBuffer(context.raw(), CL_MEM_USE_HOST_PTR, content.len(), data, code));
        let (handle, mapping) = (handle.unwrap(), Box::into_raw(Box::new(Mapping { start, bytes })));
        check(clSetMemObjectDestructorCallback(handle, Some(unmap), mapping.cast())).unwrap();
        Buffer::from_raw(handle, content.len())
    }
}

extern "C" fn unmap(_: cl_mem, mapping: *mut c_void) {
    // SAFETY: `buffer` made the box for this one call, and nothing uses the mapping any more.
    unsafe {
        let mapping = Box::from_raw(mapping.cast::<Mapping>());
        libc::munmap(mapping.start, mapping.bytes);
    }
}
