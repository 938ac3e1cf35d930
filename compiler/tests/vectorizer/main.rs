//! Checks what the stages of the vectorizer make of the kernels in `cases/`.
//!
//! In a case, `//! run ARGUMENTS` runs the compiler on the file, and the lines after it test what that printed:
//! `//! has A ... B` wants a line that holds A and then B, and `//! lacks` wants none. `//! then` is like `has`, but
//! looks only below the line that the last `has` or `then` found.

use std::path::Path;
use std::process::Command;

fn check(case: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/vectorizer/cases/{case}.cl"));
    let (source, mut printed) = (std::fs::read_to_string(&path).unwrap(), None);
    let mut found = 0;
    for directive in source.lines().filter_map(|line| line.strip_prefix("//! ")) {
        let (verb, rest) = directive.split_once(' ').unwrap();
        if verb == "run" {
            let output =
                Command::new(env!("CARGO_BIN_EXE_amdocl-compiler")).arg(&path).args(rest.split(' ')).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            printed = Some(String::from_utf8(output.stdout).unwrap());
            continue;
        }
        let printed = printed.as_ref().expect("a run comes first");
        let matches =
            |line: &str| rest.split(" ... ").try_fold(line, |left, part| Some(left.split_once(part)?.1)).is_some();
        assert!(matches!(verb, "has" | "then" | "lacks"), "unknown directive: {directive}");
        let skipped = if verb == "then" { found + 1 } else { 0 };
        let line = printed.lines().skip(skipped).position(matches);
        assert_eq!(line.is_some(), verb != "lacks", "{directive}\n{printed}");
        found = line.map_or(found, |line| skipped + line);
    }
    assert!(printed.is_some(), "the case checks nothing");
}

macro_rules! cases {
    ($($case:ident)*) => {$(
        #[test]
        fn $case() {
            check(stringify!($case));
        }
    )*};
}

cases!(shapes branches barriers memory private_arrays widths pipes packed variants drafts searches waiting maths aarch64);

/// The benchmarks' kernels have barriers, images, halves, atomics and sub-groups among them. `make aarch64` runs kernels.
#[test]
fn ordinary_kernels_compile_for_aarch64() {
    let benches = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("benches");
    let files = ["kernels", "everyday"].into_iter().flat_map(|folder| benches.join(folder).read_dir().unwrap());
    let sources: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|it| it.extension() == Some("cl".as_ref())).collect();
    assert!(sources.len() > 20);
    for source in sources {
        let mut compiler = Command::new(env!("CARGO_BIN_EXE_amdocl-compiler"));
        let output =
            compiler.arg(&source).args(["--options=-cl-std=CL3.0", "--isa=neon", "--print=asm"]).output().unwrap();
        assert!(output.status.success(), "{}: {}", source.display(), String::from_utf8_lossy(&output.stderr));
        assert!(String::from_utf8(output.stdout).unwrap().contains("x0"), "{}", source.display());
    }
}
