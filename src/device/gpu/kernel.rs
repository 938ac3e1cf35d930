//! A kernel's code in GPU memory.

use std::sync::Arc;

use amdocl_abi::gpu::MAX_GROUP_SIZE;
use amdocl_abi::kernel::KernelCode;
use amdocl_abi::protocol::{Job, Product, Source};

use super::code_object::{CodeObject, Descriptor};
use super::heap::{Block, Region};
use super::kfd::{Fences, Listing, Node, Packet, Scope, ScratchRules};
use super::open::Gpu;
use super::rect::linear;
use super::stream::GpuStream;
use crate::device::{Allocation, Error, Executable, Result};
use crate::toolchain;

/// The stack given to a kernel whose need the compiler could not work out.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;

/// Enough waves to share a barrier and local memory well, and few enough that several groups fit a compute unit.
const USUAL_GROUP_SIZE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Vram,
    System,
}

pub struct Kernel {
    pub name: Arc<str>,
    pub descriptor: Descriptor,
    /// For each work-item, stack included.
    pub private_bytes: u32,
    /// Declared before the block, whose address it must not outlast.
    _listing: Listing,
    block: Block,
    max_group_size: usize,
    compute_units: usize,
}

impl Kernel {
    pub fn load(gpu: &'static Gpu, code: &KernelCode, home: Home) -> Result<Kernel> {
        let object = CodeObject::parse(&code.image, &code.name)
            .ok_or_else(|| Error::OutOfResources(format!("the code of kernel {} cannot be loaded", code.name)))?;
        let descriptor = object.descriptor;
        let take = |region| gpu.take(region, object.bytes(), object.alignment);
        let block = match home {
            Home::System => take(Region::Coherent),
            Home::Vram => take(Region::Vram).or_else(|_| take(Region::Spill)),
        }?;
        let image = object.into_image_at(block.address());
        upload(gpu, &image, &block)?;

        let node = gpu.node();
        let stack_bytes = if descriptor.dynamic_stack { DYNAMIC_STACK_BYTES } else { 0 };
        let private_bytes = descriptor.private_bytes.saturating_add(stack_bytes);
        let fits = u64::from(descriptor.local_bytes) <= node.local_memory_bytes
            && ScratchRules::of(node).wave_bytes(private_bytes.into(), descriptor.wave_size.into()).is_some();
        Ok(Kernel {
            name: code.name.as_str().into(),
            descriptor,
            private_bytes,
            _listing: Listing::new(&code.image, block.address(), image.len() as u64),
            block,
            max_group_size: if fits { code.max_group_size.min(MAX_GROUP_SIZE) as usize } else { 0 },
            compute_units: node.compute_units as usize,
        })
    }

    pub fn descriptor_address(&self) -> u64 {
        self.block.address() + self.descriptor.offset
    }

    pub fn entry(&self) -> u64 {
        self.block.address().wrapping_add(self.descriptor.entry_offset)
    }
}

/// Ends by dropping the instruction caches, which may hold whatever code had this address before.
///
/// The CPU never writes VRAM, even on a large BAR. Its writes would have to be drained from the HDP, and that is
/// unreliable on some chips (clr's `Settings::setKernelArgImpl`) and platforms (Linux's `hdp_v4_0_flush_hdp`).
fn upload(gpu: &'static Gpu, image: &[u8], block: &Block) -> Result<()> {
    let bytes = image.len() as u64;
    let staged = block.host_pointer().is_none().then(|| gpu.take(Region::Coherent, bytes, 1)).transpose()?;
    // SAFETY: both blocks are new.
    unsafe { staged.as_ref().unwrap_or(block).write(0, image) };
    GpuStream::run(gpu, |batch| {
        if let Some(staged) = &staged {
            batch.release = Scope::System;
            let (from, to) = (linear(staged.address(), true), linear(block.address(), false));
            // SAFETY: `run` waits for the copy.
            unsafe { batch.copy(from, to, [image.len(), 1, 1]) }?;
        }
        batch.packet(Fences { acquire: Scope::System, release: Scope::Agent }, None, |_| Packet::ForgetCode).map(drop)
    })
}

/// Compiles kernels of the driver's own, the same way as anyone's, and so through the same cache.
pub fn build<const N: usize>(node: &Node, source: &str, names: [&str; N]) -> Result<[KernelCode; N]> {
    let target = super::target(node);
    let failure = |log: String| Error::Unavailable(format!("the driver's own GPU kernels cannot be built: {log}"));
    let source = Source {
        text: source.as_bytes().to_vec().into(),
        headers: Vec::new(),
        options: Default::default(),
        dialect: amdocl_abi::language::dialect(),
    };
    let reply = toolchain::run(&target, Job::Build(source));
    let Some(Product::Program(program)) = reply.product else { return Err(failure(reply.log)) };
    let generate = |name: &str| {
        let reply = toolchain::run(&target, Job::Generate { program: program.ir.clone(), kernel: name.into() });
        let Some(Product::Kernel(code)) = reply.product else { return Err(failure(reply.log)) };
        Ok(code)
    };
    let codes = names.into_iter().map(generate).collect::<Result<Vec<_>>>()?;
    Ok(codes.try_into().expect("one for each name"))
}

impl Executable for Kernel {
    fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    fn suggest_group_size(&self, global_size: [usize; 3], must_divide: bool) -> [usize; 3] {
        // A small launch is spread over the compute units, down to a wave on each.
        let wave = self.descriptor.wave_size as usize;
        let share = (global_size.iter().product::<usize>() / self.compute_units).clamp(wave, USUAL_GROUP_SIZE);
        fill_group(global_size, (1 << share.ilog2()).min(self.max_group_size.max(1)), must_divide)
    }
}

/// The largest group of at most `room` work-items, widest along x, where neighbours' accesses coalesce.
fn fill_group(global_size: [usize; 3], mut room: usize, must_divide: bool) -> [usize; 3] {
    global_size.map(|extent| {
        let size = (1..=room.min(extent)).rev().find(|&size| !must_divide || extent.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

#[cfg(test)]
mod tests {
    use super::fill_group;

    #[test]
    fn groups_fill_x_first_and_divide_when_they_must() {
        assert_eq!(fill_group([1024, 1024, 1], 256, true), [256, 1, 1]);
        assert_eq!(fill_group([8, 6, 100], 256, true), [8, 6, 5]);
        assert_eq!(fill_group([1009, 64, 1], 256, true), [1, 64, 1]);
        assert_eq!(fill_group([1009, 64, 1], 256, false), [256, 1, 1]);
    }
}
