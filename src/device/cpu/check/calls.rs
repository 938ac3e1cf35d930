//! The functions that checked kernels call. Each finds its launch through the thread that it is called on.

use std::cell::Cell;
use std::ptr;

use amdocl_abi::check::{Extent, Item, Lanes, RUNTIME_SYMBOL, Runtime};
use libloading::os::unix::Library;

use super::report::{Actor, Finding, Part};
use super::watcher::{Access, Content, Watcher};
use super::{Checker, allocations};

thread_local! {
    static CHECKER: Cell<*const Checker<'static>> = const { Cell::new(ptr::null()) };
    /// Null if only bounds are checked.
    static WATCHER: Cell<*mut Watcher<'static>> = const { Cell::new(ptr::null_mut()) };
    static WORK_ITEM: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
    static IS_STOPPED: Cell<bool> = const { Cell::new(false) };
}

/// Lets a kernel that was compiled with checks call this module.
pub fn connect(library: &Library) {
    let runtime = Runtime {
        enter,
        refuse,
        is_stopped,
        should_give_up,
        escape,
        recover,
        entered,
        read,
        write,
        acquire,
        declare,
        use_unset,
        fence,
        arrive,
        depart,
        meet,
    };
    // SAFETY: the compiler gives this symbol room for the table. Were the object already in use, nothing would change.
    unsafe {
        if let Ok(table) = library.get::<*mut Runtime>(RUNTIME_SYMBOL) {
            table.write(runtime);
        }
    }
}

/// `kernel` runs checked code on this thread. Code with all checks needs a watcher.
pub fn serve(checker: &Checker<'_>, watcher: Option<&mut Watcher<'_>>, kernel: impl FnOnce()) {
    CHECKER.set(ptr::from_ref(checker).cast());
    WATCHER.set(watcher.map_or(ptr::null_mut(), |watcher| ptr::from_mut(watcher).cast()));
    kernel();
    CHECKER.set(ptr::null());
    WATCHER.set(ptr::null_mut());
}

#[inline]
fn with_checker<T>(visit: impl FnOnce(&Checker<'_>) -> T) -> T {
    // SAFETY: only kernels call the functions below, and `serve` borrows the checker while they run.
    visit(unsafe { &*CHECKER.get() })
}

#[inline]
fn with_watcher<T>(visit: impl FnOnce(&mut Watcher<'_>) -> T) -> Option<T> {
    // SAFETY: as above, and a watcher never calls a kernel.
    unsafe { WATCHER.get().as_mut() }.map(visit)
}

extern "C" fn enter(x: u64, y: u64, z: u64) {
    WORK_ITEM.set([x, y, z]);
    IS_STOPPED.set(false);
}

extern "C" fn entered() -> Item {
    with_checker(|checker| checker.linear_id(WORK_ITEM.get()))
}

extern "C" fn refuse(site: u32, address: u64, bytes: u64, object: u32, start: u64, size: u64) -> u64 {
    let part = Part { object, offset: address.wrapping_sub(start) as i64, bytes };
    // A pointer into freed memory has an extent of no bytes.
    let finding = || match (size == 0).then(|| allocations::find(start)).flatten().filter(|it| it.is_freed) {
        Some(freed) => Finding::Freed { part, size: freed.extent.end - freed.extent.start },
        None => Finding::OutOfBounds { part, size },
    };
    let goes_on = with_watcher(|watcher| watcher.forgive(entered(), site, finding())).unwrap_or(false);
    if !goes_on {
        with_checker(|checker| checker.stop(Actor { id: WORK_ITEM.get(), site }, &finding()));
    }
    IS_STOPPED.set(!goes_on);
    (!goes_on).into()
}

extern "C" fn is_stopped() -> u64 {
    IS_STOPPED.get().into()
}

extern "C" fn should_give_up() -> u64 {
    IS_STOPPED.set(with_checker(|checker| checker.has_lost_patience()));
    is_stopped()
}

extern "C" fn escape(pointer: u64, start: u64, bytes: u64) {
    with_checker(|checker| checker.escaped.note(pointer, Extent { start, bytes }));
}

extern "C" fn recover(pointer: u64) -> Extent {
    with_checker(|checker| checker.escaped.extent_of(pointer))
}

extern "C" fn read(item: Item, site: u32, address: u64, bytes: u64, object: u32, start: u64) -> Lanes {
    with_watcher(|watcher| watcher.read(Access { item, site, address, bytes, object, start })).unwrap_or(0)
}

unsafe extern "C" fn write(
    item: Item,
    site: u32,
    address: u64,
    bytes: u64,
    object: u32,
    start: u64,
    value: u64,
    unset: u64,
) {
    let content = Content { value, unset: unset as Lanes, source: (unset >> Lanes::BITS) as u32 };
    // SAFETY: the compiler calls this just before the write, with a pointer to its value.
    with_watcher(|watcher| unsafe { watcher.write(Access { item, site, address, bytes, object, start }, content) });
}

extern "C" fn acquire(item: Item, address: u64) {
    with_watcher(|watcher| watcher.order.acquire(item, address));
}

extern "C" fn declare(address: u64, bytes: u64, is_unset: u32) {
    with_watcher(|watcher| watcher.declare(address, bytes, is_unset != 0));
}

extern "C" fn use_unset(item: Item, site: u32, source: u32) {
    with_watcher(|watcher| watcher.use_unset(item, site, source));
}

extern "C" fn fence(item: Item, flags: u32, order: u32) {
    with_watcher(|watcher| watcher.order.fence(item, flags, order));
}

extern "C" fn arrive(item: Item, site: u32, flags: u32) {
    with_watcher(|watcher| watcher.barriers.arrive(item, site, flags));
}

extern "C" fn depart(item: Item) {
    with_watcher(|watcher| watcher.depart(item));
}

extern "C" fn meet(item: Item) {
    with_watcher(|watcher| watcher.order.meet_sub_group(item));
}
