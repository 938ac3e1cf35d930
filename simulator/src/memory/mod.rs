//! The bytes behind GPU addresses. All access to mapped memory is here, behind [`Frame`] and [`Region`].

mod allocation;
pub mod dma_buf;
mod frame;
mod region;
mod space;

use std::sync::atomic::{AtomicU64, Ordering};

pub use allocation::{Allocation, Flags, Storage};
pub use frame::{Frame, POISON};
pub use region::Region;
pub use space::AddressSpace;

use crate::chip::host_page;

/// Sets bits in the 64-bit word at a CPU address, as the kernel does with `put_user`: a bad address is ignored.
pub fn or_client_word(address: u64, bits: u64) {
    let page = host_page();
    if address.is_multiple_of(8) && Storage::user(address / page * page, page, Flags::WRITABLE).is_ok() {
        // SAFETY: the word is aligned, in a writable page, and the client named it for this purpose.
        unsafe { AtomicU64::from_ptr(address as *mut u64) }.fetch_or(bits, Ordering::SeqCst);
    }
}
