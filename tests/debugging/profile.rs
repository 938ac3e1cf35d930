//! `amdocl profile`, with each test as the program that it runs.

use std::collections::BTreeSet;
use std::process::Command;

use crate::compile_and_link;
use crate::support::*;

const ITEMS: usize = 4096;

/// Every launch waits for the compiler's choice, so no report depends on timing. The instruction set is one that all
/// machines have.
const REPEATABLE: [(&str, &str); 3] = [
    ("AMDOCL_CPU_VARIANTS", "priced"),
    ("AMDOCL_CPU_ISA", crate::support::LOWEST_ISA),
    ("AMDOCL_CPU_COMPUTE_UNITS", "4"),
];

const LOOK_UP: &str = "kernel void look_up(global uint *out, global const uint *table) {
    size_t i = get_global_id(0);
    uint place = out[i];
    out[i] = table[place];
}";

/// The exit status and the report of `amdocl WORDS` on the calling test. `None` in that process, which runs `body`.
fn under(words: &[&str], variables: &[(&str, &str)], body: impl FnOnce(&Session)) -> Option<(i32, String)> {
    if std::env::var_os("TEST_IS_CHILD").is_some() {
        body(&Session::new());
        return None;
    }
    let mut command = Command::new(tree().join("bin/amdocl"));
    command.args(words).arg("--").arg(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env("TEST_IS_CHILD", "1").env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    let output = command.envs(REPEATABLE).envs(variables.iter().copied()).output().unwrap();
    Some((output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap()))
}

/// The report must have these lines, or ones that hold them, in this order.
#[track_caller]
fn expect(lines: &[&str], body: impl FnOnce(&Session)) -> Option<String> {
    let (status, report) = under(&["profile"], &[], body)?;
    assert_eq!(status, 0, "{report}");
    let mut rest = report.lines();
    lines.iter().for_each(|wanted| assert!(rest.any(|line| line.contains(wanted)), "no {wanted:?} in {report}"));
    Some(report)
}

/// Launches a kernel that takes two buffers.
fn launch(session: &Session, program: &Program, name: &str, group: Option<&[usize]>) {
    let buffers = [0, 1].map(|_| session.zeroed::<u32>(16 * ITEMS));
    session.run(&program.kernel(name), &[&buffers[0], &buffers[1]], &[ITEMS], group);
}

/// The launches in each row for a kernel of this name, and the rows' shares.
fn rows(report: &str, name: &str) -> (BTreeSet<u32>, f64) {
    let rows = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|words| words.len() > 5 && words[1] == name).collect();
    let share = |words: &Vec<&str>| words[5].trim_end_matches('%').parse::<f64>().unwrap();
    (rows.iter().map(|words| words[2].parse().unwrap()).collect(), rows.iter().map(share).sum())
}

#[test]
fn launches_are_counted_for_each_program_apart_and_in_command_buffers() {
    let report = expect(&["Kernels took", "launches"], |session| {
        let a = session.zeroed::<u32>(64);
        let source = "kernel void step_up(global uint *a) { a[get_global_id(0)] += STEP; }";
        let [one, other] = ["-DSTEP=1", "-DSTEP=2"].map(|options| session.build(source, options).kernel("step_up"));
        (0..3).for_each(|_| session.run(&one, &[&a], &[64], None));
        session.run(&other, &[&a], &[64], None);
        CommandBuffer::of(&session.queue, |commands| _ = [64; 4].map(|size| commands.launch(&other, size)))
            .enqueue(&session.queue);
        assert_eq!(session.read(&a)[0], 13);
    });
    let Some(report) = report else { return };
    let (launches, share) = rows(&report, "step_up");
    assert!(launches == [3, 5].into() && (share - 100.0).abs() < 0.2, "{report}");
}

#[test]
fn a_gather_is_shown_with_its_buffer_and_line_and_contiguous_accesses_are_not() {
    let wanted =
        ["along x", "gathers from `table`: the addresses depend on data", "source.cl:4: out[i] = table[place];"];
    let report = expect(&wanted, |session| launch(session, &session.build(LOOK_UP, ""), "look_up", None));
    report.inspect(|report| {
        assert!(!report.contains("`out`") && !report.contains("idle") && !report.contains("Drafts"), "{report}")
    });
}

#[test]
fn a_stride_is_known_from_the_launch_and_lines_survive_headers_and_linking() {
    let header = "void put(global uint *to, int at, uint value) {\n    to[at] = value;\n}";
    let source = "#include \"tools/header.h\"
        kernel void spread(global uint *out, global const uint *in, int pitch) {
            uint value = in[get_global_id(0)];
            for (int i = 0; i < 6; i++) value = (value ^ value >> 7) + i;
            put(out, get_global_id(0) * pitch, value);
        }";
    expect(
        &["scatters to `out`: neighbouring work-items are 52 bytes apart", "header.h:2: to[at] = value;"],
        |session| {
            let (out, input) = (session.zeroed::<u32>(13 * ITEMS), session.zeroed::<u32>(ITEMS));
            session.run(
                &compile_and_link(session, source, header).kernel("spread"),
                &[&out, &input, &13],
                &[ITEMS],
                None,
            );
        },
    );
}

#[test]
fn a_loop_that_depends_on_data_leaves_lanes_idle_and_a_bounds_test_does_not() {
    let source = "kernel void collatz(global uint *steps, global const uint *starts) {
        size_t i = get_global_id(0);
        if (i / 40 >= 100) return;
        uint count = 0;
        for (uint n = starts[i]; n > 1; count++)
            n = n & 1 ? 3 * n + 1 : n / 2;
        steps[i] = count;
    }";
    let wanted = ["idle lanes: work-items may leave this loop at different times", "source.cl:5: for (uint n"];
    let report = expect(&wanted, |session| launch(session, &session.build(source, ""), "collatz", None));
    report.inspect(|report| assert!(!report.contains("source.cl:3"), "{report}"));
}

#[test]
fn work_for_one_lane_short_groups_and_too_few_groups_are_pointed_out() {
    let source = "kernel void total(global uint *out, global const uint *in) {
        uint sum = sub_group_reduce_add(in[get_global_id(0)]);
        if (get_sub_group_local_id() == 0)
            for (int i = 0; i < 1000; i++) sum = sum * 3 + in[i];
        out[get_global_id(0)] = sum;
    }";
    let wanted =
        ["groups fill only 4 of 16 lanes", "2 groups for 4 threads", "a single work-item takes", "source.cl:3"];
    expect(&wanted, |session| {
        let (out, input) = (session.zeroed::<u32>(8), session.zeroed::<u32>(1000));
        session.run(&session.build(source, "-cl-std=CL3.0").kernel("total"), &[&out, &input], &[8], Some(&[4]));
    });
}

#[test]
fn a_kernel_that_is_not_vectorized_is_told_why_and_where() {
    let source = "kernel void locked(global uint *lock, global uint *count) {
        size_t i = get_global_id(0);
        while (atomic_xchg(lock + i, 1)) {}
        count[i]++;
    }";
    expect(
        &["width 1 along x", "not vectorized: a loop waits on an atomic", "source.cl:3: while (atomic_xchg"],
        |session| {
            launch(session, &session.build(source, ""), "locked", None);
        },
    );
}

#[test]
fn atomics_are_named_and_a_load_that_has_left_its_loop_keeps_its_line() {
    let source = "kernel void tally(global uint *counts, global const uint *keys) {
        uint key = 0;
        for (int i = 0; i < 4 + keys[0]; i++)
            key = (key >> 3) ^ keys[get_global_id(0) * 16] * keys[get_global_id(0) * 11];
        atomic_inc(counts + key % 64);
    }";
    let report = expect(&["atomics on `counts` run one lane at a time", "source.cl:5"], |session| {
        launch(session, &session.build(source, ""), "tally", None);
    });
    report.inspect(|report| assert!(report.contains("source.cl:4"), "{report}"));
}

#[test]
fn a_draft_is_called_one() {
    // A launch this small never gets a variant.
    let wanted = ["(draft)", "Drafts ran for 100% of that time", "gathers from `table`", "source.cl:4"];
    expect(&wanted, |session| {
        let buffers = [0, 1].map(|_| session.zeroed::<u32>(8));
        session.run(&session.build(LOOK_UP, "").kernel("look_up"), &[&buffers[0], &buffers[1]], &[8], None);
    });
}

#[test]
fn a_program_from_a_binary_is_explained_without_lines() {
    let file = crate::scratch("binary").join("program");
    let save = |session: &Session| std::fs::write(&file, session.build(LOOK_UP, "").binary()).unwrap();
    // The first of the test's two processes makes the binary, and the second finds it.
    if !file.exists() && under(&["run"], &[], save).is_none() {
        return;
    }
    let report = expect(&["gathers from `table`"], |session| {
        let program = session.context.try_program_from_binary(&session.device, &std::fs::read(&file).unwrap()).unwrap();
        program.try_build("").unwrap();
        launch(session, &program, "look_up", None);
    });
    report.inspect(|report| assert!(!report.contains("source.cl"), "{report}"));
}

#[test]
fn a_header_that_has_changed_since_the_build_is_not_believed() {
    let header = crate::scratch("changed-header").join("kernel.h");
    let report = expect(&["gathers from `table`"], |session| {
        std::fs::write(&header, LOOK_UP).unwrap();
        launch(session, &session.build(format!("#include \"{}\"", header.display()), ""), "look_up", None);
        std::fs::write(&header, LOOK_UP.replace("table[place]", "place")).unwrap();
    });
    report.inspect(|report| assert!(!report.contains("kernel.h"), "{report}"));
}

#[test]
fn the_code_that_runs_is_the_code_of_an_ordinary_run() {
    let folder = crate::scratch("same-code");
    let files = ["run", "profile"].map(|word| {
        let kernels = folder.join(word);
        let variables = [("AMDOCL_CPU_KERNEL_DIR", kernels.to_str().unwrap()), ("AMDOCL_CACHE_SIZE", "0")];
        let (status, report) =
            under(&[word], &variables, |session| launch(session, &session.build(LOOK_UP, ""), "look_up", None))?;
        assert_eq!(status, 0, "{report}");
        let entries = std::fs::read_dir(kernels).unwrap();
        Some(entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect::<BTreeSet<_>>())
    });
    let [Some(ordinary), Some(profiled)] = files else { return };
    assert!(ordinary.len() == 2 && ordinary == profiled, "a draft and a variant, alike in both runs");
}

#[test]
fn a_program_that_is_killed_gets_its_table_in_which_sycl_names_are_readable() {
    let name = "_ZTSN7library6detail5scaleIfNS_3tagEEE";
    let killed = under(&["profile"], &[], |session| {
        launch(session, &session.build(LOOK_UP.replace("look_up", name), ""), name, None);
        unsafe { libc::raise(libc::SIGKILL) };
    });
    let Some((status, report)) = killed else { return };
    assert!(status == 128 + libc::SIGKILL && report.contains(" 1. scale<float, tag> "), "{status}\n{report}");
}

#[test]
fn kernels_on_a_simulated_gpu_are_listed() {
    let variables = [("TEST_DEVICE", "gpu")];
    let ran = under(&["profile", "--simulate", "gfx1100"], &variables, |session| {
        launch(session, &session.build(LOOK_UP, ""), "look_up", None);
    });
    let Some((status, report)) = ran else { return };
    assert!(status == 0 && rows(&report, "look_up").0 == [1].into(), "{report}");
    assert!(report.contains("waves of 32 on gfx1100"), "{report}");
}

#[test]
fn a_program_without_kernels_keeps_its_status_and_a_missing_one_gets_the_shells() {
    let profile = |words: &[&str]| {
        let output = Command::new(tree().join("bin/amdocl")).arg("profile").args(words).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(profile(&["sh", "-c", "exit 3"]), (3, "amdocl: the program launched no kernel\n".into()));
    assert_eq!(profile(&["/no/such/program"]).0, 127);
}
