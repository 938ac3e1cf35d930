//! A command whose arguments have been checked, in the form that a queue submits: what to do, and which memory it reads
//! and writes.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use amdocl_abi::variant::Buffers;
use opencl_sys::cl_command_type;

use crate::device::{Command, Grid, Launch, Place, Point, Replay, Times};
use crate::platform::Buffer;
use crate::platform::domain::DomainId;
use crate::platform::kernel::{Ancestry, CallBlock};
use crate::platform::memory::Access;
use crate::platform::program::Loaded;

/// Borrows from the enqueue call, and is copied only if the command has to be held.
pub struct Work<'a> {
    pub(in crate::platform) command: cl_command_type,
    pub(in crate::platform) action: Action<'a>,
    pub(in crate::platform) uses: Cow<'a, [Use]>,
}

pub enum Action<'a> {
    /// Markers, barriers, maps and migrations: coherence does all there is to do.
    Nothing,
    Copy {
        from: Place,
        to: Place,
        extent: [usize; 3],
    },
    Fill {
        address: u64,
        bytes: usize,
        pattern: Cow<'a, [u8]>,
    },
    FillRect {
        to: Place,
        extent: [usize; 3],
        pattern: [u8; 16],
    },
    Launch {
        kernel: Cow<'a, Arc<Loaded>>,
        arguments: Cow<'a, [u8]>,
        grid: Grid,
        buffers: Buffers,
        local_bytes: usize,
        ancestry: Ancestry,
    },
    Replay {
        replay: Arc<Replay>,
        /// The commands that were prepared for it, with all that they name.
        recorded: Resource,
    },
    Call {
        function: unsafe extern "C" fn(*mut c_void),
        block: Arc<CallBlock>,
    },
}

#[derive(Clone)]
pub struct Use {
    pub buffer: Arc<Buffer>,
    /// The bytes that are used, counted from the start of the buffer's storage. There is at least one.
    pub range: Range<usize>,
    pub domain: DomainId,
    pub access: Access,
}

/// Something that must outlive a submitted command.
pub type Resource = Arc<dyn Send + Sync>;

impl Use {
    /// `range` counts from the buffer's start.
    pub fn new(buffer: Arc<Buffer>, range: &Range<usize>, domain: DomainId, access: Access) -> Use {
        let start = buffer.range.start;
        Use { buffer, range: start + range.start..start + range.end, domain, access }
    }

    /// Whether it is a use of the storage that `buffer` is a view of.
    pub fn is_of(&self, buffer: &Buffer) -> bool {
        Arc::ptr_eq(&self.buffer.storage, &buffer.storage)
    }

    pub fn whole(buffer: Arc<Buffer>, domain: DomainId, access: Access) -> Use {
        Use { range: buffer.range.clone(), buffer, domain, access }
    }
}

impl<'a> Work<'a> {
    pub fn nothing(command: cl_command_type) -> Work<'a> {
        Work::new(command, Action::Nothing, &[])
    }

    pub(in crate::platform) fn new(command: cl_command_type, action: Action<'a>, uses: &'a [Use]) -> Work<'a> {
        Work { command, action, uses: uses.into() }
    }

    pub(in crate::platform) fn to_owned(&self) -> Work<'static> {
        let action = match self.action {
            Action::Nothing => Action::Nothing,
            Action::Copy { from, to, extent } => Action::Copy { from, to, extent },
            Action::Fill { address, bytes, ref pattern } => {
                Action::Fill { address, bytes, pattern: pattern.to_vec().into() }
            }
            Action::FillRect { to, extent, pattern } => Action::FillRect { to, extent, pattern },
            Action::Launch { ref kernel, ref arguments, grid, buffers, local_bytes, ref ancestry } => Action::Launch {
                kernel: Cow::Owned(Arc::clone(kernel)),
                arguments: arguments.to_vec().into(),
                grid,
                buffers,
                local_bytes,
                ancestry: ancestry.clone(),
            },
            Action::Replay { ref replay, ref recorded } => {
                Action::Replay { replay: replay.clone(), recorded: recorded.clone() }
            }
            Action::Call { function, ref block } => Action::Call { function, block: block.clone() },
        };
        Work { command: self.command, action, uses: self.uses.to_vec().into() }
    }

    pub(in crate::platform) fn kernel_name(&self) -> Option<&str> {
        let Action::Launch { kernel, .. } = &self.action else { return None };
        Some(&kernel.signature.name)
    }

    /// Of a launch, if there is a trace.
    pub(in crate::platform) fn program_id(&self) -> Option<Arc<str>> {
        let Action::Launch { kernel, .. } = &self.action else { return None };
        kernel.program_id.clone()
    }

    pub(in crate::platform) fn prints(&self) -> bool {
        matches!(&self.action, Action::Launch { kernel, .. } if kernel.signature.prints)
    }

    pub(in crate::platform) fn enqueues(&self) -> bool {
        matches!(&self.action, Action::Launch { kernel, .. } if kernel.signature.enqueues)
    }

    /// Where a child kernel's times are wanted, if they are.
    pub(super) fn times(&self) -> Option<Arc<Times>> {
        if let Action::Launch { ancestry, .. } = &self.action { ancestry.times.clone() } else { None }
    }

    pub(in crate::platform) fn to_command(&self) -> Option<Command<'_>> {
        Some(match self.action {
            Action::Nothing => return None,
            Action::Copy { from, to, extent } => Command::Copy { from, to, extent },
            Action::Fill { address, bytes, ref pattern } => Command::Fill { address, bytes, pattern },
            Action::FillRect { to, extent, pattern } => Command::FillRect { to, extent, pattern },
            Action::Launch { ref kernel, ref arguments, grid, buffers, local_bytes, ref ancestry } => {
                Command::Launch(Launch {
                    buffers,
                    kernel: &kernel.executable,
                    arguments,
                    grid,
                    local_bytes,
                    variables: kernel.variables_address(),
                    prints: kernel.signature.prints,
                    nursery: ancestry.nursery,
                })
            }
            Action::Replay { ref replay, .. } => Command::Replay(replay),
            Action::Call { function, ref block } => Command::Call { function, argument: block.pointer() },
        })
    }

    /// Tells the ledgers what the command writes. `end` is its point.
    pub(super) fn note_submitted(&self, end: &Point) {
        for Use { buffer, range, domain, access } in self.uses.iter().filter(|used| used.access != Access::Read) {
            let writes = *access != Access::LikelyRead && !matches!(self.action, Action::Nothing);
            buffer.storage.note_submitted_write(*domain, range, writes.then_some(end));
        }
    }

    pub(super) fn each_resource(&self, mut keep: impl FnMut(Resource)) {
        self.uses.iter().for_each(|used| keep(used.buffer.clone()));
        match &self.action {
            Action::Launch { kernel, .. } => keep(Arc::<Loaded>::clone(kernel)),
            Action::Replay { recorded, .. } => keep(recorded.clone()),
            Action::Call { block, .. } => keep(block.clone()),
            Action::Nothing | Action::Copy { .. } | Action::Fill { .. } | Action::FillRect { .. } => {}
        }
    }
}
