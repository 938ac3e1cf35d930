//! `printf`, through to the process's standard output.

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
fn a_full_buffer_drops_whole_calls() {
    let text = "x".repeat(4000);
    let check = |results: Vec<i32>| {
        assert!(results.contains(&-1));
        println!(">{}", results.iter().filter(|&&result| result == 0).count());
    };
    if let Some(mut lines) = run(&format!(r#"out[i] = printf(">%s\n", "{text}");"#), 5000, check) {
        let printed = lines.pop().unwrap().parse().unwrap();
        assert!(printed > 0 && lines == vec![text; printed]);
    }
}
