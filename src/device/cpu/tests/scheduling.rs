//! How work is shared among more units than the machine has. Threads meet and count; nothing is timed.

use std::sync::Condvar;

use super::*;

/// Where a number of threads wait for each other, round after round.
#[derive(Default)]
struct Meeting {
    arrivals: Mutex<u64>,
    bell: Condvar,
}

impl Meeting {
    /// Whether `threads` came.
    fn attend(&self, threads: u64) -> bool {
        let mut arrivals = self.arrivals.lock();
        *arrivals += 1;
        let end = arrivals.next_multiple_of(threads);
        self.bell.notify_all();
        !self.bell.wait_timeout_while(arrivals, Duration::from_secs(60), |count| *count < end).unwrap().1.timed_out()
    }
}

#[test]
fn every_unit_joins_a_launch_even_from_sleep() {
    let mut stream = stream(48);
    for _ in 0..3 {
        let meeting = Meeting::default();
        run(&mut *stream, NEEDS, 48, &|_| assert!(meeting.attend(48)));
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn units_that_keep_pace_each_run_one_stretch_of_neighbours_and_the_same_one_every_time() {
    const UNITS: u64 = 12;
    const EACH: u64 = 20;
    // This keeps the thread that waits out of the work, so that the same threads attend every meeting.
    let hints = Hints { throttle: Level::Low, ..Hints::default() };
    let mut stream = CpuDevice::root(machine(UNITS as u32)).open_stream(hints).unwrap();
    for _ in 0..3 {
        let (meeting, done) = (Meeting::default(), Mutex::new(Vec::new()));
        run(&mut *stream, NEEDS, (UNITS * EACH) as usize, &|group| {
            done.lock().push((std::fs::read_to_string("/proc/thread-self/comm").unwrap(), group));
            assert!(meeting.attend(UNITS));
        });
        let done = done.into_inner();
        for unit in 0..UNITS {
            let own = done.iter().filter(|(name, _)| *name == format!("amdocl-cpu-{unit}\n")).map(|(_, group)| *group);
            assert!(own.eq(unit * EACH..(unit + 1) * EACH), "{done:?}");
        }
    }
}

#[test]
fn a_slow_group_holds_up_only_the_piece_that_it_is_in() {
    const GROUPS: u64 = 16 * 64;
    const PIECE: u64 = 64 / 8;
    let mut stream = stream(16);
    for slow in [0, 64, 500, GROUPS - 1] {
        let done = AtomicU64::new(0);
        run(&mut *stream, NEEDS, GROUPS as usize, &|group| {
            assert!(group != slow || eventually(|| done.load(SeqCst) >= GROUPS - PIECE));
            done.fetch_add(1, SeqCst);
        });
        assert_eq!(done.into_inner(), GROUPS);
    }
}

const ORDERED: Needs = Needs { sees_group_order: true, ..NEEDS };

#[test]
fn chains_of_groups_end_with_more_streams_than_units() {
    for units in [1, 2, 5] {
        let device = CpuDevice::root(machine(units));
        let run_chains = || {
            let mut stream = device.open_stream(Default::default()).unwrap();
            for _ in 0..5 {
                let turn = AtomicU64::new(0);
                run(&mut *stream, ORDERED, 200, &|group| {
                    assert!(eventually(|| turn.load(SeqCst) == group));
                    turn.store(group + 1, SeqCst);
                });
                assert_eq!(turn.into_inner(), 200);
            }
        };
        thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(run_chains))));
    }
}

#[test]
fn units_that_keep_pace_run_ordered_groups_side_by_side() {
    const UNITS: u64 = 6;
    let hints = Hints { throttle: Level::Low, ..Hints::default() };
    let mut stream = CpuDevice::root(machine(UNITS as u32)).open_stream(hints).unwrap();
    let (meeting, started) = (Meeting::default(), Mutex::new(Vec::new()));
    run(&mut *stream, ORDERED, 20 * UNITS as usize, &|group| {
        started.lock().push(group / UNITS);
        // A group this long is taken by itself.
        thread::sleep(Duration::from_micros(100));
        assert!(meeting.attend(UNITS));
    });
    assert!(started.into_inner().is_sorted());
}

#[test]
fn a_launch_does_not_wait_for_workers_that_cannot_come() {
    let device = CpuDevice::root(machine(6));
    let open = || device.open_stream(Default::default()).unwrap();
    let (meeting, done) = (Meeting::default(), AtomicU64::new(0));
    let stay_away = |_| assert!(meeting.attend(7) && meeting.attend(7));
    let busy = enqueue(&mut *open(), 6, &[], &stay_away);
    assert!(meeting.attend(7));
    run(&mut *open(), NEEDS, 1000, &|_| _ = done.fetch_add(1, SeqCst));
    assert_eq!(done.into_inner(), 1000);
    assert!(meeting.attend(7));
    assert_eq!(wait(busy), None);
}

#[test]
fn a_suggested_size_leaves_several_groups_of_whole_vectors_for_every_unit() {
    let sizes = [[1 << 16, 1, 1], [1 << 24, 1, 1], [1_000_000, 1, 1], [1920, 1080, 1], [8, 50_000, 1], [64, 64, 64]];
    for compute_units in [2, 6, 16, 96, 384] {
        for has_barriers in [false, true] {
            let kernel = Kernel { compute_units, ..kernel(each_item, Needs { has_barriers, ..NEEDS }) };
            for size in sizes {
                let group = kernel.suggest_group_size(size, true);
                let groups: usize = (0..3).map(|axis| size[axis] / group[axis]).product();
                let is_fair = groups >= 16 * compute_units && group[0].is_multiple_of(NEEDS.width as usize);
                assert!(is_fair, "{group:?} for {size:?} on {compute_units} units");
            }
            // A few long work-items, as in a search, are better spread than packed into vectors.
            assert_eq!(kernel.suggest_group_size([compute_units, 1, 1], true), [1, 1, 1]);
        }
    }
}
