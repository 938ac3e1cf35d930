//! `printf`, through to the process's standard output.

use std::io::{PipeReader, Read};
use std::os::fd::AsRawFd;
use std::time::Duration;

use crate::PRAGMAS;
use crate::support::{Session, isolated};

/// The lines that `body` prints with `work_items` of them running it, and the results that it leaves in `out`.
fn run(body: &str, work_items: usize, check: impl FnOnce(Vec<i32>)) -> Option<Vec<String>> {
    let source = format!("{PRAGMAS}kernel void k(global int *out) {{ int i = get_global_id(0); {body} }}");
    let output = isolated(&[], || {
        let session = Session::new();
        let out = session.zeroed::<i32>(work_items);
        println!();
        session.run(&session.build(source, "").kernel("k"), &[&out], &[work_items], None);
        check(session.read(&out));
    })?;
    let text = String::from_utf8(output.stdout).unwrap();
    Some(text.lines().filter_map(|line| Some(line.strip_prefix('>')?.to_owned())).collect())
}

#[test]
fn formats() {
    let cases = [
        (r#""%d %i %u %o %#x %X", -1, 7, -1, 8, 255, 255"#, "-1 7 4294967295 10 0xff FF"),
        (r#""%hhd %hu %ld %lx", 511, -1, LONG_MIN, -1L"#, "-1 65535 -9223372036854775808 ffffffffffffffff"),
        (r#""%zu %td", (size_t)1 << 40, (ptrdiff_t)-1 << 40"#, "1099511627776 -1099511627776"),
        (r#""%-5d|%+05d|% d|%.3d", 1, 2, 3, 4"#, "1    |+0002| 3|004"),
        (r#""%f %.2e %g %a %F", 1.5f, 12345.678, 1e-5f, 1.0f, INFINITY"#, "1.500000 1.23e+04 1e-05 0x1p+0 INF"),
        (r#""%v4hhd %#v2hx", (char4)(-1, 2, 3, 4), (ushort2)(1, -1)"#, "-1,2,3,4 0x1,0xffff"),
        (r#""%4.1v3hlf %v2lg", (float3)(1, 2, 3), (double2)(0.5, 8)"#, " 1.0, 2.0, 3.0 0.5,8"),
        (r#""%v2hg %g", (half2)(0.25f, 3), (half)2"#, "0.25,3 2"),
        (r#""%c%3c %s|%5.2s|%s|100%%", 'a', 'b', "text", "abc", """#, "a  b text|   ab||100%"),
        (r#""%s", i ? "other" : "chosen at run time""#, "chosen at run time"),
        (r#""%p", (constant char *)(size_t)(i + 16)"#, "0x10"),
        (r#""%y %d %d", 1"#, "%y 1 "),
    ];
    let call = |(arguments, _): &(&str, &str)| format!(r#"printf(">"); printf({arguments}); printf("\n");"#);
    if let Some(lines) = run(&cases.iter().map(call).collect::<String>(), 1, drop) {
        assert_eq!(lines, cases.map(|(_, line)| line));
    }
}

#[test]
fn lines_of_diverging_work_items_stay_whole() {
    let body = r#"if (i % 3) out[i] = printf(i & 1 ? ">%03d is %s\n" : ">%03d isn't %s\n", i, "odd");"#;
    if let Some(mut lines) = run(body, 500, |results| assert_eq!(results, [0; 500])) {
        lines.sort();
        let line = |i: usize| format!("{i:03} {} odd", ["isn't", "is"][i % 2]);
        assert_eq!(lines, (0..500).filter(|i| i % 3 != 0).map(line).collect::<Vec<_>>());
    }
}

#[test]
fn a_launch_prints_far_more_than_the_buffer_that_the_device_reports() {
    let text = "x".repeat(4000);
    let body = format!(r#"for (int n = 0; n < 3; n++) out[i] |= printf(">%04d %d %s\n", i, n, "{text}");"#);
    if let Some(mut lines) = run(&body, 3200, |results| assert_eq!(results, [0; 3200])) {
        // The sort is stable, so each work-item's own lines must have come in order.
        lines.sort_by(|a, b| a[..4].cmp(&b[..4]));
        let expected = (0..3200).flat_map(|i| [0, 1, 2].map(|n| format!("{i:04} {n} {text}")));
        assert!(lines.iter().cloned().eq(expected), "{} lines", lines.len());
    }
}

#[test]
fn a_wide_field_is_whole() {
    if let Some(lines) = run(r#"printf(">%70000d|%-5000s|\n", 7, "a");"#, 1, drop) {
        assert!(lines == [format!("{}7|a{}|", " ".repeat(69_999), " ".repeat(4999))]);
    }
}

/// Points standard output at a pipe of one page with these flags, calls `print`, and returns what `read` gets.
fn through_a_pipe(flags: i32, print: impl FnOnce(), read: impl FnOnce(PipeReader) -> Vec<u8> + Send) -> Vec<u8> {
    let (reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the process is the test's own, and the descriptors are open.
    std::thread::scope(|scope| unsafe {
        let (reading, saved) = (scope.spawn(|| read(reader)), libc::dup(1));
        libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 4096);
        libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, flags);
        libc::dup2(writer.as_raw_fd(), 1);
        print();
        libc::dup2(saved, 1);
        drop(writer);
        reading.join().unwrap()
    })
}

#[test]
fn writes_that_are_short_interrupted_or_would_block_lose_nothing() {
    extern "C" fn ignore(_: i32) {}
    isolated(&[], || {
        let session = Session::new();
        let source = r#"kernel void k() { for (int n = 0; n < 200; n++) printf("%999d\n", n); }"#;
        let kernel = session.build(source, "").kernel("k");
        // SAFETY: the handler does nothing. Without `SA_RESTART` it interrupts system calls.
        let writer = unsafe {
            let action = libc::sigaction { sa_sigaction: ignore as *const () as usize, ..std::mem::zeroed() };
            libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
            libc::pthread_self()
        };
        let print = || {
            // SAFETY: the format has no conversion.
            unsafe { libc::printf(c"host:".as_ptr()) };
            session.run(&kernel, &[], &[1], None);
        };
        let read_slowly = |mut reader: PipeReader| {
            let mut text = Vec::new();
            while reader.by_ref().take(4096).read_to_end(&mut text).unwrap() > 0 {
                // The first signal cuts a write short, and the second finds the next one with nothing written.
                for _ in 0..2 {
                    std::thread::sleep(Duration::from_micros(500));
                    // SAFETY: the writer waits for this thread.
                    unsafe { libc::pthread_kill(writer, libc::SIGUSR1) };
                }
            }
            text
        };
        let expected = "host:".to_owned() + &(0..200).map(|n| format!("{n:999}\n")).collect::<String>();
        for flags in [0, libc::O_NONBLOCK] {
            let text = through_a_pipe(flags, print, read_slowly);
            assert!(text == expected.as_bytes(), "{} of {} bytes", text.len(), expected.len());
        }
    });
}

#[test]
fn text_arrives_though_nobody_waits_for_the_launch() {
    isolated(&[], || {
        let session = Session::new();
        let kernel = session.build(r#"kernel void k() { printf("hello"); }"#, "").kernel("k");
        let (tell, hear) = std::sync::mpsc::channel();
        let print = || {
            session.queue.launch(&kernel, &[1], &[]);
            let _ = hear.recv_timeout(Duration::from_secs(60));
        };
        let text = through_a_pipe(0, print, |reader| {
            let mut text = Vec::new();
            reader.take(5).read_to_end(&mut text).unwrap();
            tell.send(()).unwrap();
            text
        });
        assert_eq!(text, b"hello");
    });
}
