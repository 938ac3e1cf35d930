//! Counts what the simulator cannot: one thread's ioctls and calls to the heap, and each store to a doorbell.
//!
//! This program's definitions of C functions take the place of the library's, for the driver too.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU64};

const DOORBELL_BYTES: usize = 0x2000;

static DOORBELLS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static STORES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HEAP_CALLS: Cell<u64> = const { Cell::new(0) };
    static IOCTLS: Cell<u64> = const { Cell::new(0) };
}

macro_rules! count_calls {
    ($($name:ident as $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $real($($argument: $type),*) -> *mut c_void;
            }
            HEAP_CALLS.set(HEAP_CALLS.get() + 1);
            unsafe { $real($($argument),*) }
        }
    )*};
}

count_calls! {
    malloc as __libc_malloc(bytes: usize);
    calloc as __libc_calloc(count: usize, bytes: usize);
    memalign as __libc_memalign(alignment: usize, bytes: usize);
    realloc as __libc_realloc(old: *mut c_void, bytes: usize);
}

/// Where Rust gets what is aligned to more than 16 bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(place: *mut *mut c_void, alignment: usize, bytes: usize) -> c_int {
    unsafe {
        *place = memalign(alignment, bytes);
        if (*place).is_null() { libc::ENOMEM } else { 0 }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: u64,
) -> *mut c_void {
    /// In the top bits of an offset into `/dev/kfd`.
    const DOORBELL_PAGES: u64 = 3;
    let next: unsafe extern "C" fn(*mut c_void, usize, c_int, c_int, c_int, u64) -> *mut c_void =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"mmap64".as_ptr())) };
    let address = unsafe { next(at, bytes, access, flags, file, offset) };
    if offset >> 62 == DOORBELL_PAGES {
        DOORBELLS.store(address, SeqCst);
    }
    address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: u64, argument: *mut c_void) -> c_int {
    let next: unsafe extern "C" fn(c_int, u64, ...) -> c_int =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr())) };
    IOCTLS.set(IOCTLS.get() + 1);
    if let Some(error) = crate::refusals::verdict(request) {
        unsafe { *libc::__errno_location() = error };
        return -1;
    }
    unsafe { next(file, request, argument) }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Costs {
    pub doorbells: u64,
    pub heap_calls: u64,
    pub ioctls: u64,
}

/// `body` submits from this thread, to a GPU that is in use already.
///
/// The simulator polls, and so takes doorbells in quick succession for one. Here their pages are closed, so that each
/// store faults, and are opened for just that instruction.
pub fn costs(body: impl FnOnce()) -> Costs {
    extern "C" fn step(signal: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
        const TRAP_FLAG: i64 = 1 << 8;
        STORES.fetch_add((signal == libc::SIGSEGV).into(), SeqCst);
        allow_stores(signal == libc::SIGSEGV);
        let flags = unsafe { &mut (*context).uc_mcontext.gregs[libc::REG_EFL as usize] };
        assert_eq!(*flags & TRAP_FLAG != 0, signal == libc::SIGTRAP, "the fault is not a doorbell's");
        *flags ^= TRAP_FLAG;
    }
    let action = libc::sigaction {
        sa_sigaction: step as *const () as usize,
        sa_flags: libc::SA_SIGINFO,
        ..unsafe { std::mem::zeroed() }
    };
    for signal in [libc::SIGSEGV, libc::SIGTRAP] {
        assert_eq!(unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) }, 0);
    }
    HEAP_CALLS.set(0);
    IOCTLS.set(0);
    allow_stores(false);
    body();
    allow_stores(true);
    Costs { doorbells: STORES.swap(0, SeqCst), heap_calls: HEAP_CALLS.get(), ioctls: IOCTLS.get() }
}

fn allow_stores(allow: bool) {
    let access = if allow { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_READ };
    assert_eq!(unsafe { libc::mprotect(DOORBELLS.load(SeqCst), DOORBELL_BYTES, access) }, 0);
}
