//! Linux's KFD interface, and the bytes of every packet and shared structure.
//!
//! The rest of the GPU backend sees mapped memory, signals, queues that take AQL packets as plain data, and an alarm.

mod aql;
mod barrier;
mod compute_queue;
mod copy_queue;
mod debugger;
mod device_file;
mod events;
mod ioctl;
mod memory;
mod save_area;
mod scratch;
mod signal;
mod topology;
mod user_queue;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

pub use aql::{Dispatch, Fences, Packet, Scope, WAITS_PER_BARRIER};
pub use barrier::{acquire_from_device, release_to_device};
pub use compute_queue::{ComputeQueue, Stall};
pub use copy_queue::{CopyQueue, Transfer};
pub use debugger::{Listing, code_object_at};
pub use events::{Alarm, Disaster};
pub use memory::{GPU_PAGE, Kind, Memory, host_page};
pub use scratch::ScratchRules;
pub use signal::Signal;
pub use topology::{Node, Obstacle, survey};

use self::device_file::{Kfd, open_device};
use super::quirks::Quirk;
use crate::process::{self, Kept, PerProcess};
use crate::sync::Mutex;

/// Where the trap handler writes the program counter of a wave that it stops, counted from its entry.
pub const TRAP_RECORD_OFFSET: u64 = 8;

/// The first interface version that tells a process about errors in its queues (Linux 6.5).
const QUEUE_ERRORS: (u32, u32) = (1, 13);

/// The first interface version in which a queue can name its SDMA engine.
const SDMA_ENGINE_CHOICE: (u32, u32) = (1, 17);

/// Where the trap handler reads, to raise a page fault, if the kernel has no better way to report a trap.
const TRAP_BEACON: u64 = 0xd000;

/// What KFD keeps for each process rather than each descriptor. None of it can be given back, so a failed
/// [`Adapter::open`] leaves its progress here for the next attempt.
#[derive(Default)]
struct Claims {
    kfd: Option<&'static Kfd>,
    spaces: Vec<&'static AddressSpace>,
    reports_errors: bool,
    event_page: Option<Memory>,
}

static CLAIMS: PerProcess<Mutex<Claims>> = PerProcess::new(Mutex::default);

/// This process's virtual memory on one GPU.
struct AddressSpace {
    kfd: &'static Kfd,
    render: Kept<File>,
    gpu_id: u32,
    generation: u32,
}

/// An open GPU.
pub struct Adapter {
    pub node: Node,
    pub alarm: Alarm,
    pub interface_version: (u32, u32),
    space: &'static AddressSpace,
    apertures: ioctl::Apertures,
    doorbells: Mutex<Option<Memory>>,
}

impl Adapter {
    pub fn open(node: &Node) -> io::Result<Adapter> {
        let mut claims = CLAIMS.get().lock();
        let space = claims.address_space(node)?;
        let kfd = space.kfd;
        let version = ioctl::ask(kfd, ioctl::GetVersion::default())?;
        let interface_version = (version.major, version.minor);
        if version.major != 1 {
            return Err(io::Error::other(format!("KFD interface {}.{} is unknown", version.major, version.minor)));
        }
        space.bind()?;
        if interface_version >= QUEUE_ERRORS && !claims.reports_errors {
            claims.wake_mes_gpus_beside(node);
            const KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK: u32 = 1;
            let (r_debug, mode) = (debugger::r_debug_address(), KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK);
            ioctl::ask(kfd, ioctl::RuntimeEnable { r_debug, mode, capabilities: 0 }).map_err(taken_if_busy)?;
            claims.reports_errors = true;
        }
        Ok(Adapter {
            node: node.clone(),
            apertures: apertures(space)?,
            alarm: Alarm::new(space, node.quirks, &mut claims.event_page)?,
            interface_version,
            space,
            doorbells: Mutex::default(),
        })
    }

    /// Whether this process is a forked child of the one that opened the GPU. It then has none of the mappings.
    pub fn is_inherited(&self) -> bool {
        self.space.is_inherited()
    }

    pub fn allocate(&self, kind: Kind, bytes: u64, alignment: u64) -> io::Result<Memory> {
        Memory::allocate(self.space, kind, bytes, alignment)
    }

    /// Lets the GPU reach the pages that hold a range of host memory, through its cache if `is_cached`. Returns the
    /// range's address on the GPU too.
    ///
    /// # Safety
    /// The range stays mapped until the result is dropped.
    pub unsafe fn pin(&self, address: u64, bytes: u64, is_cached: bool) -> io::Result<(Memory, u64)> {
        let skipped = address % host_page();
        // SAFETY: passed on to the caller.
        let pages = unsafe { Memory::pin(self.space, address - skipped, skipped + bytes, is_cached) }?;
        let start = pages.address() + skipped;
        Ok((pages, start))
    }

    /// The VRAM that can still be allocated. The kernel tells from interface 1.9 on.
    pub fn available_bytes(&self) -> io::Result<u64> {
        let request = ioctl::AvailableMemory { gpu_id: self.space.gpu_id, ..Default::default() };
        ioctl::ask(self.space.kfd, request).map(|reply| reply.bytes)
    }

    pub fn can_choose_sdma_engine(&self) -> bool {
        self.interface_version >= SDMA_ENGINE_CHOICE && !self.node.quirks.has(Quirk::NoSdmaEngineChoice)
    }

    /// The source of the kernel `trap_handler`, whose entry goes to [`Adapter::set_trap_handler`].
    pub fn trap_handler_source(&self) -> String {
        let mut source = String::new();
        if self.interface_version < QUEUE_ERRORS || self.node.quirks.has(Quirk::NoQueueExceptions) {
            source += &format!("#define BEACON {TRAP_BEACON}\n");
        }
        if self.node.quirks.has(Quirk::NoFirstLevelHandler) {
            source += "#define FIRST_LEVEL\n";
        }
        source + include_str!("trap_handler.cl")
    }

    pub fn set_trap_handler(&self, code: u64) -> io::Result<()> {
        let request = ioctl::SetTrapHandler { code, gpu_id: self.space.gpu_id, ..Default::default() };
        ioctl::ask(self.space.kfd, request).map(drop)
    }

    /// The GPU's tick counter and `CLOCK_MONOTONIC_RAW`, read together.
    pub fn sample_clocks(&self) -> io::Result<(u64, u64)> {
        let request = ioctl::GetClockCounters { gpu_id: self.space.gpu_id, ..Default::default() };
        ioctl::ask(self.space.kfd, request).map(|clocks| (clocks.gpu_ticks, clocks.monotonic_raw_ns))
    }
}

impl AddressSpace {
    /// Sets the shaders' memory configuration. The kernel keeps the GPU awake from then until the process ends.
    fn bind(&self) -> io::Result<()> {
        // From gfx9 on each page has its own cache policy, so this one does not matter.
        const KFD_IOC_CACHE_POLICY_NONCOHERENT: u32 = 1;
        let (gpu_id, default_policy) = (self.gpu_id, KFD_IOC_CACHE_POLICY_NONCOHERENT);
        ioctl::ask(self.kfd, ioctl::SetMemoryPolicy { gpu_id, default_policy, ..Default::default() }).map(drop)
    }

    fn is_inherited(&self) -> bool {
        self.generation != process::generation()
    }
}

impl Claims {
    /// The kernel messages these GPUs when the runtime is enabled and again at exit, and waits two seconds for each that
    /// is suspended. So they are bound first, used or not, as in libhsakmt's `hsakmt_fmm_init_process_apertures`.
    fn wake_mes_gpus_beside(&mut self, opened: &Node) {
        let others = survey().into_iter().flatten().filter(|node| node.gpu_id != opened.gpu_id);
        for node in others.filter(|node| node.quirks.has(Quirk::MesHearsRuntimeEnable)) {
            if let Err(error) = self.address_space(&node).and_then(AddressSpace::bind) {
                crate::log!("{} cannot be woken: {error}", node.chip.name());
            }
        }
    }

    fn address_space(&mut self, node: &Node) -> io::Result<&'static AddressSpace> {
        if let Some(space) = self.spaces.iter().find(|space| space.gpu_id == node.gpu_id) {
            return Ok(space);
        }
        let kfd = match self.kfd {
            Some(kfd) => kfd,
            None => self.kfd.insert(Box::leak(Box::new(Kfd::open()?))),
        };
        let (render, gpu_id) = (open_device(&node.render_path)?, node.gpu_id);
        ioctl::ask(kfd, ioctl::AcquireVm { render: render.get()?.as_raw_fd() as u32, gpu_id })
            .map_err(taken_if_busy)?;
        let space = Box::leak(Box::new(AddressSpace { kfd, render, gpu_id, generation: process::generation() }));
        self.spaces.push(space);
        Ok(space)
    }
}

fn taken_if_busy(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::ResourceBusy | io::ErrorKind::AlreadyExists => io::Error::other(Obstacle::Taken),
        _ => error,
    }
}

fn apertures(space: &AddressSpace) -> io::Result<ioctl::Apertures> {
    // SAFETY: with a count of 0 the kernel only counts.
    let count = unsafe { ioctl::call(space.kfd, ioctl::GetProcessApertures::default()) }?.count;
    let mut all = vec![ioctl::Apertures::default(); count as usize];
    // SAFETY: `all` has room for `count` records.
    unsafe { ioctl::call(space.kfd, ioctl::GetProcessApertures { records: all.as_mut_ptr() as u64, count, pad: 0 }) }?;
    let ours = all.into_iter().find(|apertures| apertures.gpu_id == space.gpu_id);
    ours.ok_or_else(|| io::Error::other("the kernel gave this process no address range on the GPU"))
}
