//! The driver's half of the checking mode: what checked kernels call, and the report of what they refused.

mod objects;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use amdocl_abi::check::{Extent, RUNTIME_SYMBOL, Runtime};
use libloading::os::unix::Library;

pub use self::objects::Listing;
use self::objects::Objects;
use crate::device::Fault;
use crate::settings;
use crate::sync::Mutex;

/// After so many more atomics, a launch is taken to be waiting for the work-item that was stopped.
const PATIENCE: u64 = 1 << 22;

thread_local! {
    static LAUNCH: Cell<*const Checker> = const { Cell::new(std::ptr::null()) };
    static WORK_ITEM: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
    static IS_STOPPED: Cell<bool> = const { Cell::new(false) };
}

/// Lets a kernel that was compiled with checks call this module.
pub fn connect(library: &Library) {
    // SAFETY: the compiler gives this symbol room for the table. Were the object already in use, nothing would change.
    unsafe {
        if let Ok(table) = library.get::<*mut Runtime>(RUNTIME_SYMBOL) {
            table.write(Runtime { enter, refuse, is_stopped, should_give_up, escape, recover });
        }
    }
}

/// What the threads of one launch share.
#[derive(Default)]
pub struct Checker {
    objects: Objects,
    /// That of the least work-item, by z, y and x, so that the report does not depend on the threads' timing.
    first_refusal: Mutex<Option<([u64; 3], String)>>,
    stopped: AtomicU64,
    atomics_since_stop: AtomicU64,
}

impl Checker {
    /// `groups` runs a checked kernel on this thread.
    pub fn watch(&self, groups: impl FnOnce()) {
        LAUNCH.set(self);
        groups();
        LAUNCH.set(std::ptr::null());
    }

    pub fn conclude(self) -> Result<(), Fault> {
        let Some((_, mut sentence)) = self.first_refusal.into_inner() else { return Ok(()) };
        if let stopped @ 2.. = self.stopped.into_inner() {
            sentence += &format!("; {stopped} work-items in all went out of bounds");
        }
        // The log repeats every fault anyway.
        if !settings::get().log {
            settings::print_line(format_args!("{sentence}"));
        }
        Err(Fault(sentence.into()))
    }
}

fn with_checker<T>(visit: impl FnOnce(&Checker) -> T) -> T {
    // SAFETY: only kernels call the functions below, and `Checker::watch` borrows the checker while they run.
    visit(unsafe { &*LAUNCH.get() })
}

extern "C" fn enter(x: u64, y: u64, z: u64) {
    WORK_ITEM.set([x, y, z]);
    IS_STOPPED.set(false);
}

unsafe extern "C" fn refuse(access: *const c_char, bytes: u64, offset: i64, object: *const c_char, size: u64) {
    IS_STOPPED.set(true);
    let [x, y, z] = WORK_ITEM.get();
    with_checker(|checker| {
        checker.stopped.fetch_add(1, Relaxed);
        let mut first = checker.first_refusal.lock();
        if first.as_ref().is_none_or(|(least, _)| [z, y, x] < *least) {
            // SAFETY: both are C strings in the kernel's object.
            let [access, object] = [access, object].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
            let count = |bytes| if bytes == 1 { "1 byte".into() } else { format!("{bytes} bytes") };
            let sentence = format!(
                "out of bounds: work-item ({x}, {y}, {z}) of {access} {} at offset {offset} of {object}, which has {}",
                count(bytes),
                count(size)
            );
            *first = Some(([z, y, x], sentence));
        }
    });
}

extern "C" fn is_stopped() -> u64 {
    IS_STOPPED.get().into()
}

extern "C" fn should_give_up() -> u64 {
    let gives_up = with_checker(|checker| {
        checker.stopped.load(Relaxed) > 0 && checker.atomics_since_stop.fetch_add(1, Relaxed) > PATIENCE
    });
    IS_STOPPED.set(gives_up);
    gives_up.into()
}

extern "C" fn escape(pointer: u64, start: u64, bytes: u64) {
    with_checker(|checker| checker.objects.note(pointer, Extent { start, bytes }));
}

extern "C" fn recover(pointer: u64) -> Extent {
    with_checker(|checker| checker.objects.extent_of(pointer))
}
