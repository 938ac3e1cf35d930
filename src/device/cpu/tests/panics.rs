//! A panic in the driver fails one command, on whichever thread it happens.

use super::super::pool::{Split, Task, guest, panicked};
use super::*;
use crate::device::{Fault, Timeline, Watcher};

/// Stands for a part of the driver that the device calls.
struct Broken {
    /// Lets the submitter's own look at the timeline pass.
    was_asked: AtomicBool,
}

fn broken() -> Arc<Broken> {
    Arc::new(Broken { was_asked: false.into() })
}

impl Watcher for Broken {
    fn wake(&self) {
        panic!("a broken watcher");
    }
}

impl Timeline for Broken {
    fn reached(&self) -> u64 {
        assert!(!self.was_asked.swap(true, SeqCst), "a broken timeline");
        0
    }

    fn wait(&self, _: u64) {}

    fn watch(&self, _: u64, _: Arc<dyn Watcher>) {}

    fn fault(&self, _: u64) -> Option<Fault> {
        None
    }
}

#[test]
fn a_panic_fails_its_command_alone_on_a_guest_and_on_a_worker() {
    let hosts = FloatMode::TOWARDS_ZERO;
    for throttle in [Level::High, Level::Low] {
        let mut stream = CpuDevice::root(machine(1)).open_stream(Hints { throttle, ..Hints::default() }).unwrap();
        let (after, blocking) =
            ([Point { timeline: broken(), value: 1 }], Observe { blocking: true, ..Observe::default() });
        let point = submit(&mut *stream, NEEDS, 1, &after, blocking, &|_| ());
        point.timeline.watch(point.value, broken());
        hosts.apply();
        assert_eq!(wait(point), Some(panicked()));
        assert_eq!(FloatMode::current().without_flags(), hosts);
        assert_eq!(runs_on(&mut *stream, NEEDS) == thread::current().id(), throttle == Level::High);
    }
}

#[test]
fn a_panic_in_a_leader_s_piece_or_a_helper_s_fails_the_job_once_all_have_left() {
    let cpus = machine(2).cpus;
    let pool = Pool::new(&[cpus[0]; 3], Binding::Floating(cpus), 1 << 20);
    pool.start().unwrap();
    let leader = thread::current().id();
    for panics_on_leader in [Some(true), Some(false), None] {
        let (arrived, ended) = (AtomicU64::new(0), AtomicU64::new(0));
        let run = |_, _| {
            arrived.fetch_add(1, SeqCst);
            eventually(|| arrived.load(SeqCst) == 2);
            assert_ne!(Some(thread::current().id() == leader), panics_on_leader, "a broken piece");
            ended.fetch_add(1, SeqCst);
        };
        let split = Split { count: 2, grain: 1, in_order: true };
        let mut outcome = None;
        guest::visit(&pool.shared, |runner| {
            outcome = Some(runner.lead(&Task { owner: 0, split, scratch_bytes: 0, suits_guests: true, run: &run }))
        });
        let expected = if panics_on_leader.is_some() { (Some(Err(panicked())), 1) } else { (Some(Ok(())), 2) };
        assert_eq!((outcome, ended.into_inner()), expected);
    }
}
