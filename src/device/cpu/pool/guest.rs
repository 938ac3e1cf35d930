//! Letting a host thread that would only wait do the work itself, which saves two wake-ups.

use std::cell::RefCell;
use std::ops::Range;

use super::{Runner, Shared};
use crate::device::cpu::host::FloatMode;
use crate::device::cpu::kernel::STACK_MARGIN_BYTES;
use crate::device::cpu::memory::Scratch;
use crate::{process, reserve};

/// A kernel with a larger frame is left to the workers.
pub const LARGEST_FRAME_BYTES: u64 = 128 << 10;

thread_local! {
    static GUEST: (Range<usize>, RefCell<Scratch>) = {
        let guest = (process::stack_of_this_thread(), RefCell::default());
        // glibc is about to allocate a record of this value's destructor.
        reserve::leave_room_for_libc();
        guest
    };
}

/// Calls `work` as one of the pool's threads, if this thread has the stack for it and may use those CPUs.
pub fn visit(shared: &Shared, work: impl FnOnce(&mut Runner<'_>)) {
    // This fails in a thread that is exiting, which then only waits.
    let _ = GUEST.try_with(|(stack, scratch)| {
        // A coroutine's stack lies elsewhere, and its size is unknown.
        let here = (&raw const shared).addr();
        if stack.contains(&here)
            && (here - stack.start) as u64 >= LARGEST_FRAME_BYTES + STACK_MARGIN_BYTES
            && let Ok(mut scratch) = scratch.try_borrow_mut()
            && let Some(seat) = shared.seats.admit_guest()
        {
            let hosts_mode = FloatMode::current();
            FloatMode::KERNEL.apply();
            process::contain_panic(|| work(&mut Runner { shared, seat, scratch: &mut scratch, is_guest: true }));
            hosts_mode.apply();
            shared.seats.dismiss_guest(seat, || shared.teams.any_open());
            scratch.trim();
        }
    });
}
