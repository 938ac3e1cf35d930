use std::fs;
use std::path::PathBuf;

use crate::support::cl::*;
use crate::support::{isolated, tree};
use crate::{evaluate, session};

/// A folder that belongs to one test, the same in its children.
fn folder(test: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cpu").join(test)
}

#[test]
fn a_warm_start_does_not_start_the_compiler() {
    let cache = folder("warm");
    let starts = || {
        let variables = [("AMDOCL_CACHE_DIR", cache.to_str().unwrap()), ("AMDOCL_LOG", "1")];
        let output = isolated(&variables, || assert_eq!(evaluate(&session(), "", "6 * 7", ""), 42))?;
        let log = String::from_utf8(output.stderr).unwrap();
        Some(log.lines().filter(|line| line.contains("starting") && line.ends_with("amdocl-compiler")).count())
    };
    if std::env::var_os("AMDOCL_CACHE_DIR").is_none_or(|ours| ours != cache) {
        let _ = fs::remove_dir_all(&cache);
    }
    if let Some(cold) = starts() {
        assert_eq!((cold, starts()), (1, Some(0)));
    }
}

#[test]
fn the_cache_notices_another_header_or_another_folder() {
    isolated(&[], || {
        let (session, root) = (session(), tempfile::tempdir().unwrap());
        let write = |path: &str, value: u32| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), format!("#define VALUE {value}\n")).unwrap();
        };
        let value_in = |folder: &str| {
            std::env::set_current_dir(root.path().join(folder)).unwrap();
            evaluate(&session, "#include <value.h>", "VALUE", "-I first -I second")
        };
        write("a/second/value.h", 1);
        assert_eq!(value_in("a"), 1);
        write("a/second/value.h", 2);
        assert_eq!(value_in("a"), 2);
        write("b/second/value.h", 3);
        assert_eq!(value_in("b"), 3);
        write("b/first/value.h", 4);
        assert_eq!(value_in("b"), 4);
    });
}

#[test]
fn a_missing_compiler_fails_the_build_with_its_path() {
    isolated(&[("AMDOCL_COMPILER", "/no/such/compiler")], || {
        let program = session().context.program("kernel void k() {}");
        assert!(matches!(program.try_build(""), Err(CL_BUILD_PROGRAM_FAILURE | CL_COMPILER_NOT_AVAILABLE)));
        assert!(program.log().contains("/no/such/compiler"), "{}", program.log());
    });
}

#[test]
fn a_killed_compiler_is_replaced() {
    let wrapper = folder("killed").join("compiler");
    let variables = [("AMDOCL_COMPILER", wrapper.to_str().unwrap()), ("AMDOCL_CACHE_SIZE", "0")];
    isolated(&variables, || {
        let real = tree().join("libexec/amdocl-compiler");
        fs::create_dir_all(folder("killed")).unwrap();
        fs::write(&wrapper, format!("#!/bin/sh\necho $$ > \"$0.pid\"\nexec '{}' \"$@\"\n", real.display())).unwrap();
        fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        let pid = || fs::read_to_string(wrapper.with_extension("pid")).unwrap().trim().parse::<i32>().unwrap();

        let session = session();
        assert_eq!(evaluate(&session, "", "1", ""), 1);
        let first = pid();
        // SAFETY: `kill` touches no memory, and the process is the one that this test's wrapper became.
        assert_eq!(unsafe { libc::kill(first, libc::SIGKILL) }, 0);
        let threads = || fs::read_dir(format!("/proc/{first}/task")).into_iter().flatten().flatten();
        while threads().any(|thread| thread.path().join("fd/0").exists()) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert_eq!(evaluate(&session, "", "2", ""), 2);
        assert_ne!(pid(), first);
    });
}
