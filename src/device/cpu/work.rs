//! Submissions, recorded as operations in storage that is reused, so that queueing one allocates nothing.

use std::collections::{TryReserveError, VecDeque};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::host::FloatMode;
use super::launch::Groups;
use super::pool::guest::LARGEST_FRAME_BYTES;
use super::pool::{Runner, Split, Task};
use super::printf;
use super::transfer::{Fill, Transfer};
use crate::device::{Command, Fault, Point, Prepared, Replay, Times};
use crate::process;

/// A batch that a long backlog grew past this many operations is freed once it is empty.
const KEPT_OPERATIONS: usize = 16 << 10;

pub struct Operation {
    pub action: Action,
    pub ends_submission: bool,
}

pub enum Action {
    Nothing,
    /// The stream gets no further until this is reached.
    Await(Point),
    NoteStart(Arc<Times>),
    NoteEnd(Arc<Times>),
    /// With the index of its argument block in the batch.
    Launch(Groups, usize),
    Copy(Transfer),
    Fill(Fill),
    /// With where to note its kernels' times, if it is profiled.
    Replay(Arc<Replay>, Option<Arc<Times>>),
    Call(unsafe extern "C" fn(*mut c_void), usize),
}

impl Action {
    /// A native kernel's stack is unknown, and it may call OpenCL.
    pub fn suits_guests(&self) -> bool {
        match self {
            Action::Launch(groups, _) => groups.stack_bytes <= LARGEST_FRAME_BYTES,
            Action::Call(..) => false,
            Action::Replay(replay, _) => replay.commands.iter().all(|command| prepared(command).1.suits_guests()),
            _ => true,
        }
    }
}

/// A prepared command is a batch of one operation.
fn prepared(command: &Prepared) -> (&Batch, &Action) {
    let batch: &Batch = command.plan.downcast_ref().expect("a backend is only given its own plans");
    (batch, &batch.operations[0].action)
}

/// What a command's plan depends on.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub compute_units: usize,
    pub cache_bytes: u64,
}

#[derive(Default)]
pub struct Batch {
    operations: VecDeque<Operation>,
    /// In words with the alignment that kernels assume.
    arguments: Vec<u128>,
}

impl Batch {
    /// Sees that recording these commands allocates nothing.
    pub fn make_room(&mut self, work: &[Command<'_>], after: &[Point]) -> Result<(), TryReserveError> {
        let words = |command: &Command<'_>| match command {
            Command::Launch(launch) => launch.arguments.len().div_ceil(size_of::<u128>()),
            _ => 0,
        };
        self.arguments.try_reserve(work.iter().map(words).sum())?;
        // Two more operations may note the times.
        self.operations.try_reserve(work.len() + after.len() + 2)
    }

    pub fn record(&mut self, work: &[Command<'_>], after: &[Point], times: Option<Arc<Times>>, hardware: Hardware) {
        let before = self.operations.len();
        for point in after.iter().filter(|point| point.timeline.reached() < point.value) {
            self.push(Action::Await(point.clone()));
        }
        if let Some(times) = &times {
            self.push(Action::NoteStart(times.clone()));
        }
        for command in work {
            let action = self.plan(command, hardware, times.as_ref());
            self.push(action);
        }
        if let Some(times) = times {
            self.push(Action::NoteEnd(times));
        }
        if self.operations.len() == before {
            self.push(Action::Nothing);
        }
        let last = self.operations.len() - 1;
        self.operations[last].ends_submission = true;
    }

    fn push(&mut self, action: Action) {
        self.operations.push_back(Operation { action, ends_submission: false });
    }

    fn plan(
        &mut self,
        command: &Command<'_>,
        Hardware { compute_units, cache_bytes }: Hardware,
        times: Option<&Arc<Times>>,
    ) -> Action {
        match *command {
            Command::Launch(ref launch) => {
                let index = self.arguments.len();
                self.arguments.resize(index + launch.arguments.len().div_ceil(size_of::<u128>()), 0);
                let block = self.arguments[index..].as_mut_ptr().cast();
                // SAFETY: the words just added hold at least this many bytes.
                unsafe { launch.arguments.as_ptr().copy_to_nonoverlapping(block, launch.arguments.len()) };
                Action::Launch(Groups::new(launch, compute_units), index)
            }
            Command::Copy { from, to, extent } => Action::Copy(Transfer::new(from, to, extent, cache_bytes)),
            Command::Fill { address, bytes, pattern } => Action::Fill(Fill::new(address, bytes, pattern, cache_bytes)),
            Command::Replay(replay) => Action::Replay(replay.clone(), times.cloned()),
            Command::FillRect { to, extent, pattern } => Action::Fill(Fill::of_rows(to, extent, &pattern, cache_bytes)),
            Command::Call { function, argument } => Action::Call(function, argument as usize),
        }
    }

    pub fn next(&self) -> Option<&Operation> {
        self.operations.front()
    }

    /// Moves on from the next operation.
    pub fn pop(&mut self) {
        self.operations.pop_front();
        if self.operations.capacity() > KEPT_OPERATIONS && self.operations.is_empty() {
            *self = Batch::default();
        } else if self.operations.is_empty() {
            // This also goes back to the start of the ring, so that a short queue stays in a few cache lines.
            self.operations.clear();
            self.arguments.clear();
        }
    }

    /// Does one of this batch's actions. `owner` marks its task for [`Runner::help`].
    ///
    /// # Safety
    /// The code and memory that the action names are alive.
    pub unsafe fn perform(&self, action: &Action, runner: &mut Runner<'_>, owner: usize) -> Result<(), Fault> {
        let mut lead = |split: Split, scratch_bytes: usize, run: &(dyn Fn(Range<u64>, *mut u8) + Sync)| {
            let task = Task { owner, split, scratch_bytes, suits_guests: action.suits_guests(), run };
            runner.lead(&task)
        };
        // SAFETY: the caller vouches for code and memory, and `lead` for scratch memory of the size that it was given.
        unsafe {
            match action {
                Action::Nothing | Action::Await(_) => {}
                Action::NoteStart(times) => times.start.store(process::now_ns(), Relaxed),
                Action::NoteEnd(times) => times.end.store(process::now_ns(), Relaxed),
                Action::Launch(groups, index) => {
                    let block = &self.arguments[*index..];
                    let arguments = std::slice::from_raw_parts(block.as_ptr().cast(), size_of_val(block));
                    let outcome = groups.perform(arguments, &mut lead);
                    groups.prints.then(printf::flush);
                    outcome?
                }
                Action::Copy(transfer) => lead(transfer.split(), 0, &|blocks, _| transfer.run(blocks))?,
                Action::Fill(fill) => lead(fill.split(), 0, &|blocks, _| fill.run(blocks))?,
                Action::Replay(replay, times) => {
                    for command in &replay.commands {
                        let timed = times.as_ref().zip(command.kernel.as_ref()).map(|both| (both, process::now_ns()));
                        let (batch, action) = prepared(command);
                        batch.perform(action, runner, owner)?;
                        if let Some(((times, name), start)) = timed {
                            times.note_kernel(name, [start, process::now_ns()]);
                        }
                    }
                }
                Action::Call(function, argument) => {
                    function(*argument as *mut c_void);
                    FloatMode::KERNEL.apply();
                }
            }
        }
        Ok(())
    }
}
