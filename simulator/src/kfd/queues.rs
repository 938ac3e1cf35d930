//! Creating and destroying queues.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::{EINVAL, ENOMEM, Errno, Process, Result, abi, require};
use crate::chip::{PAGE, host_page};
use crate::gpu::{DOORBELLS_PER_PROCESS, Gpu, QueueKind, QueueSetup};
use crate::memory::{Allocation, Flags};
use crate::options::{self, Failure, Kernel};
use crate::report::{self, stop};
use crate::report_file;
use crate::{counters, topology};

const MIN_RING_BYTES: u32 = 1024;
const EOP_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Queues(BTreeMap<u32, Queue>);

struct Queue {
    gpu: usize,
    setup: QueueSetup,
    /// These cannot be unmapped while the queue lives.
    buffers: Vec<Arc<Allocation>>,
}

impl Queues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn refer_to(&self, gpu: usize, allocation: &Arc<Allocation>) -> bool {
        self.on(gpu).flat_map(|queue| &queue.buffers).any(|buffer| Arc::ptr_eq(buffer, allocation))
    }

    fn on(&self, gpu: usize) -> impl Iterator<Item = &Queue> {
        self.0.values().filter(move |queue| queue.gpu == gpu)
    }
}

/// What `kfd_queue_acquire_buffers` checks. The error is what the kernel would leave in its log.
fn acquire_buffers(
    gpu: &Gpu,
    kind: QueueKind,
    request: &abi::CreateQueue,
) -> std::result::Result<Vec<Arc<Allocation>>, String> {
    let whole = |what: &str, address: u64, size: u64| {
        let start = address / PAGE * PAGE;
        let mapping = gpu.space.find(address).filter(|m| m.address == start && (size < PAGE || m.size == size));
        mapping.ok_or_else(|| format!("the {what} at {address:#x} is not a whole mapping of {size:#x} bytes"))
    };
    let kernel = options::get().kernel;
    let sized =
        |what: &str, size: u64, wanted: u64, may_exceed: bool| match size == wanted || may_exceed && size > wanted {
            true => Ok(()),
            false => Err(format!("the {what} has {size:#x} bytes, and the kernel wants {wanted:#x}")),
        };
    if kernel == Kernel::Lax {
        return Ok(Vec::new());
    }
    let mut buffers = vec![
        whole("write pointer", request.write_pointer, host_page())?,
        whole("read pointer", request.read_pointer, host_page())?,
        whole("ring", request.ring, request.ring_size.into())?,
    ];
    let scheduled_by_mes = gpu.chip.major() >= 11;
    if scheduled_by_mes && (buffers[0].gpu != gpu.index || !buffers[0].flags.contains(Flags::GTT)) {
        return Err("the write pointer is not in GTT memory of this GPU".into());
    }
    if kind == QueueKind::Sdma {
        return Ok(buffers);
    }
    if request.eop != 0 {
        sized("EOP buffer", request.eop_size, EOP_BYTES, kernel == Kernel::AtLeast)?;
        let rounded = request.eop_size.div_ceil(host_page()).saturating_mul(host_page());
        buffers.push(whole("EOP buffer", request.eop, rounded)?);
    }
    let (area, size) = (options::get().save_area(gpu.chip), u64::from(request.save_area_size));
    sized("control stack", request.control_stack_size.into(), area.control_stack, false)?;
    sized("save area", size, area.size, kernel == Kernel::AtLeast)?;
    let total = ((size + area.debug) * u64::from(gpu.chip.xccs)).next_multiple_of(host_page());
    buffers.push(whole("save area", request.save_area, total)?);
    Ok(buffers)
}

fn check_scheduling(ring_size: u32, percentage: u32, priority: u32) -> Result {
    require((ring_size == 0 || ring_size.is_power_of_two()) && percentage & 0xff <= 100 && priority <= 15, EINVAL)
}

fn record(gpu: &Gpu, kind: QueueKind, request: &abi::CreateQueue) {
    let mapping = |address| {
        let mapping = gpu.space.find(address);
        mapping.map(|mapping| json!({ "size": mapping.size, "flags": format!("{:#x}", mapping.flags.bits()) }))
    };
    report_file::record(|| {
        json!({
            "record": "queue",
            "chip": gpu.chip.name,
            "queue": request.queue_id,
            "kind": if kind == QueueKind::Aql { "aql" } else { "sdma" },
            "percentage": request.percentage,
            "priority": request.priority,
            "ring": mapping(request.ring),
            "pointers": mapping(request.write_pointer),
            "eop": mapping(request.eop),
            "eop_size": request.eop_size,
            "save_area": mapping(request.save_area),
            "save_area_size": request.save_area_size,
            "control_stack_size": request.control_stack_size,
        })
    });
}

impl Process {
    pub(super) fn create_queue(&self, request: &mut abi::CreateQueue) -> Result {
        check_scheduling(request.ring_size, request.percentage, request.priority)?;
        request.ring_size = request.ring_size.max(MIN_RING_BYTES);
        let kind = match request.kind {
            0 => stop!("queues of raw PM4 packets are not simulated"),
            1 => QueueKind::Sdma,
            2 => QueueKind::Aql,
            4 if options::get().abi >= 17 && request.sdma_engine < topology::SDMA_ENGINES => QueueKind::Sdma,
            _ => return Err(EINVAL),
        };
        let mut state = self.state();
        let gpu = self.bound_gpu(&state, request.gpu_id)?;
        let buffers = acquire_buffers(gpu, kind, request).map_err(|reason| {
            report::note(format_args!("CREATE_QUEUE refused: {reason}"));
            EINVAL
        })?;
        let queues = &mut state.queues;
        // As `allocate_sdma_queue` does, unless the client names an engine: the engines take turns.
        let load = |engine: &u32| {
            queues
                .on(gpu.index)
                .filter(|queue| (queue.setup.kind, queue.setup.engine) == (QueueKind::Sdma, *engine))
                .count()
        };
        let idlest = (0..topology::SDMA_ENGINES).min_by_key(load).expect("there are engines");
        let engine = if request.kind == 4 { request.sdma_engine } else { idlest };
        let sdma_full = load(&engine) as u32 == topology::SDMA_QUEUES_PER_ENGINE;
        require(!(Failure::Queue.strikes() || kind == QueueKind::Sdma && sdma_full), ENOMEM)?;

        // Doorbells count down, so that a client cannot take a queue's id for its doorbell.
        let id = (0..DOORBELLS_PER_PROCESS).find(|id| !queues.0.contains_key(id)).ok_or(ENOMEM)?;
        let setup = QueueSetup {
            id,
            kind,
            engine,
            ring: request.ring,
            ring_size: request.ring_size.into(),
            read_pointer: request.read_pointer,
            write_pointer: request.write_pointer,
            doorbell: DOORBELLS_PER_PROCESS - 1 - id,
            save_area: request.save_area,
            save_area_size: request.save_area_size.into(),
        };
        request.queue_id = id;
        request.doorbell_offset = abi::mmap_offset(abi::MMAP_DOORBELLS, request.gpu_id) | u64::from(setup.doorbell * 8);
        record(gpu, kind, request);
        gpu.add_queue(setup, request.percentage & 0xff != 0)?;
        queues.0.insert(id, Queue { gpu: gpu.index, setup, buffers });
        counters::QUEUES.count();
        Ok(())
    }

    /// A queue with no ring or no share of the GPU is taken off the hardware.
    pub(super) fn update_queue(&self, request: &mut abi::UpdateQueue) -> Result {
        check_scheduling(request.ring_size, request.percentage, request.priority)?;
        let state = self.state();
        let queue = state.queues.0.get(&request.queue_id).ok_or(Errno(libc::EFAULT))?;
        if request.ring != 0 && (request.ring, request.ring_size.into()) != (queue.setup.ring, queue.setup.ring_size) {
            stop!("giving a queue another ring is not simulated");
        }
        self.gpus[queue.gpu].activate_queue(request.queue_id, request.ring != 0 && request.percentage & 0xff != 0);
        Ok(())
    }

    /// Which CUs a queue may use changes no result.
    pub(super) fn check_cu_mask(&self, mask: &abi::CuMask) -> Result {
        require(mask.bits > 0 && mask.bits.is_multiple_of(32), EINVAL)?;
        require(self.state().queues.0.contains_key(&mask.queue_id), Errno(libc::EFAULT))
    }

    pub(super) fn destroy_queue(&self, id: u32) -> Result {
        let mut state = self.state();
        let queue = state.queues.0.remove(&id).ok_or(EINVAL)?;
        self.gpus[queue.gpu].remove_queue(id);
        counters::QUEUES.subtract(1);
        Ok(())
    }
}
