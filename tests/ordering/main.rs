//! Runs the CPU device's pool, streams and progress under loom, which tries the schedules and the stale reads that the
//! C++ memory model allows. On x86 no other test can tell whether an atomic's ordering is too weak.
//!
//! `device.rs` includes the driver's own source files. This crate's other modules stand in for what those import.
//! A test fails if loom finds a data race on a [`Data`], or if a lost wake-up leaves all threads asleep.

mod device;
mod process;
mod sync;

use std::ops::Range;
use std::sync::Arc;

use device::cpu::memory::Scratch;
use device::cpu::pool::{Binding, Pool, Runnable, Runner, Split, Task, guest};
use device::cpu::progress::Progress;
use device::cpu::stream::CpuStream;
use device::{Command, Fault, Hints, Level, Observe, Point, Stream};
use libtest_mimic::{Arguments, Trial};
use process::spawn;
use sync::{Condvar, Mutex};

mod reserve {
    pub fn leave_room_for_libc() {}
}

/// Each test is listed with the number of times that loom may preempt a thread in one run.
macro_rules! trials {
    ($($test:ident: $preemptions:literal),*) => {
        vec![$(Trial::test(stringify!($test), || {
            let mut model = loom::model::Builder::new();
            model.preemption_bound.get_or_insert($preemptions);
            model.check(|| spawn($test).join().unwrap());
            Ok(())
        })),*]
    };
}

/// The standard harness would also run the unit tests in the included files, outside any model.
fn main() {
    let trials = trials![
        a_team_s_helper_sees_its_input_and_its_leader_sees_the_output: 3,
        a_team_s_next_leader_finds_it_as_the_last_one_left_it: 3,
        helpers_see_what_the_first_group_wrote_in_its_head_start: 3,
        a_worker_that_is_falling_asleep_hears_of_a_stream: 3,
        a_worker_that_is_falling_asleep_hears_of_a_team: 2,
        a_worker_takes_over_from_a_guest_that_leaves: 1,
        a_thread_that_polls_a_timeline_sees_results_and_faults: 3,
        threads_that_sleep_on_a_timeline_are_woken: 2,
        a_stream_keeps_its_order_between_worker_and_guest: 2,
        a_stream_sees_the_results_of_one_that_it_waited_for: 2
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// Memory that is not atomic, such as a buffer's.
#[derive(Clone, Default)]
struct Data(Arc<loom::cell::Cell<u32>>);

// SAFETY: loom runs one thread at a time, and panics at any access that the memory model calls a race.
unsafe impl Send for Data {}
// SAFETY: as for `Send`.
unsafe impl Sync for Data {}

impl Data {
    fn get(&self) -> u32 {
        self.0.get()
    }

    fn add(&self, value: u32) {
        self.0.set(self.0.get() + value);
    }
}

/// Holds each of two threads until both have come.
#[derive(Default)]
struct Meeting {
    arrived: Mutex<u32>,
    changed: Condvar,
}

impl Meeting {
    fn attend(&self) {
        let mut arrived = self.arrived.lock();
        *arrived += 1;
        self.changed.notify_all();
        drop(self.changed.wait_while(arrived, |arrived| *arrived < 2));
    }
}

/// Its workers are not started yet.
fn pool(cpus: &[u32]) -> Arc<Pool> {
    Arc::new(Pool::new(cpus, Binding::Pinned, 0))
}

fn in_seat<T>(pool: &Pool, seat: usize, work: impl FnOnce(&mut Runner<'_>) -> T) -> T {
    work(&mut Runner { shared: &pool.shared, seat, scratch: &mut Scratch, is_guest: false })
}

/// Leads a team through a task of two units.
fn lead(runner: &mut Runner<'_>, in_order: bool, run_unit: impl Fn(usize) + Sync) {
    let run = |units: Range<u64>, _| units.for_each(|unit| run_unit(unit as usize));
    let split = Split { count: 2, grain: 1, in_order };
    runner.lead(&Task { owner: 0, split, scratch_bytes: 0, suits_guests: true, run: &run }).unwrap();
}

/// Leads a task whose units each copy one input to an output of their own.
fn lead_and_check(runner: &mut Runner<'_>) {
    let (input, outputs) = (Data::default(), [Data::default(), Data::default()]);
    input.add(7);
    lead(runner, false, |unit| outputs[unit].add(input.get()));
    assert_eq!(outputs.map(|output| output.get()), [7, 7]);
}

fn spawn_helper(pool: &Arc<Pool>) {
    let pool = pool.clone();
    spawn(move || _ = in_seat(&pool, 1, |runner| runner.help(None, || true)));
}

struct Closure<F>(F);

impl<F: Fn(&mut Runner<'_>) + Send + Sync> Runnable for Closure<F> {
    fn run(self: Arc<Self>, runner: &mut Runner<'_>) {
        (self.0)(runner)
    }
}

/// Has a worker run `work`, calls `meanwhile`, and sleeps until the work is done.
fn run_on_worker(pool: &Pool, work: impl Fn(&mut Runner<'_>) + Send + Sync + 'static, meanwhile: impl FnOnce()) {
    let end = Arc::new(Meeting::default());
    let worker_s_end = end.clone();
    let closure = Closure(move |runner: &mut Runner<'_>| {
        work(runner);
        worker_s_end.attend();
    });
    pool.shared.schedule(Arc::new(closure), Level::Medium);
    meanwhile();
    end.attend();
}

/// Leads a task that ends only if a second thread helps.
fn lead_meeting(runner: &mut Runner<'_>) {
    let meeting = Meeting::default();
    lead(runner, false, |_| meeting.attend());
}

fn submit(stream: &mut CpuStream, after: &[Point], work: impl Fn() + Send + Sync + 'static) -> Point {
    // SAFETY: the command owns all that it uses.
    let value = unsafe { stream.submit(&[Command::new(work)], after, Observe::default()) }.unwrap();
    Point { timeline: stream.timeline().clone(), value }
}

/// With two teams, a helper that has heard of the first may join the second, and then only the team's gate orders them.
fn a_team_s_helper_sees_its_input_and_its_leader_sees_the_output() {
    let pool = pool(&[0, 1]);
    spawn_helper(&pool);
    in_seat(&pool, 0, |runner| (lead_and_check(runner), lead_and_check(runner)));
}

fn a_team_s_next_leader_finds_it_as_the_last_one_left_it() {
    let pool = pool(&[0, 1]);
    let other = pool.clone();
    spawn(move || in_seat(&other, 1, lead_and_check));
    in_seat(&pool, 0, lead_and_check);
}

fn helpers_see_what_the_first_group_wrote_in_its_head_start() {
    let (pool, sum) = (pool(&[0, 1]), Data::default());
    spawn_helper(&pool);
    // The helper's clock never reaches the end of the head start, so it begins only when the leader says so.
    process::put_this_thread_s_clock_ahead();
    in_seat(&pool, 0, |runner| lead(runner, true, |_| sum.add(1)));
    assert_eq!(sum.get(), 2);
}

/// The pool is dropped at the end, of which the worker must hear too.
fn a_worker_that_is_falling_asleep_hears_of_a_stream() {
    let pool = pool(&[0]);
    pool.start().unwrap();
    run_on_worker(&pool, |_| (), || ());
    run_on_worker(&pool, |_| (), || ());
}

fn a_worker_that_is_falling_asleep_hears_of_a_team() {
    let pool = pool(&[0, 1]);
    pool.start().unwrap();
    run_on_worker(&pool, lead_meeting, || ());
}

/// A leader wakes no worker whose seat has a guest.
fn a_worker_takes_over_from_a_guest_that_leaves() {
    let pool = pool(&[0, 1]);
    pool.start().unwrap();
    run_on_worker(&pool, lead_meeting, || guest::visit(&pool.shared, |_| ()));
}

fn a_thread_that_polls_a_timeline_sees_results_and_faults() {
    let (progress, result) = (Arc::new(Progress::default()), Data::default());
    let (runner_s_progress, runner_s_result) = (progress.clone(), result.clone());
    spawn(move || {
        runner_s_result.add(7);
        runner_s_progress.fail(Fault("broken".into()));
        runner_s_progress.advance();
    });
    while progress.reached() == 0 {
        sync::yield_now();
    }
    assert_eq!((result.get(), progress.fault(1)), (7, Some(Fault("broken".into()))));
}

fn threads_that_sleep_on_a_timeline_are_woken() {
    let (progress, results) = (Arc::new(Progress::default()), [Data::default(), Data::default()]);
    for (value, result) in (1..).zip(results.clone()) {
        let progress = progress.clone();
        spawn(move || {
            progress.sleep_until(value);
            assert_eq!(result.get(), 7);
        });
    }
    for result in results {
        result.add(7);
        progress.advance();
    }
}

fn a_stream_keeps_its_order_between_worker_and_guest() {
    let (mut stream, count) = (CpuStream::new(pool(&[0]), 0, Hints::default()), Data::default());
    let [_, last] = [0, 1].map(|earlier| {
        let count = count.clone();
        submit(&mut stream, &[], move || {
            assert_eq!(count.get(), earlier);
            count.add(1);
        })
    });
    last.timeline.wait(last.value);
    assert_eq!((count.get(), last.timeline.fault(1), last.timeline.fault(2)), (2, None, None));
}

fn a_stream_sees_the_results_of_one_that_it_waited_for() {
    let (pool, count) = (pool(&[0]), Data::default());
    let mut after = Vec::new();
    for _ in 0..2 {
        let count = count.clone();
        after = vec![submit(&mut CpuStream::new(pool.clone(), 0, Hints::default()), &after, move || count.add(1))];
    }
    after[0].timeline.wait(after[0].value);
    assert_eq!(count.get(), 2);
}
