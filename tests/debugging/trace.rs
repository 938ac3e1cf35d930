//! `AMDOCL_TRACE`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::cl::*;
use crate::support::*;

const SOURCE: &str = "kernel void step_up(global uint *a) { a[get_global_id(0)]++; }";

/// Also checks what Perfetto demands: that the spans of a row nest or lie apart.
fn read(file: &Path) -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_str(&(std::fs::read_to_string(file).unwrap() + "]")).unwrap();
    let spans: Vec<_> = events.iter().filter(|event| event["ph"] == "X").collect();
    for (a, b) in spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b))) {
        let ([a_start, a_end], [b_start, b_end]) = (times(a), times(b));
        let is_one_row = (&a["pid"], &a["tid"]) == (&b["pid"], &b["tid"]);
        assert!(!(is_one_row && a_start < b_start && b_start < a_end && a_end < b_end), "{a}\n{b}");
    }
    events
}

fn times(span: &Value) -> [f64; 2] {
    let start = span["ts"].as_f64().unwrap();
    [start, start + span["dur"].as_f64().unwrap()]
}

fn spans<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["ph"] == "X" && event["name"] == name).collect()
}

fn row_name<'a>(events: &'a [Value], span: &Value) -> &'a str {
    let names = |event: &&Value| event["name"] == "thread_name" && event["tid"] == span["tid"];
    events.iter().find(names).unwrap()["args"]["name"].as_str().unwrap()
}

fn now() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

fn run_once() {
    let session = Session::on(Device::cpu());
    session.run(&session.build(SOURCE, "").kernel("step_up"), &[&session.zeroed::<u32>(8)], &[8], None);
}

#[test]
fn builds_and_the_commands_of_both_devices_are_on_the_hosts_clock() {
    let folder = crate::scratch("both");
    let (file, cache) = (folder.join("trace.json"), folder.join("cache"));
    let variables = [("AMDOCL_TRACE", file.to_str().unwrap()), ("AMDOCL_CACHE_DIR", cache.to_str().unwrap())];
    simulated("gfx1100", &variables, || {
        let (began, devices) = (now(), [Device::cpu(), Device::gpu()]);
        let context = Context::new(&[&devices[0], &devices[1]]);
        context.build(SOURCE, "");
        let (kernel, a) = (context.build(SOURCE, "").kernel("step_up"), context.buffer(&[0u32; 64]));
        kernel.set_all(&[&a]);
        for device in &devices {
            let queue = context.queue(device, 0);
            queue.fill(&a, 1, &[]);
            queue.try_launch(&kernel, None, &[64, 1], Some(&[16, 1]), &[]).unwrap();
            CommandBuffer::of(&queue, |commands| _ = [32, 8].map(|size| commands.launch(&kernel, size)))
                .enqueue(&queue);
            assert_eq!(queue.read(&a)[0], 4);
        }
        assert_eq!(context.queue(&devices[0], 0).read(&a)[0], 4);

        let (events, ended) = (read(&file), now());
        let details = |name, key| spans(&events, name).iter().map(|span| span["args"][key].clone()).collect::<Value>();
        // The GPU goes on to build kernels of its own.
        assert_eq!(details("build", "cache").as_array().unwrap()[..4], ["miss", "miss", "hit", "hit"]);
        assert_eq!(details("build", "kernels")[0], json!(["step_up"]));
        // A spare core and a launch that waits for it each leave a span, so their number and order vary.
        assert!(details("generate step_up", "target").as_array().unwrap().contains(&json!("gfx1100")));
        assert_eq!(details("step_up", "global_size"), json!([[64, 1], [32], [8], [64, 1], [32], [8]]));
        assert_eq!(details("step_up", "local_size")[3], json!([16, 1]));
        assert_eq!(details("FILL_BUFFER", "bytes"), json!([256, 256]));
        assert_eq!(details("READ_BUFFER", "bytes"), json!([256, 256, 256]));
        assert!(spans(&events, "transfer").iter().any(|span| row_name(&events, span).contains("gfx1100")));
        for (index, device) in devices.iter().enumerate() {
            let (launches, buffer) =
                (&spans(&events, "step_up")[3 * index..][..3], spans(&events, "COMMAND_BUFFER_KHR")[index]);
            let title = format!("queue {} on {}", index + 1, device.info_text(CL_DEVICE_NAME));
            assert!(launches.iter().all(|span| row_name(&events, span) == title));
            let ([first, second, third], [start, end]) = ([0, 1, 2].map(|i| times(launches[i])), times(buffer));
            let order = [&[began][..], &first, &[start], &second, &third, &[end, ended]].concat();
            assert!(order.is_sorted(), "{order:?}");
        }
    });
}

#[test]
fn processes_share_the_file_and_a_crash_loses_nothing() {
    let file = crate::scratch("processes").join("trace.json");
    isolated(&[("AMDOCL_TRACE", file.to_str().unwrap())], || {
        let in_child = |end: fn()| match unsafe { libc::fork() } {
            0 => {
                unsafe { libc::alarm(300) };
                _ = std::panic::catch_unwind(|| [run_once, end].map(|step| step()));
                unsafe { libc::_exit(0) }
            }
            child => child,
        };
        // The first two race to make the file, and the last inherits it.
        let mut processes = vec![in_child(|| {}), in_child(|| _ = unsafe { libc::raise(libc::SIGKILL) })];
        run_once();
        processes.push(in_child(|| {}));
        processes.iter().for_each(|&child| assert_eq!(unsafe { libc::waitpid(child, &mut 0, 0) }, child));
        processes.push(std::process::id() as i32);

        let events = read(&file);
        for process in processes {
            let count = |phase, name| {
                events.iter().filter(|it| it["pid"] == process && it["ph"] == phase && it["name"] == name).count()
            };
            assert_eq!([count("M", "process_name"), count("i", "step_up"), count("X", "step_up")], [1; 3]);
        }
    });
}

#[test]
fn a_file_that_is_no_trace_is_left_alone_with_one_warning() {
    let file = crate::scratch("foreign").join("notes");
    std::fs::write(&file, "my notes").unwrap();
    let Some(output) = isolated(&[("AMDOCL_TRACE", file.to_str().unwrap())], run_once) else { return };
    let warning = format!("amdocl: cannot trace to {}: it holds something other than a trace\n", file.display());
    assert_eq!(String::from_utf8_lossy(&output.stderr), warning);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "my notes");
}
