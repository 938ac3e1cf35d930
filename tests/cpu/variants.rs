//! Code that is made for a kernel's launches: when it comes, when it must not run, and what the next run starts with.

use std::path::Path;

use serde_json::Value;

use crate::support::cl::{CL_DEVICE_PARTITION_EQUALLY, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE};
use crate::support::{self, Buffer, CommandBuffer, Device, Kernel, Session};

const ROWS: usize = 256;

/// With separate buffers the sums stay in registers, which is wrong if `sums` is also `table`.
const SOURCE: &str = "kernel void row_sums(global uint *sums, global const uint *table, int columns) {
    int row = get_global_id(0), last = row * columns + columns - 1;
    for (int column = 0; column < columns; column++) sums[last] += table[row * columns + column];
}";

struct Workload {
    session: Session,
    kernel: Kernel,
}

impl Workload {
    fn new() -> Workload {
        Workload::on(crate::session())
    }

    fn on(session: Session) -> Workload {
        Workload { kernel: session.build(SOURCE, "").kernel("row_sums"), session }
    }

    fn table(&self, columns: usize) -> Buffer<u32> {
        self.session.buffer(&(0..(ROWS * columns) as u32).collect::<Vec<_>>())
    }

    fn check(&self, columns: usize, is_in_place: bool) {
        let table = self.table(columns);
        let sums = if is_in_place { table.clone() } else { self.table(columns) };
        self.session.run(&self.kernel, &[&sums, &table, &(columns as i32)], &[ROWS], None);
        check_sums(&self.session.read(&sums), columns, is_in_place);
    }
}

/// The last element of a row has had the whole row added to it. In place, that ends by adding the sum to itself.
fn check_sums(found: &[u32], columns: usize, is_in_place: bool) {
    for (row, found) in found.chunks(columns).enumerate() {
        let elements = (row * columns) as u32..((row + 1) * columns) as u32;
        let (last, sum) = (elements.end - 1, elements.sum::<u32>());
        assert_eq!(found[columns - 1], sum + if is_in_place { sum } else { last }, "row {row} of {columns} columns");
    }
}

/// The details of the trace's spans whose `field` is `value`.
pub fn spans(trace: &Path, field: &str, value: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(trace).unwrap_or("[".into());
    let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line.trim_end_matches(',')).ok());
    events.filter(|event| event[field] == value).map(|event| event["args"].clone()).collect()
}

/// Returns whether this is the parent.
fn in_child(variants: &str, folder: &Path, body: impl FnOnce(&Path)) -> bool {
    let (trace, cache) = (folder.join("trace"), folder.join("cache"));
    _ = std::fs::remove_file(&trace);
    let settings = [
        ("AMDOCL_CPU_VARIANTS", variants),
        ("AMDOCL_TRACE", trace.to_str().unwrap()),
        ("AMDOCL_CACHE_DIR", cache.to_str().unwrap()),
    ];
    support::isolated(&settings, || body(std::env::var_os("AMDOCL_TRACE").unwrap().as_ref())).is_some()
}

#[test]
fn a_variant_runs_only_where_its_facts_hold_and_a_changed_argument_is_let_go() {
    in_child("priced", tempfile::tempdir().unwrap().path(), |trace| {
        let workload = Workload::new();
        for (columns, is_in_place) in [(64, false), (64, false), (50, false), (30, false), (64, true), (64, false)] {
            workload.check(columns, is_in_place);
        }
        let facts: Vec<_> = spans(trace, "cat", "variant").into_iter().map(|span| span["facts"].clone()).collect();
        let expected = [(2, 1), (2, 1), (2, 0), (2, 0), (0, 0), (2, 1)].map(|(buffers, integers)| {
            format!("grid 256 x 1 x 1, {buffers} separate buffers, {integers} fixed integers")
        });
        assert_eq!(facts, expected);
        assert_eq!(spans(trace, "name", "specialize row_sums").len(), 3);
    });
}

#[test]
fn a_kernel_has_only_so_many_variants() {
    in_child("priced", tempfile::tempdir().unwrap().path(), |trace| {
        let session = crate::session();
        let source = "kernel void sizes(global uint *a) { a[get_global_id(0)] = get_local_size(0); }";
        let (kernel, out) = (session.build(source, "").kernel("sizes"), session.zeroed::<u32>(20 << 12));
        for group in 1..=20 {
            session.run(&kernel, &[&out], &[group << 12], Some(&[group]));
            assert_eq!(session.read(&out)[..group << 12], vec![group as u32; group << 12]);
        }
        assert_eq!(spans(trace, "name", "specialize sizes").len(), 8);
    });
}

/// The first run goes on until its trial is over, however long the compiler takes.
#[test]
fn plans_are_timed_and_the_next_run_takes_up_the_trial() {
    let folder = tempfile::tempdir().unwrap();
    let run = |trace: &Path| {
        let workload = Workload::new();
        let is_first_run = spans(trace, "name", "build")[0]["cache"] == "miss";
        let has_losers = |span: &Value| span["why"].as_str().unwrap().contains("times as long");
        let compiled = || {
            let jobs = spans(trace, "name", "specialize row_sums").into_iter();
            Vec::from_iter(jobs.filter(|it| it["cache"] == "miss").map(|it| it["plan"].to_string()))
        };
        let first_plans = trace.with_file_name("plans");
        workload.check(2048, false);
        if is_first_run {
            while !spans(trace, "cat", "variant").last().is_some_and(has_losers) {
                workload.check(2048, false);
            }
            // The cache is written in the background, by a thread that ends with its last task.
            let is_writer = |task: std::fs::DirEntry| {
                std::fs::read(task.path().join("comm")).is_ok_and(|name| name.starts_with(b"amdocl-variants"))
            };
            while std::fs::read_dir("/proc/self/task").unwrap().flatten().any(is_writer) {
                std::thread::yield_now();
            }
            std::fs::write(first_plans, compiled().join("\n")).unwrap();
        } else {
            assert_eq!(spans(trace, "cat", "variant").len(), 1, "the first launch has a family");
            let (before, now) = (std::fs::read_to_string(first_plans).unwrap(), compiled());
            assert!(before.contains("width"), "{before}");
            assert!(before.lines().all(|plan| !now.iter().any(|again| again == plan)), "{before} and then {now:?}");
        }
    };
    if in_child("timed", folder.path(), run) {
        in_child("timed", folder.path(), run);
    }
}

#[test]
fn variants_run_in_command_buffers_and_on_sub_devices_with_no_cache() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace");
    let settings = [
        ("AMDOCL_CPU_VARIANTS", "all"),
        ("AMDOCL_CPU_COMPUTE_UNITS", "4"),
        ("AMDOCL_CACHE_SIZE", "0"),
        ("AMDOCL_TRACE", trace.to_str().unwrap()),
    ];
    let parent = support::isolated(&settings, || {
        let halves = Device::cpu().try_partition(&[CL_DEVICE_PARTITION_EQUALLY as isize, 2, 0]).unwrap();
        let workload = Workload::on(Session::on(halves.into_iter().next().unwrap()));
        let (sums, table) = (workload.table(100), workload.table(100));
        workload.kernel.set_all(&[&sums, &table, &100i32]);
        CommandBuffer::of(&workload.session.queue, |buffer| _ = buffer.launch(&workload.kernel, ROWS))
            .enqueue(&workload.session.queue);
        check_sums(&workload.session.read(&sums), 100, false);
    });
    if parent.is_some() {
        let ran = spans(&trace, "cat", "variant");
        assert!(matches!(&ran[..], [only] if only["code"].as_str().unwrap().contains("blocks of 4")), "{ran:?}");
    }
}

#[test]
fn the_width_of_one_kernel_can_be_set() {
    support::isolated(&[("AMDOCL_CPU_WIDTH", "64,other=16,row_sums=32")], || {
        let workload = Workload::new();
        let width = |kernel: &Kernel| -> usize {
            kernel.group_info(&workload.session.device, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
        };
        let unnamed = workload.session.build("kernel void unnamed(global int *a) { a[get_global_id(0)]++; }", "");
        assert_eq!((width(&workload.kernel), width(&unnamed.kernel("unnamed"))), (32, 64));
        workload.check(40, false);
    });
}
