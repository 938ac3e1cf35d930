//! `AMDOCL_CPU_CHECK_BOUNDS`.

use std::ffi::{CStr, c_char, c_void};
use std::process::Output;
use std::sync::Mutex;

use crate::support::cl::*;
use crate::support::*;

static REPORTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

extern "C" fn listen(text: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    REPORTS.lock().unwrap().push(unsafe { CStr::from_ptr(text) }.to_string_lossy().into());
}

fn checked(variables: &[(&str, &str)], body: impl FnOnce(&Session)) -> Option<Output> {
    isolated(&[&[("AMDOCL_CPU_CHECK_BOUNDS", "1")], variables].concat(), || {
        let device = Device::cpu();
        let context = Context::with_callback(&device, listen);
        body(&Session { queue: context.queue(&device, 0), context, device })
    })
}

/// What the context's callback is told, if the event fails.
fn outcome(event: Event) -> Option<String> {
    event.try_wait().err()?;
    assert_eq!(event.status(), CL_OUT_OF_RESOURCES);
    // It may come from the callback thread. A report that never comes ends at the alarm.
    unsafe { libc::alarm(600) };
    loop {
        match REPORTS.lock().unwrap().drain(..).find(|report| report.starts_with("out of bounds")) {
            Some(report) => return Some(report),
            None => std::thread::yield_now(),
        }
    }
}

fn launch(session: &Session, kernel: &Kernel, arguments: &[&dyn Argument], items: usize) -> Option<String> {
    kernel.set_all(arguments);
    outcome(session.queue.try_launch(kernel, None, &[items], Some(&[items]), &[]).unwrap())
}

const PRELUDE: &str = "typedef struct { int v[8]; } Eight; constant int table[32] = {1, 2}, next_table[32] = {3}; \
    global int variable[32], next_variable[32]; global int *global kept; \
    int *advance(int *p, int i) { return p + i; }";

/// Each is in bounds with `n` of 31 and just out of bounds with 32, and comes with part of its report.
const CASES: &[(&str, &str)] = &[
    ("a[n] = 7;", "writes 4 bytes at offset 128 of argument `a`, which has 128 bytes"),
    ("b[0] = a[31 - n];", "reads 4 bytes at offset -4 of argument `a`"),
    ("b[0] = c[n];", "of argument `c`"),
    ("l[n] = 7; barrier(CLK_LOCAL_MEM_FENCE); b[0] = l[0];", "of argument `l`"),
    ("b[0] = table[n] + next_table[n & 1];", "of `table`"),
    ("variable[n] = next_variable[0];", "of `variable`"),
    ("local int x[32], y[32]; y[0] = 1; x[n] = 7; b[0] = y[n & 1];", "of `x`"),
    ("int x[32], y[32] = {}; x[n] = 7; b[0] = y[n & 1];", "of the private array declared at <source>:"),
    ("int x[32]; if (n == 32) x[32] = 7;", "at offset 128 of the private array"),
    ("int x[32], i = 32; if (n == 32) b[0] = x[i];", "at offset 128 of the private array"),
    ("if (n == 32) b[0] = table[32];", "of `table`"),
    ("atomic_add(a + n, 1);", "updates 4 bytes at offset 128"),
    ("atomic_cmpxchg(l + n, 0, 1);", "updates 4 bytes at offset 128 of argument `l`"),
    ("b[0] = atomic_load((global atomic_int *)a + n);", "reads 4 bytes at offset 128"),
    ("b[0] = vload4(0, a + n - 3).x;", "reads 16 bytes at offset 116"),
    ("vstore8((int8)7, 0, a + n - 7);", "writes 32 bytes at offset 100"),
    ("vstore3((int3)0, 0, a + n - 2);", "at offset 128"),
    ("vstore_half(1.0f, 2 * n, (global half *)a);", "writes 2 bytes at offset 128"),
    ("event_t e = async_work_group_copy(l, a + 1, n, 0); wait_group_events(1, &e);", "reads 4 bytes at offset 128"),
    ("event_t e = async_work_group_copy(l + 1, a, n, 0); wait_group_events(1, &e);", "of argument `l`"),
    ("*(global Eight *)(a + n - 7) = *(global Eight *)b;", "writes 32 bytes at offset 100"),
    ("Eight e = *(global Eight *)(a + n - 7); b[0] = e.v[n & 7];", "reads 32 bytes at offset 100"),
    ("(n > 8 ? a : b)[n] = 7;", "of argument `a`"),
    ("global int *p = b; for (int i = 0; i < n; i++) p = i ? p + 1 : a + 1; *p = 7;", "of argument `a`"),
    ("b[0] = advance(a, 8)[n - 8];", "of argument `a`"),
    ("while (a[n - 31 + b[0]] != 12345 && ++b[0] < 32);", "of argument `a`"),
    ("global int *p[2] = {a, a + 1}; p[n & 1][n - (n & 1)] = 7;", "at offset 128 of the object"),
    ("global int *p[2] = {a - 9999, a - 9999}; p[n & 1][n + 9999] = 7;", "at offset 128 of the object"),
    ("int x[32], y[32], *p[4] = {x, x, y, y}; p[n & 1][n] = 7;", "at offset 128 of the object"),
    ("kept = a + 4; barrier(CLK_GLOBAL_MEM_FENCE); kept[n - 4] = 7;", "at offset 128 of the object"),
    ("((global int *)((ulong)a + 8))[n - 2] = 7;", "at offset 128 of the object"),
    ("*(n == 31 ? a : 0) = 7;", "of a null or unset pointer"),
    ("a[n] = sub_group_reduce_add(n);", "of argument `a`"),
];

fn check_cases(session: &Session, cases: impl Iterator<Item = &'static (&'static str, &'static str)> + Clone) {
    let kernel = |(number, (body, _)): (usize, &(&str, &str))| {
        format!(
            "\nkernel void k{number}(global int *a, global int *b, constant int *c, local int *l, int n) {{ {body} }}"
        )
    };
    let source = PRELUDE.to_owned() + &cases.clone().enumerate().map(kernel).collect::<String>();
    let program = session.build(source, "-cl-std=CL3.0");
    for (number, (body, part)) in cases.enumerate() {
        let (parent, kernel) = (session.zeroed::<i32>(96), program.kernel(&format!("k{number}")));
        let a = parent.try_part(32..64, 0).unwrap();
        let run = |n: i32| launch(session, &kernel, &[&a, &session.zeroed::<i32>(32), &a, &Local(128), &n], 1);
        let report = run(32).unwrap_or_else(|| panic!("no report for {body}"));
        let place = format!("work-item (0, 0, 0) of kernel `k{number}` at <source>:{}:", number + 2);
        assert!(report.contains(&place) && report.contains(part), "{body}\n{report}");
        assert_eq!(session.read(&parent), [0; 96], "{body}");
        assert_eq!(run(31), None, "{body}");
    }
}

#[test]
fn each_kind_of_access_is_refused_just_past_the_end_and_not_before() {
    checked(&[], |session| check_cases(session, CASES.iter()));
}

#[test]
fn so_it_is_in_vectors() {
    checked(&[("AMDOCL_CPU_WIDTH", "8")], |session| check_cases(session, CASES.iter().step_by(3)));
}

const FILL: &str = "kernel void fill(global int *a) {\n    a[get_global_id(0)] = 1;\n}";

#[test]
fn the_least_work_item_is_named_and_the_others_do_their_work() {
    let report = "out of bounds: work-item (1000, 0, 0) of kernel `fill` at <source>:2:25 writes 4 bytes at offset 4000 \
        of argument `a`, which has 4000 bytes; 999000 work-items in all went out of bounds";
    let output = checked(&[], |session| {
        let (a, kernel) = (session.zeroed::<i32>(1000), session.build(FILL, "").kernel("fill"));
        kernel.set_all(&[&a]);
        assert_eq!(outcome(session.queue.launch(&kernel, &[1_000_000], &[])).unwrap(), report);
        assert_eq!(session.read(&a), [1; 1000]);
    });
    output.inspect(|output| assert_eq!(String::from_utf8_lossy(&output.stderr), format!("amdocl: {report}\n")));
}

#[test]
fn a_command_buffer_is_checked_each_time() {
    checked(&[], |session| {
        let (a, kernel) = (session.zeroed::<i32>(4), session.build(FILL, "").kernel("fill"));
        kernel.set_all(&[&a]);
        let commands = CommandBuffer::of(&session.queue, |commands| _ = commands.launch(&kernel, 5));
        (0..2).for_each(|_| assert!(outcome(commands.enqueue(&session.queue)).unwrap().ends_with("has 16 bytes")));
    });
}

#[test]
fn shared_memory_is_checked_and_the_systems_is_left_alone() {
    checked(&[], |session| {
        let source = "kernel void k(global int *p, global int *global *q, int i, int j) { p[i] = 1; (*q)[j] = 2; }";
        let kernel = session.build(source, "-cl-std=CL3.0").kernel("k");
        let shared = unsafe { clSVMAlloc(session.context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0) }.cast::<i32>();
        let run = |pointer: *mut i32, i: i32, j: i32| {
            let holder = session.buffer(&[pointer as u64]);
            check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, pointer.cast()) }).unwrap();
            (1..).zip([&holder as &dyn Argument, &i, &j]).for_each(|(index, it)| kernel.try_set(index, it).unwrap());
            outcome(session.queue.launch(&kernel, &[1], &[]))
        };
        let middle = shared.wrapping_add(8);
        assert_eq!(run(middle, -8, 7), None);
        assert!(run(middle, 8, 0).unwrap().ends_with("at offset 64 of argument `p`, which has 64 bytes"));
        assert!(run(middle, 0, -9).unwrap().contains("at offset -4 of the object"));
        let mut own = [0; 3];
        assert_eq!((run(own.as_mut_ptr(), 1, 2), own), (None, [0, 1, 2]));
    });
}

#[test]
fn a_child_kernel_is_checked() {
    checked(&[], |session| {
        let source = "kernel void k(global int *a, int n) {
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^(local void *l) {
                ((local int *)l)[n % 100] = 1;
                a[n / 100] = 1;
            }, 16u); }";
        let bits = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE_DEFAULT;
        let _queue = session.context.try_queue(&session.device, &[CL_QUEUE_PROPERTIES.into(), bits, 0]).unwrap();
        let (a, kernel) = (session.zeroed::<i32>(4), session.build(source, "-cl-std=CL3.0").kernel("k"));
        assert_eq!(launch(session, &kernel, &[&a, &303], 1), None);
        assert!(launch(session, &kernel, &[&a, &4], 1).unwrap().contains("<source>:3:"));
        assert!(launch(session, &kernel, &[&a, &400], 1).unwrap().contains("<source>:4:"));
    });
}

#[test]
fn nobody_waits_for_ever_for_a_stopped_work_item() {
    checked(&[], |session| {
        let source = "kernel void k(global int *lock) {
            while (atomic_xchg(lock, 1));
            lock[1] = 0;
            atomic_xchg(lock, 0);
            barrier(CLK_GLOBAL_MEM_FENCE);
        }";
        let report = launch(session, &session.build(source, "").kernel("k"), &[&session.zeroed::<i32>(1)], 4);
        assert!(report.unwrap().contains("work-item (0, 0, 0) of kernel `k` at <source>:3:"));
    });
}

#[test]
fn functions_too_large_to_inline_are_checked() {
    checked(&[], |session| {
        let source = "#define TEN(X) X X X X X X X X X X
            typedef struct { uint v[4]; } Four;
            uint inner(uint *p, Four f, uint i, uint x) { TEN(TEN(x = (x ^ x >> 3) * 5 + 1; x ^= x << 7;))
                return p[i & 255] + f.v[i >> 8] + x; }
            uint outer(uint *p, Four f, uint i, uint x) { TEN(TEN(x = inner(p, f, i, x);)) return x; }
            kernel void k(global uint *out, uint n) {
                uint x[4] = {}, id = get_global_id(0); Four f = {};
                out[id] = outer(x, f, id == 2 ? n : 0, 1) | 1;
            }";
        let kernel = session.build(source, "-cl-std=CL3.0").kernel("k");
        for (n, is_bad) in [(3 + (3 << 8), false), (4, true), (4u32 << 8, true)] {
            let out = session.zeroed::<u32>(4);
            let report = launch(session, &kernel, &[&out, &n], 4).unwrap_or_default();
            let is_placed = report.contains("work-item (2, 0, 0) of kernel `k` at <source>:4:");
            assert_eq!(is_placed && report.ends_with("16 bytes"), is_bad, "{report}");
            assert_eq!(session.read(&out).iter().map(|&it| it == 0).collect::<Vec<_>>(), [false, false, is_bad, false]);
        }
    });
}

#[test]
fn code_without_checks_is_taken_from_neither_the_cache_nor_a_binary() {
    let file = crate::scratch("binary").join("fill");
    if !file.exists() {
        let program = Session::on(Device::cpu()).build(FILL, "");
        program.kernel("fill");
        std::fs::write(&file, program.binary()).unwrap();
    }
    checked(&[], |session| {
        let stored = session.context.try_program_from_binary(&session.device, &std::fs::read(&file).unwrap()).unwrap();
        stored.try_build("").unwrap();
        for (program, place) in [(stored, "`fill` writes"), (session.build(FILL, ""), "`fill` at <source>:2:")] {
            assert!(launch(session, &program.kernel("fill"), &[&session.zeroed::<i32>(4)], 5).unwrap().contains(place));
        }
    });
}
