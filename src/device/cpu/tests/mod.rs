//! The device through its trait, with Rust functions in the place of compiled kernels.

mod panics;
mod scheduling;

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, ThreadId};
use std::time::Duration;

use amdocl_abi::cpu::{self as abi, Entry, Needs};

use super::affinity::Mask;
use super::host::FloatMode;
use super::partition::tests::synthetic;
use super::*;
use crate::device::{Command, Error, Grid, Launch, Level, Observe, Placement, Point, Times};
use crate::process::holds_in_child;

pub const NEEDS: Needs = Needs {
    width: 8,
    axis: 0,
    tile_step: [1; 3],
    vector_bytes: 0,
    has_barriers: false,
    stack_bytes: 0,
    regroupable: false,
    sees_group_order: false,
    flushes_denormals: false,
    item_cost: None,
};

pub fn kernel(entry: Entry, needs: Needs) -> Kernel {
    Kernel { entry, needs, max_group_size: 1024, compute_units: 4, tuner: None, catalog: None, _code: None }
}

/// What a test's kernel does for each work-item along x.
type Body<'a> = &'a (dyn Fn(u64) + Sync);

pub unsafe extern "C" fn each_item(
    block: *const u8,
    launch: *const abi::Launch,
    _: *mut u8,
    _: *mut u8,
    first: u64,
    end: u64,
) {
    // SAFETY: `submit` makes the block from a `Body`.
    let (body, launch) = unsafe { (*block.cast::<Body<'_>>(), *launch) };
    (first * launch.group_size[0]..launch.global_size[0].min(end * launch.group_size[0])).for_each(body);
}

fn machine(units: u32) -> Machine {
    let mut machine = Machine::read(crate::settings::get());
    machine.info.compute_units = units;
    machine
}

fn stream(units: u32) -> Box<dyn Stream> {
    CpuDevice::root(machine(units)).open_stream(Default::default()).unwrap()
}

/// The caller waits for the result before `body` goes away.
fn submit(
    stream: &mut dyn Stream,
    needs: Needs,
    items: usize,
    after: &[Point],
    observe: Observe,
    body: Body<'_>,
) -> Point {
    // SAFETY: a reference to a trait object is two words without padding.
    let arguments: [u8; 16] = unsafe { std::mem::transmute(body) };
    let launch = Launch {
        kernel: &(Arc::new(kernel(each_item, needs)) as Arc<dyn Executable>),
        arguments: &arguments,
        grid: Grid { dimensions: 1, offset: [0; 3], size: [items, 1, 1], group_size: [1; 3] },
        buffers: Default::default(),
        local_bytes: 0,
        variables: 0,
        prints: false,
        nursery: 0,
    };
    // SAFETY: the code is part of this program, and the caller keeps the body alive.
    let value = unsafe { stream.submit(&[Command::Launch(launch)], after, observe) }.unwrap();
    Point { timeline: stream.timeline().clone(), value }
}

fn enqueue(stream: &mut dyn Stream, items: usize, after: &[Point], body: Body<'_>) -> Point {
    submit(stream, NEEDS, items, after, Observe::default(), body)
}

fn wait(point: Point) -> Option<crate::device::Fault> {
    point.timeline.wait(point.value);
    point.timeline.fault(point.value)
}

fn run(stream: &mut dyn Stream, needs: Needs, items: usize, body: Body<'_>) {
    assert_eq!(wait(submit(stream, needs, items, &[], Observe { blocking: true, ..Observe::default() }, body)), None);
}

fn runs_on(stream: &mut dyn Stream, needs: Needs) -> ThreadId {
    let seen = Mutex::new(None);
    run(stream, needs, 1, &|_| *seen.lock() = Some(thread::current().id()));
    seen.into_inner().unwrap()
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..20_000).any(|_| holds() || (thread::sleep(Duration::from_millis(1)), false).1)
}

#[test]
fn every_work_item_runs_once_and_launches_stay_in_order() {
    let regrouped = Needs { regroupable: true, ..NEEDS };
    for (units, needs) in [(1, NEEDS), (2, regrouped), (5, NEEDS), (5, Needs { item_cost: Some(500), ..regrouped })] {
        let mut stream = stream(units);
        let counts: Vec<_> = (0..1001).map(|_| AtomicU64::new(0)).collect();
        let rounds: Vec<_> = (0..200).map(|round| (round, &counts)).collect();
        let bodies: Vec<_> = rounds
            .iter()
            .map(|&(round, counts)| {
                move |item: u64| _ = counts[item as usize].compare_exchange(round, round + 1, SeqCst, SeqCst)
            })
            .collect();
        let points: Vec<_> =
            bodies.iter().map(|body| submit(&mut *stream, needs, 1001, &[], Observe::default(), body)).collect();
        points.into_iter().skip(19).step_by(20).for_each(|point| assert_eq!(wait(point), None));
        assert!(counts.iter().all(|count| count.load(SeqCst) == 200));
    }
}

#[test]
fn a_busy_worker_takes_streams_by_priority_and_a_low_one_gives_way_between_commands() {
    let device = CpuDevice::root(machine(1));
    let open = |priority| device.open_stream(Hints { priority, throttle: Level::Low }).unwrap();
    let (mut low, mut medium, mut high) = (open(Level::Low), open(Level::Medium), open(Level::High));
    let (order, is_running, go) = (Mutex::new(String::new()), AtomicBool::new(false), AtomicBool::new(false));
    let block = |_| {
        is_running.store(true, SeqCst);
        eventually(|| go.load(SeqCst));
    };
    let [note_low, note_medium, note_high] = ['l', 'm', 'h'].map(|letter| {
        let order = &order;
        move |_| order.lock().push(letter)
    });
    // Unattended until the next, so that the worker takes both commands at once.
    submit(&mut *low, NEEDS, 1, &[], Observe { blocking: true, ..Observe::default() }, &block);
    let last = enqueue(&mut *low, 1, &[], &note_low);
    assert!(eventually(|| is_running.load(SeqCst)));
    let points = [last, enqueue(&mut *medium, 1, &[], &note_medium), enqueue(&mut *high, 1, &[], &note_high)];
    go.store(true, SeqCst);
    assert_eq!(points.map(wait), [None, None, None]);
    assert_eq!(*order.lock(), "hml");
}

#[test]
fn under_a_low_throttle_a_thread_that_waits_only_sleeps() {
    let hints = Hints { throttle: Level::Low, ..Hints::default() };
    let mut stream = CpuDevice::root(machine(1)).open_stream(hints).unwrap();
    assert_ne!(runs_on(&mut *stream, NEEDS), thread::current().id());
}

#[test]
fn a_small_launch_stays_on_the_thread_that_waits_for_it() {
    let (caller, elsewhere) = (thread::current().id(), AtomicBool::new(false));
    let cheap = Needs { item_cost: Some(10), ..NEEDS };
    run(&mut *stream(64), cheap, 1000, &|_| _ = elsewhere.fetch_or(thread::current().id() != caller, SeqCst));
    assert!(!elsewhere.into_inner());
}

#[test]
fn a_small_stack_or_a_large_frame_leaves_the_work_to_a_worker() {
    assert_ne!(runs_on(&mut *stream(2), Needs { stack_bytes: 1 << 20, ..NEEDS }), thread::current().id());
    let cramped = thread::Builder::new().stack_size(128 << 10).spawn(|| runs_on(&mut *stream(2), NEEDS)).unwrap();
    assert_ne!(cramped.thread().id(), cramped.join().unwrap());
}

#[test]
fn kernels_have_their_floating_point_mode_and_the_host_keeps_its_own() {
    let (hosts, wrong) = (FloatMode::TOWARDS_ZERO, AtomicBool::new(false));
    let mut stream = stream(2);
    hosts.apply();
    for stack_bytes in [0, 1 << 20] {
        for (flushes_denormals, mode) in [
            (false, FloatMode::KERNEL),
            (true, FloatMode::FLUSHING),
            (false, FloatMode::KERNEL),
            (true, FloatMode::FLUSHING),
        ] {
            run(&mut *stream, Needs { stack_bytes, flushes_denormals, ..NEEDS }, 100, &|_| {
                _ = wrong.fetch_or(FloatMode::current().without_flags() != mode, SeqCst)
            });
        }
    }
    assert_eq!(FloatMode::current().without_flags(), hosts);
    assert!(!wrong.into_inner());
}

#[test]
fn a_waiter_does_not_run_work_beyond_its_point() {
    let mut stream = stream(1);
    for _ in 0..20 {
        let (go, saw_it) = (AtomicBool::new(false), AtomicBool::new(false));
        let poll = |_| saw_it.store(eventually(|| go.load(SeqCst)), SeqCst);
        let (first, second) = (enqueue(&mut *stream, 1, &[], &|_| ()), enqueue(&mut *stream, 1, &[], &poll));
        wait(first);
        go.store(true, SeqCst);
        wait(second);
        assert!(saw_it.into_inner());
    }
}

#[test]
fn work_starts_unasked_and_outlives_its_stream_and_device() {
    let times = Arc::new(Times::default());
    let point =
        submit(&mut *stream(2), NEEDS, 10, &[], Observe { times: Some(times.clone()), ..Observe::default() }, &|_| ());
    assert!(eventually(|| point.timeline.reached() == point.value));
    assert!((1..=times.end.load(SeqCst)).contains(&times.start.load(SeqCst)));
}

#[test]
fn many_streams_that_wait_for_each_other_share_one_worker() {
    let device = CpuDevice::root(machine(1));
    let mut streams: Vec<_> = (0..50).map(|_| device.open_stream(Default::default()).unwrap()).collect();
    let turn = &AtomicU64::new(0);
    let bodies: Vec<_> =
        (0..5000).map(|mine| move |_| _ = turn.compare_exchange(mine, mine + 1, SeqCst, SeqCst)).collect();
    let mut last = None;
    for (index, body) in bodies.iter().enumerate() {
        last = Some(enqueue(&mut *streams[index * 7 % 50], 1, last.as_slice(), body));
    }
    wait(last.unwrap());
    assert_eq!(turn.load(SeqCst), 5000);
}

#[test]
fn threads_with_their_own_streams_lose_no_work() {
    let device = CpuDevice::root(machine(3));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let (mut stream, sum) = (device.open_stream(Default::default()).unwrap(), AtomicU64::new(0));
                let add = |item| _ = sum.fetch_add(item, SeqCst);
                for round in 1..=500 {
                    enqueue(&mut *stream, 10, &[], &add);
                    run(&mut *stream, NEEDS, 10, &add);
                    assert_eq!(sum.load(SeqCst), round * 90);
                }
            });
        }
    });
}

#[test]
fn a_launch_without_memory_fails_alone() {
    let mut stream = stream(2);
    let hungry = Needs { vector_bytes: 1 << 60, ..NEEDS };
    assert!(wait(submit(&mut *stream, hungry, 4, &[], Observe::default(), &|_| ())).is_some());
    run(&mut *stream, NEEDS, 4, &|_| ());
}

#[test]
fn a_forked_child_can_use_new_streams_and_does_not_hang_on_old_ones() {
    let device = CpuDevice::root(machine(2));
    let (mut old, go) = (device.open_stream(Default::default()).unwrap(), AtomicBool::new(false));
    let poll = |_| _ = eventually(|| go.load(SeqCst));
    let unfinished = enqueue(&mut *old, 1, &[], &poll);
    assert!(holds_in_child(|| {
        runs_on(&mut *device.open_stream(Default::default()).unwrap(), Needs { stack_bytes: 1 << 20, ..NEEDS });
        // SAFETY: there is no work.
        let refused = unsafe { old.submit(&[], &[], Observe::default()) };
        matches!(refused, Err(Error::Unavailable(_))) && wait(unfinished.clone()).is_some()
    }));
    go.store(true, SeqCst);
    assert_eq!(wait(unfinished), None);
}

#[test]
fn a_sub_device_runs_only_on_its_own_cpu_and_its_threads_end_with_it() {
    let machine = machine(2);
    let expected = [machine.cpus[0], machine.cpus[1 % machine.cpus.len()]];
    machine.topology.set(Default::default()).unwrap();
    for (child, cpu) in
        CpuDevice::root(machine).partition(&Scheme::Equally(1)).unwrap().children.into_iter().zip(expected)
    {
        let (mut stream, masks) = (child.open_stream(Default::default()).unwrap(), Mutex::new(Vec::new()));
        run(&mut *stream, NEEDS, 3, &|_| masks.lock().push(Mask::of_this_thread().unwrap().cpus()));
        assert_eq!(masks.into_inner(), [[cpu]; 3]);

        unsafe extern "C" fn note_thread(id: *mut c_void) {
            // SAFETY: the argument is the `pid_t` below.
            unsafe { *id.cast() = libc::gettid() };
        }
        let mut worker: libc::pid_t = 0;
        let call = Command::Call { function: note_thread, argument: (&raw mut worker).cast() };
        // SAFETY: `worker` outlives the wait.
        let value = unsafe { stream.submit(&[call], &[], Observe::default()) }.unwrap();
        stream.timeline().wait(value);
        let is_alive = || std::fs::exists(format!("/proc/self/task/{worker}")).unwrap();
        assert!(is_alive());
        drop((stream, child));
        assert!(eventually(|| !is_alive()));
    }
}

#[test]
fn a_partition_that_fails_midway_leaves_no_child() {
    let device = CpuDevice::root(machine(4));
    device.machine.topology.set(Default::default()).unwrap();
    assert!(device.partition(&Scheme::ByCounts(vec![1, 1, 3])).is_err());
    assert_eq!(Arc::strong_count(&device.machine), 1);
}

#[test]
fn a_numa_sub_device_s_memory_prefers_its_node() {
    let machine = Machine { cpus: vec![0, 1, 2, 3], ..machine(4) };
    machine.topology.set(synthetic(&[0, 1], 1, 1).into()).unwrap();
    let root = CpuDevice::root(machine);
    let policy_of = |device: &dyn Device| {
        const OF_ADDRESS: usize = 2;
        let buffer =
            device.allocate(&MemoryRequest { bytes: 1 << 16, alignment: 128, placement: Placement::Device }).unwrap();
        let (mut mode, mut nodes) = (-1, [0u64; 16]);
        // SAFETY: the kernel writes one integer and at most this many bits.
        let status = unsafe {
            libc::syscall(libc::SYS_get_mempolicy, &mut mode, &mut nodes, 1024usize, buffer.address(), OF_ADDRESS)
        };
        (status == 0).then_some((mode, nodes[0]))
    };
    // Containers often forbid these calls.
    if let Some(policy) = policy_of(&root) {
        assert_eq!(policy, (libc::MPOL_DEFAULT, 0));
        let children = root.partition(&Scheme::ByAffinity(AffinityDomains::NUMA)).unwrap().children;
        assert_eq!(policy_of(&*children[0]), Some((libc::MPOL_PREFERRED, 1)));
    }
}

#[test]
fn buffers_are_aligned_and_together_fit_the_device() {
    let device = CpuDevice::root(Machine { budget: Arc::new(budget::Budget::of(10 << 20)), ..machine(1) });
    let allocate =
        |bytes, alignment| device.allocate(&MemoryRequest { bytes, alignment, placement: Placement::Device });
    for (bytes, alignment) in [(1, 128), (5000, 4096), (6 << 20, 128), (6 << 20, 8192), (3 << 20, 4 << 20)] {
        let buffer = allocate(bytes, alignment).unwrap();
        assert_eq!(buffer.address() % alignment as u64, 0);
        // SAFETY: the buffer is this long.
        unsafe { buffer.host_pointer().unwrap().write_bytes(1, bytes) };
        assert_eq!(allocate(10 << 20, 128).err(), Some(Error::OutOfDeviceMemory));
    }
    assert!(allocate(10 << 20, 128).is_ok());
    assert_eq!(allocate(usize::MAX, 128).err(), Some(Error::OutOfDeviceMemory));
}

#[test]
fn a_small_overrun_harms_no_other_buffer() {
    let device = CpuDevice::root(machine(1));
    let sizes = [4, 4, 100, 100, 4096, 4096, 2 << 20, 2 << 20];
    let allocate = |bytes| device.allocate(&MemoryRequest { bytes, alignment: 128, placement: Placement::Device });
    let buffers = sizes.map(|bytes| allocate(bytes).unwrap());
    let with_overrun = |index: usize| {
        // SAFETY: this is the slack that is under test.
        unsafe { std::slice::from_raw_parts_mut(buffers[index].host_pointer().unwrap().as_ptr(), sizes[index] + 1024) }
    };
    (0..sizes.len()).for_each(|index| with_overrun(index).fill(index as u8));
    assert!((0..sizes.len()).all(|index| with_overrun(index).iter().all(|&byte| byte == index as u8)));
}

#[test]
fn the_slack_of_a_large_buffer_takes_no_memory() {
    const BYTES: usize = 32 << 20;
    let request = MemoryRequest { bytes: BYTES, alignment: 128, placement: Placement::Device };
    let buffer = CpuDevice::root(machine(1)).allocate(&request).unwrap();
    let start = buffer.host_pointer().unwrap().as_ptr();
    let page_bytes = rustix::param::page_size();
    let first_page = start.wrapping_sub(BYTES / 8).map_addr(|address| address / page_bytes * page_bytes);
    let mut pages = vec![0u8; (BYTES + BYTES / 4) / page_bytes];
    // SAFETY: the buffer is this long, and `mincore` writes a byte for each page, or fails if one is not mapped.
    unsafe {
        start.write_bytes(1, BYTES);
        assert_eq!(libc::mincore(first_page.cast(), pages.len() * page_bytes, pages.as_mut_ptr()), 0);
    }
    // The buffer is staggered within its first huge page.
    let resident = pages.iter().filter(|&page| page & 1 == 1).count() * page_bytes;
    assert!(resident <= BYTES + (128 << 10), "{resident}");
}

#[test]
fn scratch_memory_stays_in_place_as_ordinary_kernels_ask_for_more() {
    let mut scratch = memory::Scratch::default();
    let first = scratch.reserve(64).unwrap();
    // SAFETY: the byte has just been reserved. A new mapping would have a zero there, even at the same address.
    unsafe { first.write(7) };
    let later = scratch.reserve(256 << 10).unwrap();
    // SAFETY: as above.
    assert_eq!((later, unsafe { later.read() }), (first, 7));
}

#[test]
fn local_memory_has_slack_of_its_own_on_both_sides() {
    const SLACK: usize = 256 << 10;
    let mut areas = [(); 3].map(|()| memory::Scratch::default());
    let starts = areas.each_mut().map(|area| area.reserve(4096).unwrap());
    // SAFETY: this is the slack that is under test.
    let with_slack =
        |index: usize| unsafe { std::slice::from_raw_parts_mut(starts[index].sub(SLACK), 4096 + 2 * SLACK) };
    (0..3).for_each(|index| with_slack(index).fill(index as u8));
    assert!((0..3).all(|index| with_slack(index).iter().all(|&byte| byte == index as u8)));
}
