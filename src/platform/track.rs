//! Writes the commands of one stream to the trace (`AMDOCL_TRACE`), where they make one row.
//!
//! A traced stream has every submission timed, the driver's own transfers included. Each is written by whoever first
//! sees it finished: the device, so that the trace is whole up to a crash, or the application, so that it may exit.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use serde_json::{Value, json};

use super::{Device, Work};
use crate::device::{self, Command, Grid, Observe, Point, Prepared, Stream, Timeline, Times, Watcher};
use crate::process::{self, PerProcess, now_ns};
use crate::sync::Mutex;
use crate::trace::{self, Row};

/// Times are rounded on their way through JSON, which must not make neighbours overlap.
const GAP_NS: u64 = 4;

type TracedTimeline = (Weak<Track>, Weak<dyn Timeline>);

static TRANSFERS: PerProcess<Mutex<Vec<TracedTimeline>>> = PerProcess::new(Mutex::default);

pub struct Track {
    title: String,
    /// A forked child leaves its parent's commands, and their lock, alone.
    generation: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Made by the first command, so that idle queues do not show.
    row: Option<Row>,
    /// Of the next submission, if it is the application's.
    announced: Option<(String, Value)>,
    unwritten: VecDeque<(u64, Submission)>,
    last_end: u64,
}

struct Submission {
    name: String,
    details: Value,
    submitted: u64,
    times: Arc<Times>,
    /// The launches within a command buffer.
    kernels: Vec<(Arc<str>, Value)>,
}

impl Track {
    /// If there is a trace, replaces `stream` with one that is traced.
    pub fn attach(
        stream: Box<dyn Stream>,
        device: &Device,
        title: impl FnOnce() -> String,
    ) -> (Box<dyn Stream>, Option<Arc<Track>>) {
        if !trace::is_on() {
            return (stream, None);
        }
        let title = format!("{} on {}", title(), device.info().name);
        let track = Arc::new(Track { title, generation: process::generation(), state: Mutex::default() });
        (Box::new(Traced { stream, track: track.clone() }), Some(track))
    }

    /// The same for a stream of the driver's own, which no queue retires.
    pub fn attach_to_transfers(stream: Box<dyn Stream>, device: &Device) -> Box<dyn Stream> {
        let (stream, track) = Track::attach(stream, device, || "the driver's transfers".into());
        if let Some(track) = track {
            let mut all = TRANSFERS.get().lock();
            all.retain(|(track, _)| track.strong_count() > 0);
            all.push((Arc::downgrade(&track), Arc::downgrade(stream.timeline())));
        }
        stream
    }

    /// For the application, which has seen a queue's commands finish, and with them the transfers that they waited for.
    pub fn write_finished_with_transfers(&self, reached: u64) {
        let transfers = TRANSFERS.get().lock().clone();
        for (track, timeline) in
            transfers.iter().filter_map(|(track, timeline)| track.upgrade().zip(timeline.upgrade()))
        {
            track.write_finished(timeline.reached());
        }
        self.write_finished(reached);
    }

    /// Names the stream's next submission.
    pub fn announce(&self, work: &Work<'_>) {
        let command = command_name(work.command);
        let mut details = json!({"command": command});
        work.program_id().inspect(|id| details["program"] = json!(**id));
        if work.to_command().is_none() && !work.uses.is_empty() {
            details["bytes"] = work.uses.iter().map(|used| used.range.len()).sum::<usize>().into();
        }
        self.with_state(|state| state.announced = Some((work.kernel_name().unwrap_or(command).into(), details)));
    }

    fn write_finished(&self, reached: u64) {
        self.with_state(|state| {
            while let Some((_, done)) = state.unwritten.pop_front_if(|(value, _)| *value <= reached) {
                let row = *state.row.get_or_insert_with(|| Row::new(&self.title));
                state.last_end = done.write(row, state.last_end);
            }
        });
    }

    fn with_state<T>(&self, visit: impl FnOnce(&mut State) -> T) -> Option<T> {
        (self.generation == process::generation()).then(|| visit(&mut self.state.lock()))
    }
}

impl Submission {
    fn new(announced: Option<(String, Value)>, work: &[Command<'_>], times: Arc<Times>) -> Submission {
        let (name, mut details) = announced.unwrap_or_else(|| ("transfer".into(), json!({})));
        let mut kernels = Vec::new();
        match work.last() {
            Some(Command::Launch(launch)) => {
                describe_grid(&launch.grid, &mut details);
                details["local_bytes"] = launch.local_bytes.into();
            }
            Some(Command::Replay(replay)) => {
                details["commands"] = replay.commands.len().into();
                kernels.extend(replay.commands.iter().filter_map(describe_launch));
            }
            Some(Command::Call { .. }) | None => {}
            Some(_) => details["bytes"] = work.iter().map(bytes_written).sum::<usize>().into(),
        }
        Submission { name, details, submitted: now_ns(), times, kernels }
    }

    /// Returns the end of the span, which starts after `previous_end`.
    fn write(mut self, row: Row, previous_end: u64) -> u64 {
        let behind = |earlier: u64, [start, end]: [u64; 2]| [start, end].map(|time| time.max(earlier + GAP_NS));
        let [start, end] = [&self.times.start, &self.times.end].map(|time| time.load(Acquire).max(self.submitted));
        let [start, end] = behind(previous_end, [start, end.max(start)]);
        let mut inner_end = start;
        for ((name, details), &span) in self.kernels.iter().zip(&*self.times.kernels.lock()) {
            let span = behind(inner_end, span);
            row.span("command", name, span, details);
            inner_end = span[1];
        }
        let end = end.max(inner_end + GAP_NS);
        self.details["waited_us"] = trace::microseconds(start - self.submitted).into();
        row.span("command", &self.name, [start, end], &self.details);
        end
    }
}

fn describe_launch(command: &Prepared) -> Option<(Arc<str>, Value)> {
    let mut details = json!({"program": command.program_id.as_deref()});
    describe_grid(&command.grid?, &mut details);
    Some((command.kernel.clone()?, details))
}

fn describe_grid(grid: &Grid, details: &mut Value) {
    for (name, sizes) in [("global_size", grid.size), ("local_size", grid.group_size), ("offset", grid.offset)] {
        details[name] = sizes[..grid.dimensions as usize].into();
    }
}

fn bytes_written(command: &Command<'_>) -> usize {
    match *command {
        Command::Copy { extent, .. } | Command::FillRect { extent, .. } => extent.iter().product(),
        Command::Fill { bytes, .. } => bytes,
        Command::Launch(_) | Command::Replay(_) | Command::Call { .. } => 0,
    }
}

struct Traced {
    stream: Box<dyn Stream>,
    track: Arc<Track>,
}

impl Stream for Traced {
    fn timeline(&self) -> &Arc<dyn Timeline> {
        self.stream.timeline()
    }

    unsafe fn submit(&mut self, work: &[Command<'_>], after: &[Point], mut observe: Observe) -> device::Result<u64> {
        let announced = self.track.with_state(|state| state.announced.take()).flatten();
        let submission = Submission::new(announced, work, observe.times.get_or_insert_default().clone());
        // A command that crashes or hangs gets no span, but this shows it.
        Row::of_this_thread().instant("submit", &submission.name, submission.submitted);
        // SAFETY: passed on to the caller.
        let value = unsafe { self.stream.submit(work, after, observe) }?;
        self.track.with_state(|state| state.unwritten.push_back((value, submission)));
        self.timeline().watch(value, Arc::new(Finished { track: self.track.clone(), value }));
        Ok(value)
    }

    fn flush_output(&mut self) {
        self.stream.flush_output();
    }
}

struct Finished {
    track: Arc<Track>,
    value: u64,
}

/// It holds up the device for one write, which is the price of a trace.
impl Watcher for Finished {
    fn wake(&self) {
        self.track.write_finished(self.value);
    }
}

fn command_name(command: cl_command_type) -> &'static str {
    macro_rules! names {
        ($($name:ident)*) => { [$(($name, stringify!($name))),*] };
    }
    const NAMES: &[(cl_command_type, &str)] = &names!(
        CL_COMMAND_NDRANGE_KERNEL CL_COMMAND_TASK CL_COMMAND_NATIVE_KERNEL CL_COMMAND_MARKER CL_COMMAND_BARRIER
        CL_COMMAND_READ_BUFFER CL_COMMAND_WRITE_BUFFER CL_COMMAND_COPY_BUFFER CL_COMMAND_FILL_BUFFER
        CL_COMMAND_READ_BUFFER_RECT CL_COMMAND_WRITE_BUFFER_RECT CL_COMMAND_COPY_BUFFER_RECT
        CL_COMMAND_READ_IMAGE CL_COMMAND_WRITE_IMAGE CL_COMMAND_COPY_IMAGE CL_COMMAND_FILL_IMAGE
        CL_COMMAND_COPY_IMAGE_TO_BUFFER CL_COMMAND_COPY_BUFFER_TO_IMAGE
        CL_COMMAND_MAP_BUFFER CL_COMMAND_MAP_IMAGE CL_COMMAND_UNMAP_MEM_OBJECT CL_COMMAND_MIGRATE_MEM_OBJECTS
        CL_COMMAND_SVM_FREE CL_COMMAND_SVM_MEMCPY CL_COMMAND_SVM_MEMFILL CL_COMMAND_SVM_MAP CL_COMMAND_SVM_UNMAP
        CL_COMMAND_SVM_MIGRATE_MEM CL_COMMAND_MEMFILL_INTEL CL_COMMAND_MEMCPY_INTEL CL_COMMAND_MIGRATEMEM_INTEL
        CL_COMMAND_MEMADVISE_INTEL CL_COMMAND_COMMAND_BUFFER_KHR CL_COMMAND_SEMAPHORE_WAIT_KHR
        CL_COMMAND_SEMAPHORE_SIGNAL_KHR CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR
        CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR
    );
    let name = NAMES.iter().find(|(known, _)| *known == command).map(|(_, name)| &name["CL_COMMAND_".len()..]);
    name.unwrap_or("COMMAND")
}
