//! A queue's streams, and what their unfinished commands keep alive.
//!
//! An in-order queue has one channel. An out-of-order queue spreads independent commands over several.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smallvec::SmallVec;

use super::work::{Resource, Work};
use crate::device::{Fault, Hints, Observe, Point, Stream, Timeline};
use crate::platform::track::Track;
use crate::platform::{Device, Result};

/// A GPU's channels share a few hardware queues, so more would gain nothing. A CPU needs one to keep each unit busy.
const GPU_CHANNELS: usize = 8;

/// Enqueueing looks for finished commands once in this many, since asking a device for its progress misses the cache.
const RETIREMENT_PERIOD: usize = 64;

/// An idle channel keeps room for no more entries than this.
const KEPT_ENTRIES: usize = 4096;

/// Points to wait for: the latest one on each timeline.
#[derive(Clone, Default)]
pub struct Points(SmallVec<[Point; GPU_CHANNELS]>);

impl Points {
    pub fn add(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| Arc::ptr_eq(&known.timeline, &point.timeline)) {
            Some(known) => known.value = known.value.max(point.value),
            None => self.0.push(point),
        }
    }
}

impl Deref for Points {
    type Target = [Point];

    fn deref(&self) -> &[Point] {
        &self.0
    }
}

pub struct Channels {
    channels: Vec<Channel>,
    limit: usize,
    hints: Hints,
    /// Tells the queue from others in the trace.
    number: u32,
    /// Counts the commands, to take turns among busy channels and to pace retirement.
    chosen: usize,
}

pub struct Channel {
    stream: Box<dyn Stream>,
    timeline: Arc<dyn Timeline>,
    /// The value that the latest command reaches.
    end: u64,
    /// Each with the value that its command reaches.
    unretired: VecDeque<(u64, Entry)>,
    track: Option<Arc<Track>>,
}

enum Entry {
    Resource(Resource),
    /// Every command has one, so that every fault is noticed.
    Command {
        is_observed: bool,
        prints: bool,
    },
}

/// A batch of things to deal with once the queue is unlocked.
#[derive(Default)]
pub struct Retired {
    resources: SmallVec<[Resource; 32]>,
    /// With whether the application sees it elsewhere.
    pub fault: Option<(Fault, bool)>,
}

impl Retired {
    pub fn is_full(&self) -> bool {
        self.resources.len() == self.resources.inline_size() || self.fault.is_some()
    }
}

impl Channels {
    pub fn new(device: &Device, is_out_of_order: bool, hints: Hints) -> Result<Channels> {
        static NUMBERS: AtomicU32 = AtomicU32::new(1);
        let number = NUMBERS.fetch_add(1, Relaxed);
        let first = Channel::open(device, hints, || format!("queue {number}"))?;
        let mut channels = Channels { channels: vec![first], limit: 1, hints, number, chosen: 0 };
        if is_out_of_order {
            channels.widen(device);
        }
        Ok(channels)
    }

    /// Lets independent commands run side by side.
    pub fn widen(&mut self, device: &Device) {
        self.limit = if device.is_cpu() { device.info().compute_units.max(2) as usize } else { GPU_CHANNELS };
    }

    /// Picks the channel for a command, and leaves in `after` what that channel does not imply.
    pub fn choose(&mut self, device: &Device, follows_all: bool, after: &mut Points) -> &mut Channel {
        self.chosen += 1;
        let mut index = 0;
        if self.limit > 1 {
            if follows_all {
                self.add_ends(after);
            }
            index = self.least_in_the_way(device, after);
        }
        let channel = &mut self.channels[index];
        after.0.retain(|point| !Arc::ptr_eq(&point.timeline, &channel.timeline));
        channel
    }

    /// A channel whose work the command waits for anyway, else an idle one, else a new one, else each in turn.
    fn least_in_the_way(&mut self, device: &Device, after: &Points) -> usize {
        let is_awaited = |channel: &Channel| {
            after.iter().any(|point| Arc::ptr_eq(&point.timeline, &channel.timeline) && point.value >= channel.end)
        };
        let is_idle = |channel: &Channel| channel.timeline.reached() >= channel.end;
        if let Some(index) =
            self.channels.iter().position(is_awaited).or_else(|| self.channels.iter().position(is_idle))
        {
            return index;
        }
        if self.channels.len() < self.limit
            && let Ok(channel) =
                Channel::open(device, self.hints, || format!("queue {}.{}", self.number, self.channels.len()))
        {
            self.channels.push(channel);
            return self.channels.len() - 1;
        }
        self.chosen % self.channels.len()
    }

    pub fn add_ends(&self, points: &mut Points) {
        self.channels.iter().filter_map(Channel::unretired_end).for_each(|end| points.add(end));
    }

    pub fn unretired_end(&self) -> Option<Point> {
        self.channels.iter().find_map(Channel::unretired_end)
    }

    pub fn should_retire(&self) -> bool {
        self.chosen.is_multiple_of(RETIREMENT_PERIOD)
    }

    /// Moves what finished commands kept into `retired`, until that is full.
    pub fn retire(&mut self, retired: &mut Retired) {
        for channel in self.channels.iter_mut().filter(|channel| !channel.unretired.is_empty()) {
            let reached = channel.timeline.reached();
            channel.track.iter().for_each(|track| track.write_finished_with_transfers(reached));
            while !retired.is_full()
                && let Some((value, entry)) = channel.unretired.pop_front_if(|(value, _)| *value <= reached)
            {
                match entry {
                    Entry::Resource(resource) => retired.resources.push(resource),
                    Entry::Command { is_observed, prints } => {
                        // Under the queue's lock, which keeps the text ahead of any sign that its kernel is complete.
                        if prints {
                            channel.stream.flush_output();
                        }
                        retired.fault = channel.timeline.fault(value).map(|fault| (fault, is_observed))
                    }
                }
            }
            if channel.unretired.is_empty() {
                channel.unretired.shrink_to(KEPT_ENTRIES);
            }
        }
    }
}

impl Channel {
    fn open(device: &Device, hints: Hints, title: impl FnOnce() -> String) -> Result<Channel> {
        let (stream, track) = Track::attach(device.backend.open_stream(hints)?, device, title);
        Ok(Channel { timeline: stream.timeline().clone(), stream, end: 0, unretired: VecDeque::new(), track })
    }

    pub fn stream(&mut self) -> &mut dyn Stream {
        &mut *self.stream
    }

    /// `after` has only points of the channel's device.
    pub fn submit(&mut self, work: &Work<'_>, after: &[Point], observe: Observe, is_observed: bool) -> Result<Point> {
        // More entries than a command has as a rule, so that the list grows here, where it may fail to.
        self.unretired.try_reserve(16).map_err(|_| crate::device::Error::OutOfHostMemory)?;
        self.track.iter().for_each(|track| track.announce(work));
        // SAFETY: the work's resources are kept below until it is finished, and `HostPointer` vouches for the rest.
        let end = unsafe { self.stream.submit(work.to_command().as_slice(), after, observe) }?;
        self.end = end;
        work.each_resource(|resource| self.unretired.push_back((end, Entry::Resource(resource))));
        self.unretired.push_back((end, Entry::Command { is_observed, prints: work.prints() }));
        Ok(Point { timeline: self.timeline.clone(), value: end })
    }

    fn unretired_end(&self) -> Option<Point> {
        (!self.unretired.is_empty()).then(|| Point { timeline: self.timeline.clone(), value: self.end })
    }
}

impl Drop for Channel {
    /// A queue with unretired commands is normally kept alive by its watch; this covers enqueueing on a released one.
    fn drop(&mut self) {
        if !self.unretired.is_empty() {
            self.timeline.wait(self.end);
        }
    }
}
