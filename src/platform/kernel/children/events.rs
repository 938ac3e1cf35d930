//! Keeps two views of the device events in step: the slots that kernels use in the nursery, and the events of the
//! host's schedule.
//!
//! A place in the nursery is free again once its event is released, even if the event lives on in the schedule.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use amdocl_abi::enqueue::{MAX_EVENTS, Nursery};
use opencl_sys::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST};

use super::nursery::damaged;
use super::schedule::{Schedule, State};
use crate::device::Times;
use crate::platform::Result;
use crate::platform::queue::Action;
use crate::process;

#[derive(Default)]
pub struct Events {
    /// For each place that was ever taken, the event that is in it.
    places: Vec<Option<State>>,
    /// The nursery's stack, where no kernel can damage it.
    free: Vec<usize>,
}

#[derive(Default)]
pub struct Details {
    place: Option<usize>,
    /// Where a kernel wants the times, or 0.
    capture: u64,
    pub times: Option<Arc<Times>>,
}

impl Events {
    /// Adds the events that the last round made to the schedule.
    pub fn note_taken<P>(&mut self, nursery: &mut Nursery, schedule: &mut Schedule<P, Details>) {
        for _ in 0..std::mem::take(&mut nursery.header.taken_events) {
            let place = self.free.pop().unwrap_or(self.places.len());
            if place == MAX_EVENTS {
                break;
            }
            let event = schedule.new_event(Details { place: Some(place), ..Details::default() });
            self.places.resize(self.places.len().max(place + 1), None);
            self.places[place] = Some(State::Pending(event));
        }
        nursery.header.fresh_events = self.places.len() as u32;
    }

    /// Of the event that a `clk_event_t` names.
    pub fn state(&self, handle: u64) -> Result<State> {
        self.places.get((handle as usize).wrapping_sub(1)).copied().flatten().ok_or_else(damaged)
    }

    /// Acts on the statuses that were set, the times that were asked for and the events that were released.
    pub fn note_changes<P>(&mut self, nursery: &mut Nursery, schedule: &mut Schedule<P, Details>) -> Result<()> {
        let mut handle = std::mem::take(&mut nursery.header.changed);
        while handle != 0 {
            let (state, place) = (self.state(handle.into())?, handle as usize - 1);
            let event = &mut nursery.events[place];
            if std::mem::take(&mut event.is_listed) == 0 {
                return Err(damaged());
            }
            let is_released = event.references == 0;
            if let Some(details) = state.pending().and_then(|id| schedule.details(id)) {
                details.capture = event.capture;
                details.place.take_if(|_| is_released);
                if event.status <= CL_COMPLETE {
                    schedule.finish(state.pending(), event.status != CL_COMPLETE);
                }
            }
            if is_released {
                self.places[place] = None;
                nursery.free_events[self.free.len()] = place as u32;
                self.free.push(place);
            }
            handle = event.next_changed;
        }
        nursery.header.free_count = self.free.len() as u32;
        Ok(())
    }

    /// Shows kernels the events that have ended, and returns the writes of the times that were asked for.
    pub fn publish<P>(&mut self, nursery: &mut Nursery, schedule: &mut Schedule<P, Details>) -> Vec<Action<'static>> {
        let mut writes = Vec::new();
        for (Details { place, capture, times }, has_failed) in schedule.take_ended() {
            let durations = times.filter(|_| !has_failed).map_or([0; 2], |times| {
                let (start, end) = (times.start.load(Acquire), times.end.load(Acquire));
                [end, end.max(process::now_ns())].map(|time| time.saturating_sub(start))
            });
            if let Some(place) = place {
                let event = &mut nursery.events[place];
                event.status = if has_failed { CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST } else { CL_COMPLETE };
                event.times = durations;
                self.places[place] = Some(if has_failed { State::Failed } else { State::Complete });
            }
            if capture != 0 {
                writes.extend([0, 1].map(|index| Action::Fill {
                    address: capture.wrapping_add(8 * index as u64),
                    bytes: 8,
                    pattern: durations[index].to_le_bytes().to_vec().into(),
                }));
            }
        }
        writes
    }
}
