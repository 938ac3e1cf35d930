//! The host's side of the memory that [`amdocl_abi::enqueue`] describes.

use std::sync::Arc;

use amdocl_abi::enqueue::{self as abi, Block, Header, Record};
use opencl_sys::CL_OUT_OF_RESOURCES;

use crate::device::{Allocation, MemoryRequest, Placement};
use crate::platform::{Device, Error, Loaded, Result};
use crate::process::PerProcess;
use crate::sync::Mutex;

const MAX_SPARES: usize = 4;

/// The nurseries of finished families, kept because a GPU takes long to pin one. All contexts share them.
static SPARES: PerProcess<Mutex<Vec<Nursery>>> = PerProcess::new(Mutex::default);

const WORD: usize = size_of::<u64>();

pub struct Nursery {
    memory: Box<dyn Allocation>,
    memory_domain: u32,
    /// The bytes behind the fixed part.
    capacity: usize,
}

pub struct View<'a> {
    /// As the device sees it.
    pub address: u64,
    pub shared: &'a mut abi::Nursery,
    rest: &'a mut [u8],
}

/// A record, with what follows it.
pub struct Entry<'a> {
    pub record: Record,
    waits: &'a [u8],
    arguments: &'a [u8],
}

pub fn damaged() -> Error {
    error!(CL_OUT_OF_RESOURCES, "a kernel wrote over its device queue, or used an event or queue that was not valid")
}

impl Nursery {
    pub fn take(device: &Device, capacity: usize) -> Result<Nursery> {
        let memory_domain = device.info().memory_domain;
        let serves = |spare: &mut Nursery| spare.memory_domain == memory_domain && spare.capacity >= capacity;
        if let Some(spare) = SPARES.get().lock().extract_if(.., serves).next() {
            return Ok(spare);
        }
        let bytes = size_of::<abi::Nursery>() + capacity;
        let request = MemoryRequest { bytes, alignment: abi::ALIGNMENT, placement: Placement::Shared };
        Ok(Nursery { memory: device.backend.allocate(&request)?, memory_domain, capacity })
    }

    pub fn keep_as_spare(self) {
        let mut spares = SPARES.get().lock();
        spares.insert(0, self);
        spares.truncate(MAX_SPARES);
    }

    /// # Safety
    /// No kernel that has the nursery runs while the view lasts.
    pub unsafe fn view(&mut self) -> View<'_> {
        let start = self.memory.host_pointer().expect("shared memory is visible to the host").cast::<abi::Nursery>();
        // SAFETY: the allocation is aligned and holds both parts, and any bits are valid in either.
        let (shared, rest) = unsafe {
            (&mut *start.as_ptr(), std::slice::from_raw_parts_mut(start.add(1).cast().as_ptr(), self.capacity))
        };
        View { address: self.memory.address(), shared, rest }
    }
}

impl View<'_> {
    /// Empties the nursery for a family with these blocks.
    pub fn prepare(&mut self, header: Header, blocks: &[(u32, Arc<Loaded>)]) {
        self.shared.header = header;
        self.shared.queued.fill(0);
        for (number, kernel) in blocks {
            let block = Block {
                max_group_size: kernel.max_group_size as u32,
                width: kernel.width.min(kernel.max_group_size).max(1) as u32,
                sub_group_size: kernel.sub_group_size() as u32,
                literal_bytes: kernel.signature.arguments.first().map_or(0, |literal| literal.size),
                local_bytes: kernel.local_bytes,
            };
            let place = &mut self.rest[*number as usize * size_of::<Block>()..][..size_of::<Block>()];
            // SAFETY: the place has the block's size.
            unsafe { place.as_mut_ptr().cast::<Block>().write_unaligned(block) };
        }
    }

    /// The records of the last round, which begin `start` bytes behind the fixed part.
    pub fn entries(&self, start: u64) -> impl Iterator<Item = Result<Entry<'_>>> {
        let Header { used, capacity, .. } = self.shared.header;
        let mut rest = self.rest.get(start as usize..used.min(capacity) as usize).unwrap_or_default();
        std::iter::from_fn(move || {
            let bytes = rest.first_chunk().map(|&bytes| u32::from_le_bytes(bytes)).filter(|&bytes| bytes != 0)?;
            let entry;
            (entry, rest) = rest.split_at_checked(bytes as usize).unwrap_or_default();
            Some(Entry::parse(entry).ok_or_else(damaged))
        })
    }
}

impl<'a> Entry<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Entry<'a>> {
        let (head, rest) = bytes.split_at_checked(size_of::<Record>())?;
        // SAFETY: `head` has a record's size, and any bits are valid in one.
        let record = unsafe { head.as_ptr().cast::<Record>().read_unaligned() };
        let (waits, arguments) = rest.split_at_checked(record.wait_count as usize * WORD)?;
        Some(Entry { record, waits, arguments })
    }

    pub fn waits(&self) -> impl Iterator<Item = u64> {
        words(self.waits)
    }

    /// The sizes of the `local` arguments, and the literal.
    pub fn arguments(&self, locals: usize, literal_bytes: usize) -> Result<(impl Iterator<Item = u64>, &'a [u8])> {
        let (sizes, rest) = self.arguments.split_at_checked(locals * WORD).ok_or_else(damaged)?;
        Ok((words(sizes), rest.get(..literal_bytes).ok_or_else(damaged)?))
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}
