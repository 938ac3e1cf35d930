//! A GPU in use: everything that its streams share, and how it comes to be.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::blit::Blitter;
use super::clock::Clock;
use super::constants::Constants;
use super::copier::Copiers;
use super::heap::{Block, Heap, Region};
use super::kfd::{Adapter, Node, Obstacle};
use super::monitor::Monitor;
use super::peers::Peers;
use super::ring::Rings;
use super::staging::Spares;
use super::step::Steps;
use super::trap::TrapHandler;
use super::{self_test, sentence};
use crate::device::{Error, Fault, MemoryRequest, Placement, Result};
use crate::process::PerProcess;
use crate::sync::Mutex;
use crate::{log, settings};

/// By number. KFD cannot give a GPU back, so an open one lasts as long as the process.
static OPEN: PerProcess<Mutex<HashMap<usize, &'static Gpu>>> = PerProcess::new(Mutex::default);

pub struct Gpu {
    pub adapter: Adapter,
    pub heap: Heap,
    pub steps: Steps,
    pub constants: Constants,
    pub staging: Spares,
    pub rings: Rings,
    pub copiers: Copiers,
    pub peers: Peers,
    pub clock: Clock,
    pub monitor: Monitor,
    /// Submitted transfers that have yet to write ordinary host memory.
    pub downloads: AtomicUsize,
    /// The blit kernels, the trap handler and the [`Gpu::bus_mark`].
    built_ins: OnceLock<(Blitter, TrapHandler, Block)>,
    /// Held while the GPU is being made ready.
    preparing: Mutex<()>,
    ready: AtomicBool,
    loss: OnceLock<Fault>,
}

impl Gpu {
    /// Opens, equips and tests the GPU, as far as that has not been done. After a failure the next call tries again,
    /// unless the GPU is lost.
    pub fn ready(number: usize, node: &Node) -> Result<&'static Gpu> {
        let gpu = Gpu::open(number, node)?;
        gpu.check()?;
        if !gpu.is_ready() {
            let _preparing = gpu.preparing.lock();
            if !gpu.is_ready() {
                gpu.equip()?;
                if settings::get().gpu_self_test {
                    self_test::quick(gpu)?;
                }
                gpu.ready.store(true, Ordering::Release);
            }
        }
        Ok(gpu)
    }

    /// The GPU of this number, if it has been made ready.
    pub fn find(number: usize) -> Option<&'static Gpu> {
        OPEN.get().lock().get(&number).copied().filter(|gpu| gpu.is_ready())
    }

    pub fn open(number: usize, node: &Node) -> Result<&'static Gpu> {
        let mut open = OPEN.get().lock();
        if let Some(gpu) = open.get(&number) {
            return Ok(gpu);
        }
        let adapter = Adapter::open(node).map_err(|error| {
            let obstacle = error.get_ref().and_then(|inner| inner.downcast_ref::<Obstacle>());
            let remedy = obstacle.map_or("`dmesg` may say more.", Obstacle::remedy);
            Error::Unavailable(format!("{} cannot be opened: {error}. {remedy}", node.chip.name()))
        })?;
        let gpu = Box::leak(Box::new(Gpu {
            clock: Clock::new(adapter.sample_clocks()?),
            heap: Heap::default(),
            steps: Steps::default(),
            constants: Constants::default(),
            staging: Spares::default(),
            rings: Rings::new(settings::get().gpu_queues),
            copiers: Copiers::new(&adapter),
            peers: Peers::default(),
            monitor: Monitor::default(),
            downloads: AtomicUsize::new(0),
            built_ins: OnceLock::new(),
            preparing: Mutex::default(),
            ready: AtomicBool::new(false),
            loss: OnceLock::new(),
            adapter,
        }));
        open.insert(number, gpu);
        Ok(gpu)
    }

    /// Starts the monitor and loads the driver's own kernels. They live in system memory, since it takes a blit
    /// kernel to write VRAM.
    pub fn equip(&'static self) -> Result<()> {
        if !self.is_equipped() {
            self.monitor.start(self)?;
            let handler = TrapHandler::load(self)?;
            let blitter = Blitter::load(self)?;
            let bus_mark = self.take(Region::Coherent, size_of::<u32>() as u64, 1)?;
            // SAFETY: the block is new.
            unsafe { bus_mark.write(0, &0u32.to_le_bytes()) };
            self.adapter.set_trap_handler(handler.entry())?;
            self.built_ins.get_or_init(|| (blitter, handler, bus_mark));
        }
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Acquire)
    }

    pub fn is_equipped(&self) -> bool {
        self.built_ins.get().is_some()
    }

    pub fn node(&self) -> &Node {
        &self.adapter.node
    }

    pub fn blitter(&self) -> &Blitter {
        &self.built_ins.get().expect("only an equipped GPU is given work").0
    }

    pub fn trap_handler(&self) -> Option<&TrapHandler> {
        self.built_ins.get().map(|(_, handler, _)| handler)
    }

    /// The word that [`amdocl_abi::gpu::Hidden::bus_mark`] points to.
    pub fn bus_mark(&self) -> &Block {
        &self.built_ins.get().expect("only an equipped GPU is given work").2
    }

    /// Fails if the GPU takes no more work from this process.
    pub fn check(&self) -> Result<()> {
        if self.adapter.is_inherited() {
            return Err(Error::Unavailable("a GPU queue does not survive a fork; make a new context".into()));
        }
        self.loss.get().map_or(Ok(()), |fault| Err(Error::Unavailable(format!("the GPU is lost: {}", fault.0))))
    }

    /// Fails all outstanding and future work.
    pub fn lose(&self, reason: String) {
        log!("{} is lost: {reason}", self.node().chip.name());
        let fault = self.loss.get_or_init(|| Fault(reason.into()));
        self.rings.all().for_each(|ring| ring.abandon(fault));
        self.copiers.all().for_each(|copier| copier.abandon(fault));
    }

    /// Why the GPU is lost, if it is.
    pub fn loss(&self) -> Option<&Fault> {
        self.loss.get()
    }

    pub fn allocate(&'static self, request: &MemoryRequest) -> Result<Block> {
        let take = |region| self.take(region, request.bytes as u64, request.alignment as u64);
        match request.placement {
            Placement::Device | Placement::Fastest => take(Region::Vram)
                .or_else(|error| self.spill(error, request.placement, request.bytes as u64, || take(Region::Spill))),
            Placement::Shared => take(Region::Shared),
            Placement::Coherent => take(Region::Coherent),
        }
    }

    /// Answers a failure to allocate VRAM with system memory, if that is allowed.
    pub fn spill(
        &self,
        error: Error,
        placement: Placement,
        bytes: u64,
        allocate: impl FnOnce() -> Result<Block>,
    ) -> Result<Block> {
        // An APU's VRAM is system memory too, and no faster.
        let is_allowed = self.node().integrated || settings::get().gpu_spill && placement != Placement::Fastest;
        if error != Error::OutOfDeviceMemory || !is_allowed {
            return Err(error);
        }
        log!("VRAM is full: a buffer of {bytes} bytes goes to system memory");
        allocate()
    }

    pub fn take(&'static self, region: Region, bytes: u64, alignment: u64) -> Result<Block> {
        self.making_room(|| self.heap.allocate(self, region, bytes, alignment))
    }

    /// Allocates, giving back idle scratch and empty slabs if that is what it takes.
    pub fn making_room(&'static self, mut allocate: impl FnMut() -> Result<Block>) -> Result<Block> {
        allocate().or_else(|error| {
            if error != Error::OutOfDeviceMemory {
                log!("{}", sentence(error.clone()));
                return Err(error);
            }
            self.rings.all().for_each(|ring| ring.give_back_scratch());
            self.heap.trim(self);
            allocate()
        })
    }
}
