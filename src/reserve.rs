//! Memory set aside for when the heap runs out, as it does under `ulimit -v` or `-d`.
//!
//! Rust ends the process when an allocation fails. So an allocation that fails spends some of the reserve instead, and
//! the call goes on. Calls that make objects or queue commands are then refused until the reserve can be made whole.
//! A list that can outgrow the reserve, such as a queue's, must use `try_reserve`, and whatever handles a program or
//! other data of any size must first ask [`require_room_for`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::hint::black_box;
use std::io::{self, Read};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

/// Spent in this order, so that the program need free only a little to go on. They are never touched, and so take
/// addresses but no memory.
static PIECES: [(usize, AtomicPtr<c_void>); 3] = [
    (256 << 10, AtomicPtr::new(null_mut())),
    (2 << 20, AtomicPtr::new(null_mut())),
    (14 << 20, AtomicPtr::new(null_mut())),
];

/// How many copies of its data a call holds at most: in a job, in a growing message, and in what is made of them.
const COPIES: usize = 4;

/// The reserve sees to the copies of anything smaller.
const LARGE_BYTES: usize = 1 << 20;

#[global_allocator]
static HEAP: Heap = Heap;

/// Whether there is memory to take on more. The first call sets the reserve aside.
#[inline]
pub fn is_whole() -> bool {
    PIECES.iter().all(|(bytes, piece)| !piece.load(Relaxed).is_null() || replace(*bytes, piece))
}

/// Fails unless the heap can take the copies that handling data of this size makes.
pub fn require_room_for(bytes: usize) -> io::Result<()> {
    // SAFETY: the block is freed unused. The optimizer must not see that, or it would take success for granted.
    let fits = || unsafe {
        let trial = black_box(libc::malloc(bytes.saturating_mul(COPIES)));
        libc::free(trial);
        !trial.is_null()
    };
    if bytes < LARGE_BYTES || fits() { Ok(()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

/// To precede a small allocation by the C library whose failure would end the process. If the heap is exhausted, this
/// spends some of the reserve, and leaves it free.
pub fn leave_room_for_libc() {
    let mut trial = Vec::<u8>::new();
    let _ = trial.try_reserve(4 << 10);
    black_box(trial);
}

/// A reader that fails once there is no room for all that it has given.
pub struct Metered<R> {
    source: R,
    given: usize,
    pub has_run_out: bool,
}

impl<R> Metered<R> {
    pub fn new(source: R) -> Metered<R> {
        Metered { source, given: 0, has_run_out: false }
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.given += read;
        require_room_for(self.given).inspect_err(|_| self.has_run_out = true).map(|()| read)
    }
}

/// It settles for less, down to the smallest piece: the heap may never again have as much in one block.
#[cold]
fn replace(bytes: usize, piece: &AtomicPtr<c_void>) -> bool {
    // SAFETY: a piece is null or comes from `malloc`, and whoever swaps it out is its only owner.
    let is_replaced = unsafe {
        let fresh = libc::malloc(bytes);
        libc::free(piece.swap(fresh, AcqRel));
        !fresh.is_null()
    };
    is_replaced || bytes / 2 >= PIECES[0].0 && replace(bytes / 2, piece)
}

#[inline]
fn insist(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if memory.is_null() { spend(&allocate) } else { memory }
}

#[cold]
fn spend(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    let mut attempts = PIECES.iter().map(|(_, piece)| {
        // SAFETY: as in `replace`.
        unsafe { libc::free(piece.swap(null_mut(), AcqRel)) };
        allocate()
    });
    attempts.find(|memory| !memory.is_null()).unwrap_or_default()
}

struct Heap;

// SAFETY: every call goes to the system's allocator with the caller's own arguments, and one that fails changes nothing.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        insist(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        insist(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: passed on from the caller.
        insist(|| unsafe { System.realloc(memory, layout, bytes) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(memory, layout) }
    }
}
