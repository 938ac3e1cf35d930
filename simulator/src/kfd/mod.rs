//! The kernel driver: one process's state in KFD, and the ioctls that change it.
//!
//! Checks and error numbers follow Linux 6.12's `amdkfd`.

mod abi;
mod buffers;
mod events;
mod ioctl;
mod queues;

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once};

use crate::gpu::{Gpu, Interrupts};
use crate::{options, report, topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

const EINVAL: Errno = Errno(libc::EINVAL);
const EBUSY: Errno = Errno(libc::EBUSY);
const ENOMEM: Errno = Errno(libc::ENOMEM);

impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

type Result<T = ()> = std::result::Result<T, Errno>;

fn require(condition: bool, error: Errno) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// An open render node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RenderFile {
    pub gpu: usize,
    /// Tells separate opens apart, and is the same for duplicates.
    pub identity: u64,
}

pub struct Process {
    id: u32,
    gpus: Vec<Arc<Gpu>>,
    events: Arc<events::Events>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each GPU, the file whose address space was acquired.
    render_files: [Option<RenderFile>; options::MAX_GPUS],
    buffers: buffers::Buffers,
    queues: queues::Queues,
}

impl Process {
    /// A forked child starts afresh. It leaks its parent's state, whose locks and threads it cannot use.
    pub fn current() -> &'static Self {
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
        loop {
            let seen = CURRENT.load(Ordering::Acquire);
            // SAFETY: a published process is never freed.
            if let Some(process) = unsafe { seen.as_ref() }.filter(|process| process.id == std::process::id()) {
                return process;
            }
            let fresh = Box::into_raw(Box::new(Self::new()));
            if CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread came first, so this one was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    fn new() -> Self {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the handler only reads counters.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(crate::report_file::record_counters) });
        let events = Arc::new(events::Events::default());
        let gpu = |(index, chip)| Gpu::new(index, chip, events.clone() as Arc<dyn Interrupts>).map(Arc::new);
        let gpus = options::get().gpus.iter().enumerate().map(gpu).collect::<std::io::Result<_>>();
        let gpus = gpus.unwrap_or_else(|error| report::stop!("cannot map the GPU's registers: {error}"));
        Self { id: std::process::id(), gpus, events, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic ends the process")
    }

    fn gpu(&self, id: u32) -> Result<&Arc<Gpu>> {
        topology::gpu_with_id(id).map(|gpu| &self.gpus[gpu]).ok_or(EINVAL)
    }

    /// A GPU whose address space the process has acquired.
    fn bound_gpu(&self, state: &State, id: u32) -> Result<&Arc<Gpu>> {
        let gpu = self.gpu(id)?;
        require(state.render_files[gpu.index].is_some(), Errno(libc::ENODEV))?;
        Ok(gpu)
    }
}
