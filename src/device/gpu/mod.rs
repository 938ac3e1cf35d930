//! AMD GPUs. `docs/gpu.md` has the overview.
//!
//! [`kfd`] has the ioctls and the bytes of packets. The rest has the policy: memory pools, shared rings, constant
//! buffers, blits, staging, and one thread that sleeps on the GPU's behalf. Both halves are written for AQL and KFD.

mod batch;
mod blit;
mod chip;
mod clock;
mod code_object;
mod constants;
mod copier;
mod heap;
mod kernel;
mod kfd;
mod launch;
mod monitor;
mod open;
mod peers;
mod printf;
mod quirks;
mod rect;
mod recycler;
mod replay;
mod report;
mod ring;
mod scratch;
mod self_test;
mod sharing;
mod staging;
mod step;
mod stream;
mod timeline;
mod transfer;
mod trap;

use std::fs::File;
use std::io;
use std::sync::Arc;

use amdocl_abi::gpu::MAX_GROUP_SIZE;
use amdocl_abi::kernel::KernelCode;
use amdocl_abi::target::{GpuTarget, Target};

pub use report::report;

use self::chip::Family;
use self::kfd::Node;
use self::open::Gpu;
use self::quirks::Quirk;
use self::sharing::DmaBuf;
use super::{
    AffinityDomains, Allocation, Card, Command, Device, DeviceInfo, Error, Executable, ExternalMemory, Hints,
    MemoryRequest, Mirror, Partition, Placement, Plan, Result, Scheme, Stream,
};
use crate::{log, settings};

/// What a command or the GPU failed of, when the driver panicked on its behalf.
const INTERNAL_ERROR: &str = "an internal error in the driver; AMDOCL_LOG=1 shows where";

/// The GPUs that can be used. This only reads files: a GPU is opened when it is first given something to do.
pub fn discover() -> Vec<Arc<dyn Device>> {
    let mut devices: Vec<Arc<dyn Device>> = Vec::new();
    for (number, found) in kfd::survey().into_iter().enumerate().filter(|(number, _)| is_visible(*number)) {
        match found {
            Ok(node) => {
                devices.push(Arc::new(GpuDevice { info: describe(number, &node), card: card(&node), number, node }))
            }
            Err(obstacle) => log!("no GPU {number}: {obstacle}"),
        }
    }
    devices
}

fn is_visible(number: usize) -> bool {
    settings::get().gpu_visible.as_ref().is_none_or(|visible| visible.contains(&number))
}

struct GpuDevice {
    number: usize,
    node: Node,
    info: DeviceInfo,
    card: Card,
}

impl GpuDevice {
    fn gpu(&self) -> Result<&'static Gpu> {
        Gpu::ready(self.number, &self.node)
    }
}

impl Device for GpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn card(&self) -> Option<&Card> {
        Some(&self.card)
    }

    fn free_memory_bytes(&self) -> Result<u64> {
        Ok(Gpu::open(self.number, &self.node)?.adapter.available_bytes()?)
    }

    fn is_available(&self) -> bool {
        self.gpu().is_ok()
    }

    fn affinity_domains(&self) -> AffinityDomains {
        AffinityDomains::empty()
    }

    fn partition(&self, _: &Scheme) -> Result<Partition> {
        Err(Error::UnsupportedPartition)
    }

    fn allocate(&self, request: &MemoryRequest) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(self.gpu()?.allocate(request)?))
    }

    fn allocate_exportable(&self, bytes: usize) -> Result<Box<dyn ExternalMemory>> {
        Ok(Box::new(DmaBuf::create(self.gpu()?, bytes as u64)?))
    }

    fn import(&self, file: File, _: usize, _: bool) -> Result<Box<dyn ExternalMemory>> {
        Ok(Box::new(DmaBuf::import(self.gpu()?, file)?))
    }

    unsafe fn mirror(
        &self,
        address: u64,
        bytes: usize,
        kind: Mirror,
        placement: Placement,
    ) -> Result<Box<dyn Allocation>> {
        // SAFETY: passed on to the caller.
        Ok(Box::new(unsafe { self.gpu()?.mirror(address, bytes as u64, kind, placement) }?))
    }

    unsafe fn pin(&self, address: u64, bytes: usize) -> Result<Box<dyn Allocation>> {
        // SAFETY: passed on to the caller.
        Ok(Box::new(unsafe { self.gpu()?.pin(address, bytes as u64) }?))
    }

    fn can_read_from(&self, domain: u32) -> bool {
        let number = number_of(domain);
        Gpu::find(number).zip(self.gpu().ok()).is_some_and(|(owner, gpu)| gpu.can_read(number, owner))
    }

    fn borrow(&self, domain: u32, address: u64) -> Result<()> {
        self.gpu()?.borrow(Gpu::find(number_of(domain)).expect("it can be read from"), address)
    }

    fn load(&self, code: &KernelCode, _: Option<crate::toolchain::Recipe>) -> Result<Arc<dyn Executable>> {
        Ok(Arc::new(kernel::Kernel::load(self.gpu()?, code, kernel::Home::Vram)?))
    }

    fn prepare(&self, command: &Command<'_>) -> Result<Plan> {
        Ok(Arc::new(replay::Plan::new(self.gpu()?, command)?))
    }

    fn open_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GpuStream::open(self.gpu()?, hints)))
    }
}

/// The number of the GPU that has this memory domain.
fn number_of(domain: u32) -> usize {
    domain as usize - 1
}

fn target(node: &Node) -> Target {
    let wave_size = if node.chip.family() == Family::Gfx9 { 64 } else { settings::get().gpu_wave_size };
    Target::Gpu(GpuTarget { chip: node.chip.name(), wave_size })
}

fn describe(number: usize, node: &Node) -> DeviceInfo {
    let target = target(node);
    // An APU's VRAM is only a small carve-out, and the kernel lets it have half of the system's memory too.
    let memory_bytes = if node.integrated { node.vram_bytes.max(node.system_bytes / 2) } else { node.vram_bytes };
    let max_allocation_bytes = settings::get().gpu_max_allocation_bytes.unwrap_or(memory_bytes / 8 * 7);
    let (cache_bytes, cache_line_bytes) = node.cache().unwrap_or_default();
    DeviceInfo {
        name: node.chip.name(),
        vendor: "Advanced Micro Devices, Inc.".into(),
        vendor_id: node.vendor_id,
        memory_domain: 1 + number as u32,
        compute_units: node.compute_units / units_per_group(node),
        clock_mhz: node.clock_mhz.max(1),
        max_group_size: MAX_GROUP_SIZE as usize,
        preferred_group_multiple: if let Target::Gpu(GpuTarget { wave_size: 32, .. }) = target { 32 } else { 64 },
        vector_bytes: 0,
        memory_bytes,
        max_allocation_bytes: max_allocation_bytes.min(memory_bytes),
        cache_bytes,
        // Older kernels leave the line size out.
        cache_line_bytes: cache_line_bytes.max(64),
        local_memory_bytes: node.local_memory_bytes,
        shares_host_memory: node.integrated,
        has_host_atomics: node.host_atomics && !node.quirks.has(Quirk::CachesSystemMemory),
        timer_resolution_ns: clock::RESOLUTION_NS,
        max_sub_devices: 0,
        target,
    }
}

/// On RDNA a work-group runs on a pair of compute units, a WGP. AMD's driver counts that as one OpenCL compute unit
/// (clr's `Device::populateOCLDeviceConstants`), and programs that know the card double the figure.
fn units_per_group(node: &Node) -> u32 {
    if node.chip.family() == Family::Gfx9 { 1 } else { node.compute_units.min(2) }
}

fn card(node: &Node) -> Card {
    Card {
        pci_address: node.pci_address,
        device_id: node.device_id,
        generation: [node.chip.version / 10000, node.chip.version / 100 % 100],
        simds_per_unit: node.simds_per_unit * units_per_group(node),
        simd_lanes: if node.chip.family() == Family::Gfx9 { 16 } else { 32 },
        memory_bus_bits: node.memory_bus_bits,
        // Firmware can set most of the memory aside for an APU, and buffers then belong there.
        keeps_buffers_on_host: node.integrated && node.vram_bytes <= node.system_bytes / 2,
        queues: settings::get().gpu_queues as u32,
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::OutOfResources(error.to_string())
    }
}

/// An error as the text of a fault or a report.
fn sentence(error: Error) -> String {
    match error {
        Error::OutOfResources(text) | Error::Unavailable(text) => text,
        _ => "there is not enough memory".into(),
    }
}
