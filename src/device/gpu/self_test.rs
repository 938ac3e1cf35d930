//! Tests that the driver runs on a real card, each needing little that the ones before it have not shown to work.

use std::sync::Arc;

use super::blit::Blit;
use super::copier::Copier;
use super::heap::{Block, Region};
use super::kernel::{self, Home, Kernel};
use super::kfd::Scope;
use super::launch::Launcher;
use super::open::Gpu;
use super::rect::linear;
use super::stream::GpuStream;
use super::transfer::CARRIED_BYTES;
use crate::device::{Allocation, Error, Executable, Grid, Launch, Level, MemoryRequest, Placement, Result};
use crate::process::now_ns;

pub type Stage = (&'static str, fn(&'static Gpu) -> Result<()>);

pub const STAGES: [Stage; 10] = [
    ("allocate memory", allocate),
    ("run an empty packet", empty_packet),
    ("load the trap handler and blit kernels", Gpu::equip),
    ("fill, write and read VRAM with kernels", quick),
    ("read timestamps", timestamps),
    ("share system memory with kernels", shared),
    ("copy with SDMA", sdma),
    ("copy from pinned memory", pinned),
    ("run a kernel with local and private memory", |gpu| run_kernel(gpu, "amdocl_memories")),
    ("resume after a debug trap", |gpu| run_kernel(gpu, "amdocl_debug_trap")),
];

const BYTES: usize = 1000;

/// Precedes a GPU's first use. A GPU that gives wrong results is given up rather than trusted with a program's work.
///
/// Each round moves other bytes through the same memory, so a cache that keeps what it should not fails the test. The
/// second round reuses the staging buffers, and the fourth an earlier place in the ring of arguments.
pub fn quick(gpu: &'static Gpu) -> Result<()> {
    const STAGED: usize = CARRIED_BYTES + 1;
    let buffer = device_memory(gpu, STAGED + BYTES)?;
    for round in 0..4 {
        if round >= 2 {
            gpu.constants.skip_to_next_chunk();
        }
        let sent = Vec::from_iter(sample(STAGED).iter().map(|byte| byte ^ round));
        let (filler, mut received) = (0xc0 + round, vec![0; STAGED + BYTES]);
        GpuStream::run(gpu, |batch| {
            let device = linear(buffer.address(), false);
            batch.fill(device.address + STAGED as u64, BYTES as u64, &[filler])?;
            // SAFETY: `run` waits for the copies.
            unsafe {
                batch.copy(linear(sent.as_ptr() as u64, true), device, [sent.len(), 1, 1])?;
                batch.copy(device, linear(received.as_mut_ptr() as u64, true), [received.len(), 1, 1])
            }
        })?;
        if received != [sent, vec![filler; BYTES]].concat() {
            gpu.lose(format!("{} gave wrong results in its self-test; see `amdocl doctor`", gpu.node().chip.name()));
        }
    }
    gpu.check()
}

fn allocate(gpu: &'static Gpu) -> Result<()> {
    let request = |placement| MemoryRequest { bytes: 1 << 20, alignment: 256, placement };
    [Placement::Coherent, Placement::Shared, Placement::Device]
        .into_iter()
        .try_for_each(|placement| gpu.allocate(&request(placement)).map(drop))
}

fn empty_packet(gpu: &'static Gpu) -> Result<()> {
    gpu.monitor.start(gpu)?;
    GpuStream::run(gpu, |batch| batch.barrier(Scope::System, Scope::System).map(drop))
}

fn timestamps(gpu: &'static Gpu) -> Result<()> {
    const TOLERANCE_NS: u64 = 1_000_000;
    let (buffer, before, mut step) = (device_memory(gpu, BYTES)?, now_ns(), None);
    GpuStream::run(gpu, |batch| {
        batch.notice.timestamps = true;
        batch.fill(buffer.address(), BYTES as u64, &[0]).map(|last| step = Some(last))
    })?;
    let (times, after) = (step.and_then(|step| step.times(gpu)), now_ns());
    let plausible = times.is_some_and(|[start, end]| {
        [before, start + TOLERANCE_NS, end + TOLERANCE_NS, after + 2 * TOLERANCE_NS].is_sorted()
    });
    expect(plausible, || format!("a kernel that ran between {before} and {after} ns was stamped {times:?}"))
}

/// The second round finds the first one's lines in the GPU's cache.
fn shared(gpu: &'static Gpu) -> Result<()> {
    for placement in [Placement::Coherent, Placement::Shared] {
        let block = gpu.allocate(&MemoryRequest { bytes: 2 * BYTES, alignment: 256, placement })?;
        let (from, to) = (linear(block.address(), true), linear(block.address() + BYTES as u64, true));
        for sent in [sample(BYTES), vec![0; BYTES]] {
            // SAFETY: `run` waits for the copy, and the block is otherwise idle.
            let found = unsafe {
                block.write(0, &sent);
                GpuStream::run(gpu, |batch| batch.copy(from, to, [BYTES, 1, 1]))?;
                std::slice::from_raw_parts(to.address as *const u8, BYTES)
            };
            expect(found == sent, || format!("{placement:?} memory holds stale data"))?;
        }
    }
    Ok(())
}

fn sdma(gpu: &'static Gpu) -> Result<()> {
    let (sent, device) = (sample(BYTES), device_memory(gpu, BYTES)?);
    let host = gpu.take(Region::Coherent, BYTES as u64, 1)?;
    let copy = |copier: &'static Copier, from: &Block, to: &Block| {
        copier.open(gpu)?;
        GpuStream::run(gpu, |batch| {
            let flushed = batch.barrier(Scope::Agent, Scope::System)?;
            let copied = batch.sdma(copier, from.address(), to.address(), BYTES as u64, &[flushed])?;
            batch.wait_for(copied);
            batch.barrier(Scope::System, Scope::Agent).map(drop)
        })
    };
    let Some(upload) = &gpu.copiers.upload else { return Ok(()) };
    GpuStream::run(gpu, |batch| batch.fill(device.address(), BYTES as u64, &[0]).map(drop))?;
    // SAFETY: the block is idle between copies.
    unsafe { host.write(0, &sent) };
    copy(upload, &host, &device)?;
    expect_content(gpu, &device, &sent)?;
    let Some(download) = &gpu.copiers.download else { return Ok(()) };
    // SAFETY: as above.
    unsafe { host.write(0, &[0; BYTES]) };
    copy(download, &device, &host)?;
    expect_content(gpu, &host, &sent)
}

fn pinned(gpu: &'static Gpu) -> Result<()> {
    let (sent, device) = (sample(BYTES), device_memory(gpu, BYTES)?);
    // SAFETY: `sent` is dropped after the pin.
    let (_pages, address) = unsafe { gpu.adapter.pin(sent.as_ptr() as u64, BYTES as u64, false) }?;
    let (from, to) = (linear(address, false), linear(device.address(), false));
    GpuStream::run(gpu, |batch| batch.blit(from, to, [BYTES, 1, 1]).map(drop))?;
    expect_content(gpu, &device, &sent)
}

/// Both kernels write the work-items' numbers, reversed within each group.
fn run_kernel(gpu: &'static Gpu, name: &str) -> Result<()> {
    const ITEMS: usize = 256;
    let [code] = kernel::build(gpu.node(), include_str!("self_test.cl"), [name])?;
    let kernel: Arc<dyn Executable> = Arc::new(Kernel::load(gpu, &code, Home::Vram)?);
    let out = device_memory(gpu, 4 * ITEMS)?;
    let arguments = [out.address().to_le_bytes(), [0; 8]];
    let grid = Grid { dimensions: 1, offset: [0; 3], size: [ITEMS, 1, 1], group_size: [64, 1, 1] };
    let arguments = arguments.as_flattened();
    let launch = Launch {
        kernel: &kernel,
        arguments,
        grid,
        buffers: Default::default(),
        local_bytes: 0,
        variables: 0,
        prints: false,
        nursery: 0,
    };
    GpuStream::run_on(gpu, gpu.rings.choose(Level::Medium), |batch| {
        batch.fill(out.address(), 4 * ITEMS as u64, &[0])?;
        batch.launch(&launch).map(drop)
    })?;
    expect_content(gpu, &out, &Vec::from_iter((0..ITEMS as u32).flat_map(|item| (item ^ 63).to_le_bytes())))
}

fn device_memory(gpu: &'static Gpu, bytes: usize) -> Result<Block> {
    gpu.allocate(&MemoryRequest { bytes, alignment: 256, placement: Placement::Device })
}

fn sample(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|index| (index % 251) as u8 + 1).collect()
}

fn expect_content(gpu: &'static Gpu, block: &Block, wanted: &[u8]) -> Result<()> {
    let mut found = vec![0; wanted.len()];
    let (from, to) = (linear(block.address(), false), linear(found.as_mut_ptr() as u64, true));
    // SAFETY: `run` waits for the copy.
    GpuStream::run(gpu, |batch| unsafe { batch.copy(from, to, [wanted.len(), 1, 1]) })?;
    let wrong = found.iter().zip(wanted).enumerate().find(|(_, (found, wanted))| found != wanted);
    wrong.map_or(Ok(()), |(at, (found, wanted))| expect(false, || format!("byte {at} is {found} instead of {wanted}")))
}

fn expect(holds: bool, complaint: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Unavailable(complaint())) }
}
