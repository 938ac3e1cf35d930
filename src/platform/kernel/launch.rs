//! Launching a kernel with its arguments as they are now.

use std::borrow::Cow;
use std::sync::Arc;

use amdocl_abi::kernel::ArgumentKind;
use opencl_sys::*;
use smallvec::SmallVec;

use super::overlap::Extents;
use super::pointers::{access_through, use_through};
use super::{Ancestry, Binding, Build, Kernel, NdRange, place_local, reach, slot};
use crate::platform::queue::{Action, Use};
use crate::platform::{Buffer, Enqueued, Loaded, Queue, Request, Result, Work};

/// On the stack for all but the largest signatures.
#[derive(Default)]
struct Snapshot {
    block: SmallVec<[u8; 512]>,
    uses: SmallVec<[Use; 32]>,
    local_bytes: u64,
    extents: Extents,
}

impl Kernel {
    pub fn launch(
        &self,
        command: cl_command_type,
        queue: &Arc<Queue>,
        range: NdRange,
        request: &Request<'_>,
    ) -> Enqueued {
        self.with_work(command, queue, range, |work| queue.enqueue(work, request))
    }

    /// Checks a launch, and hands it to `take` to be enqueued or recorded.
    pub fn with_work<T>(
        &self,
        command: cl_command_type,
        queue: &Arc<Queue>,
        range: NdRange,
        take: impl FnOnce(&Work<'_>) -> Result<T>,
    ) -> Result<T> {
        let index = self.build_for(queue)?;
        let mut kernel = self.loaded(index)?;
        let mut snapshot = Snapshot::default();
        self.snapshot(index, kernel, queue, &mut snapshot)?;
        if kernel.is_draft && (snapshot.extents.has_large || range.has_large_ids()) {
            let Build { instance, index: place } = &self.builds[index];
            (kernel, snapshot) = (instance.load_general(*place, kernel, self.program())?, Snapshot::default());
            self.snapshot(index, kernel, queue, &mut snapshot)?;
        }
        let Some(grid) = range.to_grid(kernel)? else {
            return take(&Work::nothing(command));
        };
        let (needed, available) = (snapshot.local_bytes, queue.device.info().local_memory_bytes);
        ensure!(
            needed <= available,
            CL_OUT_OF_RESOURCES,
            "`{}` and its arguments need {needed} bytes of local memory, and the device has {available}",
            kernel.signature.name
        );
        let arguments = Cow::Borrowed(&*snapshot.block);
        let action = Action::Launch {
            kernel: Cow::Borrowed(kernel),
            arguments,
            grid,
            buffers: snapshot.extents.facts(),
            local_bytes: needed as usize,
            ancestry: Ancestry::default(),
        };
        take(&Work::new(command, action, &snapshot.uses))
    }

    /// The group size that a launch of `range` gets if it names none.
    pub fn suggest_group_size(&self, queue: &Queue, range: NdRange) -> Result<[usize; 3]> {
        let index = self.build_for(queue)?;
        let kernel = self.loaded(index)?;
        self.snapshot(index, kernel, queue, &mut Snapshot::default())?;
        let grid = range.to_grid(kernel)?;
        Ok(grid.ok_or_else(|| error!(CL_INVALID_GLOBAL_WORK_SIZE, "`global_work_size` is NULL or has a 0"))?.group_size)
    }

    pub(in crate::platform) fn lacks_arguments(&self) -> bool {
        self.arguments.lock().bindings.iter().any(|binding| matches!(binding, Binding::Unset))
    }

    /// The memory objects among its arguments that still exist.
    pub(in crate::platform) fn buffers(&self) -> Vec<Arc<Buffer>> {
        let buffer = |binding: &Binding| if let Binding::Buffer(buffer) = binding { buffer.upgrade() } else { None };
        self.arguments.lock().bindings.iter().filter_map(buffer).collect()
    }

    /// All the checks of a launch that need no arguments.
    pub(in crate::platform) fn check_range(&self, queue: &Queue, range: NdRange) -> Result<()> {
        range.to_grid(self.loaded(self.build_for(queue)?)?).map(drop)
    }

    fn build_for(&self, queue: &Queue) -> Result<usize> {
        queue.context.check_owns("kernel", self)?;
        self.build_index(&queue.device)
            .ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "`kernel` is not built for the queue's device"))
    }

    fn snapshot(&self, build: usize, kernel: &Loaded, queue: &Queue, snapshot: &mut Snapshot) -> Result<()> {
        let arguments = self.arguments.lock();
        snapshot.block.extend_from_slice(&arguments.blocks[build]);
        snapshot.local_bytes = kernel.local_bytes;
        for (index, (argument, binding)) in kernel.signature.arguments.iter().zip(&arguments.bindings).enumerate() {
            let refuse = |why| {
                error!(
                    CL_INVALID_KERNEL_ARGS,
                    "argument {index} (`{}`) of `{}` {why}", argument.name, kernel.signature.name
                )
            };
            let address = match binding {
                Binding::Unset => return Err(refuse("is not set")),
                Binding::Value | Binding::Null => continue,
                Binding::Local(bytes) => {
                    let place = place_local(snapshot.local_bytes, *bytes);
                    snapshot.local_bytes = place.end;
                    place.start
                }
                &Binding::Pointer { address, is_checked } => {
                    let used = use_through(queue, address, Some(argument))?;
                    let is_the_systems = || queue.device.is_cpu() && queue.context.pointers.find(address).is_none();
                    ensure!(
                        used.is_some() || !is_checked || is_the_systems(),
                        CL_INVALID_OPERATION,
                        "argument {index} (`{}`) of `{}` is {address:#x}, which is not memory that the device shares",
                        argument.name,
                        kernel.signature.name
                    );
                    match &used {
                        Some(Use { buffer, .. }) => {
                            snapshot.extents.add(index, buffer.address(queue.domain)?, buffer.size())
                        }
                        None => snapshot.extents.add_unknown(index),
                    }
                    snapshot.uses.extend(used);
                    address
                }
                Binding::Buffer(buffer) => {
                    let buffer = buffer.upgrade().ok_or_else(|| refuse("is a buffer that has been released"))?;
                    let access = access_through(argument, &buffer);
                    let address = buffer.argument(queue.domain)?;
                    if matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant) {
                        snapshot.extents.add(index, address, buffer.size());
                    }
                    snapshot.uses.push(Use::whole(buffer, queue.domain, access));
                    address
                }
            };
            slot(&mut snapshot.block, argument).copy_from_slice(&address.to_le_bytes()[..argument.size as usize]);
        }
        if queue.device.info().target.checks_bounds() {
            for binding in &arguments.bindings {
                snapshot.block.extend(reach::encode(reach::of(binding, queue)?));
            }
        }
        for &address in arguments.indirect.iter().flatten() {
            snapshot.uses.extend(use_through(queue, address, None)?);
        }
        Ok(())
    }
}
