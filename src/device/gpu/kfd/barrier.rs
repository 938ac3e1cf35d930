//! Ordering this processor's accesses to memory as a GPU sees them.
//!
//! Rust's atomics and fences order accesses only as other processors see them. On x86-64 that holds for devices too. On
//! AArch64 they cover the inner shareable domain, and a device lies outside it. So these use the instructions of Linux's
//! barriers for devices.

#[cfg(target_arch = "aarch64")]
use std::arch::asm;
#[cfg(target_arch = "x86_64")]
use std::sync::atomic::{Ordering, fence};

/// Goes before the store that hands memory to the GPU, such as a packet's header. Earlier loads and stores take effect
/// before any later store. This is Linux's `dma_mb` on AArch64, and no instruction on x86-64.
pub fn release_to_device() {
    #[cfg(target_arch = "x86_64")]
    fence(Ordering::Release);
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no memory and no register.
    unsafe {
        asm!("dmb osh", options(nostack, preserves_flags))
    };
}

/// Goes after the load that shows the GPU to be done with memory, such as a signal's value. It takes effect before any
/// later load or store. This is Linux's `dma_rmb`.
pub fn acquire_from_device() {
    #[cfg(target_arch = "x86_64")]
    fence(Ordering::Acquire);
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no memory and no register.
    unsafe {
        asm!("dmb oshld", options(nostack, preserves_flags))
    };
}

/// Goes before a doorbell, which is a register and not memory. Earlier stores are complete before it is written. This is
/// Linux's `wmb` on AArch64.
pub fn flush_writes_to_device() {
    #[cfg(target_arch = "x86_64")]
    fence(Ordering::SeqCst);
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no memory and no register.
    unsafe {
        asm!("dsb st", options(nostack, preserves_flags))
    };
}
