//! The transport: Linux's KFD interface, and the bytes of every packet and shared structure.
//!
//! The rest of the GPU backend sees mapped memory, signals, queues that take packets as plain data, and an alarm.

mod aql;
mod compute_queue;
mod copy_queue;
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
use std::sync::OnceLock;

pub use aql::{Dispatch, Fences, Packet, Scope, WAITS_PER_BARRIER};
pub use compute_queue::{ComputeQueue, Stall};
pub use copy_queue::{CopyQueue, Transfer};
pub use events::{Alarm, Disaster};
pub use memory::{Kind, Memory, PAGE};
pub use scratch::ScratchRules;
pub use signal::Signal;
pub use topology::{Node, Obstacle, survey};

use self::device_file::{Kfd, open_device};
use crate::process::{self, Kept, PerProcess};
use crate::sync::Mutex;

/// The source of the kernel `trap_handler`, whose entry goes to [`Adapter::set_trap_handler`].
pub const TRAP_HANDLER: &str = include_str!("trap_handler.cl");

/// The first interface version that tells a process about errors in its queues (Linux 6.5).
const QUEUE_ERRORS: (u32, u32) = (1, 13);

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
    write_buffer: OnceLock<Option<Memory>>,
}

impl Adapter {
    pub fn open(node: &Node) -> io::Result<Adapter> {
        let mut claims = CLAIMS.get().lock();
        let space = claims.address_space(node)?;
        let (kfd, gpu_id) = (space.kfd, space.gpu_id);
        let version = ioctl::ask(kfd, ioctl::GetVersion::default())?;
        let interface_version = (version.major, version.minor);
        if version.major != 1 {
            return Err(io::Error::other(format!("KFD interface {}.{} is unknown", version.major, version.minor)));
        }
        // From gfx9 on each page has its own cache policy, and this call only sets the shaders' memory configuration.
        const NON_COHERENT: u32 = 1;
        ioctl::ask(kfd, ioctl::SetMemoryPolicy { gpu_id, default_policy: NON_COHERENT, ..Default::default() })?;
        if interface_version >= QUEUE_ERRORS && !claims.reports_errors {
            ioctl::ask(kfd, ioctl::RuntimeEnable { mode: 1, ..Default::default() }).map_err(taken_if_busy)?;
            claims.reports_errors = true;
        }
        Ok(Adapter {
            node: node.clone(),
            apertures: apertures(space)?,
            alarm: Alarm::new(space, &mut claims.event_page)?,
            interface_version,
            space,
            doorbells: Mutex::default(),
            write_buffer: OnceLock::new(),
        })
    }

    /// Whether this process is a forked child of the one that opened the GPU. It then has none of the mappings.
    pub fn is_inherited(&self) -> bool {
        self.space.is_inherited()
    }

    pub fn allocate(&self, kind: Kind, bytes: u64, alignment: u64) -> io::Result<Memory> {
        Memory::allocate(self.space, kind, bytes, alignment)
    }

    /// Lets the GPU reach the pages that hold a range of host memory. Returns the range's address on the GPU too.
    ///
    /// # Safety
    /// The range stays mapped until the result is dropped.
    pub unsafe fn pin(&self, address: u64, bytes: u64) -> io::Result<(Memory, u64)> {
        let skipped = address % PAGE;
        // SAFETY: passed on to the caller.
        let pages = unsafe { Memory::pin(self.space, address - skipped, skipped + bytes) }?;
        let start = pages.address() + skipped;
        Ok((pages, start))
    }

    /// The VRAM that can still be allocated. The kernel tells from interface 1.9 on.
    pub fn available_bytes(&self) -> io::Result<u64> {
        let request = ioctl::AvailableMemory { gpu_id: self.space.gpu_id, ..Default::default() };
        ioctl::ask(self.space.kfd, request).map(|reply| reply.bytes)
    }

    /// Whether [`Kind::VisibleVram`] can be used.
    pub fn can_write_vram(&self) -> bool {
        self.node.large_bar && self.write_buffer.get_or_init(|| Memory::registers(self.space).ok()).is_some()
    }

    /// Makes the CPU's stores to VRAM visible to the GPU.
    pub fn drain_vram_writes(&self) {
        if let Some(Some(registers)) = self.write_buffer.get() {
            registers.write_register();
        }
    }

    pub fn set_trap_handler(&self, code: u64) -> io::Result<()> {
        let argument = if self.interface_version >= QUEUE_ERRORS { 0 } else { TRAP_BEACON };
        ioctl::ask(self.space.kfd, ioctl::SetTrapHandler { code, argument, gpu_id: self.space.gpu_id, pad: 0 })?;
        Ok(())
    }

    /// The GPU's tick counter and `CLOCK_MONOTONIC_RAW`, read together.
    pub fn sample_clocks(&self) -> io::Result<(u64, u64)> {
        let request = ioctl::GetClockCounters { gpu_id: self.space.gpu_id, ..Default::default() };
        ioctl::ask(self.space.kfd, request).map(|clocks| (clocks.gpu_ticks, clocks.monotonic_raw_ns))
    }
}

impl AddressSpace {
    fn is_inherited(&self) -> bool {
        self.generation != process::generation()
    }
}

impl Claims {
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
