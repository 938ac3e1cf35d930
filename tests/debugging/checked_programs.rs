//! What `amdocl run --check` makes of the host's commands, and how it tells of its findings.

use std::ffi::c_void;
use std::process::Command;
use std::ptr::{null, null_mut};

use crate::support::cl::*;
use crate::support::*;

fn checked(body: impl FnOnce(&Session)) -> Option<std::process::Output> {
    with_all_checks(&[], || body(&Session::on(Device::cpu())))
}

/// Which of the first eight words at `argument` a kernel finds unset. `name` keeps its findings from being repeats.
fn unset_words(session: &Session, name: &str, set_argument: impl Fn(&Kernel)) -> Vec<usize> {
    let lines: String = (0..8).map(|word| format!("\nout[{word}] = in[{word}];")).collect();
    let source = format!("kernel void {name}(global const int *in, global int *out) {{{lines} }}");
    let (kernel, out) = (session.build(source, "").kernel(name), session.zeroed::<i32>(8));
    set_argument(&kernel);
    kernel.try_set(1, &out).unwrap();
    session.queue.launch(&kernel, &[1], &[]).wait();
    let findings = take_findings();
    assert!(findings.iter().all(|finding| finding.starts_with("unset value")), "{findings:?}");
    (0..8).filter(|word| findings.iter().any(|it| it.contains(&format!("<source>:{}:", word + 2)))).collect()
}

#[test]
fn commands_set_what_they_write_and_copies_carry_what_is_unset() {
    checked(|session| {
        let (queue, fresh) = (&session.queue, || session.context.try_buffer::<i32>(0, 8).unwrap());
        let unset_in =
            |name, buffer: &Buffer<i32>| unset_words(session, name, |kernel| kernel.try_set(0, buffer).unwrap());
        let (written, copied, filled, mapped) = (fresh(), session.zeroed::<i32>(8), fresh(), fresh());
        queue.write(&written, 2, &[1, 2, 3]);
        assert_eq!(unset_in("written", &written), [0, 1, 5, 6, 7]);
        queue.fill(&filled, 7, &[]);
        assert_eq!(unset_in("filled", &filled), [0usize; 0]);
        queue.copy(&written, &filled, &[]);
        assert_eq!(unset_in("copied", &filled), [0, 1, 5, 6, 7]);
        queue.copy(&copied, &filled, &[]);
        assert_eq!(unset_in("copied_again", &filled), [0usize; 0]);
        queue.mapped(&mapped, CL_MAP_READ, |_| ());
        assert_eq!(unset_in("mapped_to_read", &mapped).len(), 8);
        queue.mapped(&mapped, CL_MAP_WRITE, |words| words.fill(1));
        assert_eq!(unset_in("mapped_to_write", &mapped), [0usize; 0]);
    });
}

#[test]
fn shared_memory_is_unset_only_if_the_host_has_to_map_it() {
    checked(|session| {
        let allocate = |flags| unsafe { clSVMAlloc(session.context.raw(), flags, 32, 0) };
        let unset_in = |name, pointer| unset_words(session, name, |kernel| set_pointer(kernel, pointer));
        assert_eq!(unset_in("fine", allocate(CL_MEM_SVM_FINE_GRAIN_BUFFER)), [0usize; 0]);
        let (coarse, queue) = (allocate(0), session.queue.raw());
        check(unsafe { clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, coarse, 24, 0, null(), null_mut()) }).unwrap();
        check(unsafe { clEnqueueSVMUnmap(queue, coarse, 0, null(), null_mut()) }).unwrap();
        assert_eq!(unset_in("coarse", coarse), [6, 7]);
    });
}

fn set_pointer(kernel: &Kernel, pointer: *mut c_void) {
    check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, pointer) }).unwrap();
}

#[test]
fn freed_shared_memory_is_refused_as_an_argument_and_behind_a_pointer() {
    checked(|session| {
        let source = "kernel void k(global int *p, global int *global *q) {\n p[1] = 1;\n (*q)[2] = 2; }";
        let kernel = session.build(source, "-cl-std=CL3.0").kernel("k");
        let allocate = || unsafe { clSVMAlloc(session.context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0) };
        let (shared, run) = (allocate(), || session.queue.launch(&kernel, &[1], &[]).wait());
        let holder = session.buffer(&[shared as u64]);
        set_pointer(&kernel, shared);
        kernel.try_set(1, &holder).unwrap();
        run();
        assert_eq!(take_findings(), [""; 0]);
        session.queue.finish();
        unsafe { clSVMFree(session.context.raw(), shared) };
        assert!((0..20).all(|_| allocate() != shared));
        run();
        let place = "freed memory: work-item (0, 0, 0) of kernel `k` at <source>";
        let freed = "an allocation of 64 bytes that has been freed";
        let expected = [
            format!("{place}:2:7 writes 4 bytes at offset 4 of argument `p`, {freed}"),
            format!("{place}:3:10 writes 4 bytes at offset 8 of the object that its pointer came from, {freed}"),
        ];
        assert_eq!(take_findings(), expected);
    });
}

#[test]
fn a_faulty_launch_goes_on_and_is_reported_once() {
    let output = checked(|session| {
        let source = "kernel void k(global int *a) {\n a[0] = a[4] + 5;\n a[5] = 1; }";
        let (a, kernel) =
            (session.context.try_buffer::<i32>(CL_MEM_READ_ONLY, 4).unwrap(), session.build(source, "").kernel("k"));
        (0..3).for_each(|_| session.run(&kernel, &[&a], &[1], None));
        assert_eq!(session.read(&a)[0], 5);
    });
    let place = "work-item (0, 0, 0) of kernel `k` at <source>";
    let expected = format!(
        "amdocl: out of bounds: {place}:2:9 reads 4 bytes at offset 16 of argument `a`, which has 16 bytes\n\
         amdocl: read-only memory: {place}:2:7 writes 4 bytes at offset 0 of argument `a`, which is read-only\n\
         amdocl: out of bounds: {place}:3:7 writes 4 bytes at offset 20 of argument `a`, which has 16 bytes\n"
    );
    output.inspect(|output| assert_eq!(String::from_utf8_lossy(&output.stderr), expected));
}

#[test]
fn a_search_that_runs_off_its_buffer_is_stopped() {
    checked(|session| {
        let source = "kernel void k(global int *a) { int i = 0; while (a[i] != 7) i++; a[0] = i; }";
        let (a, kernel) = (session.zeroed::<i32>(4), session.build(source, "").kernel("k"));
        kernel.set_all(&[&a]);
        assert!(session.queue.launch(&kernel, &[4096], &[]).try_wait().is_err());
        assert_eq!(take_findings().len(), 1);
    });
}

#[test]
fn one_buffer_in_two_arguments_races_with_itself_and_work_items_are_named_in_any_grid() {
    checked(|session| {
        let source = "#define IS(x, y, z) (get_global_id(0) == x && get_global_id(1) == y && get_global_id(2) == z)
            kernel void k(global int *out, global const int *in) {
                if (IS(11, 21, 30)) out[0] = 1;
                if (IS(14, 24, 32)) out[1] = in[0];
            }";
        let kernel = session.build(source, "-cl-std=CL3.0").kernel("k");
        let (a, b) = (session.zeroed::<i32>(2), session.zeroed::<i32>(2));
        let run = |out: &Buffer<i32>| {
            kernel.set_all(&[out, &a]);
            session.queue.try_launch(&kernel, Some(&[10, 20, 30]), &[5, 5, 3], Some(&[3, 3, 2]), &[]).unwrap().wait();
            take_findings().concat()
        };
        assert_eq!(run(&b), "");
        let race = run(&a);
        assert!(race.contains("(11, 21, 30)") && race.contains("(14, 24, 32)"), "{race}");
    });
}

#[test]
fn functions_too_large_to_inline_are_watched() {
    checked(|session| {
        let source = "#define TEN(X) X X X X X X X X X X
            typedef struct { uint v[4]; } Four;
            uint inner(global uint *p, Four f, uint i, uint x) { uint own[2]; own[0] = f.v[i & 3];
                TEN(TEN(x = (x ^ x >> 3) * 5 + 1; x ^= x << 7;))
                return p[i / 2] = own[i >> 8] + x; }
            uint outer(global uint *p, Four f, uint i, uint x) { TEN(TEN(x = inner(p, f, i, x);)) return x; }
            kernel void k(global uint *out, uint step) {
                Four f = {}; outer(out, f, get_global_id(0) * step, get_global_id(0)); }";
        let (kernel, out) = (session.build(source, "-cl-std=CL3.0").kernel("k"), session.zeroed::<u32>(256));
        let run = |step: u32| {
            session.run(&kernel, &[&out, &step], &[2], Some(&[2]));
            take_findings().concat()
        };
        assert_eq!(run(2), "");
        assert!(run(1).starts_with("data race: work-item (1, 0, 0) of kernel `k` at <source>:5:"));
        assert!(run(256).starts_with("unset value: work-item (1, 0, 0) of kernel `k` at <source>:5:"));
    });
}

/// The program that the test below runs.
#[test]
#[ignore = "it is run by another test"]
fn program() {
    let items = std::env::var("ITEMS").expect("the test below sets ITEMS");
    let session = Session::on(Device::cpu());
    let kernel = session.build("kernel void k(global int *a) { a[0] = get_global_id(0) + 1; }", "").kernel("k");
    session.run(&kernel, &[&session.zeroed::<i32>(1)], &[items.parse().unwrap()], None);
}

#[test]
fn the_exit_status_tells_of_faults_and_is_otherwise_the_programs() {
    let run = |words: &[&str], items| {
        let mut command = Command::new(tree().join("bin/amdocl"));
        command.args(["run", "--check", "--"]).args(words).env("ITEMS", items);
        let output = command.env("XDG_CACHE_HOME", crate::scratch("status")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap().lines().last().unwrap().to_owned())
    };
    let this = std::env::current_exe().unwrap();
    let program = [this.to_str().unwrap(), "--exact", "checked_programs::program", "--ignored"];
    assert_eq!(run(&program, "1"), (0, "amdocl: the checks found no fault".into()));
    assert_eq!(run(&program, "2"), (66, "amdocl: the checks found 1 fault".into()));
    let unchecked = "amdocl: nothing was checked, because no kernel ran on the CPU device";
    assert_eq!(run(&["sh", "-c", "exit 3"], ""), (3, unchecked.into()));
    assert_eq!(run(&["sh", "-c", "kill -9 $$"], "").0, 128 + 9);
    assert_eq!(run(&["./no such program"], "").0, 127);
}
