use std::fs;
use std::path::PathBuf;
use std::process::Command;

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
        assert_eq!((cold > 0, starts()), (true, Some(0)));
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

/// Each case has a source, its options, and a change in the folder after which `VALUE` is 2 and no longer 1.
#[test]
fn the_cache_notices_whatever_changes_a_look_up() {
    const FILES: &str = "mkdir first second third
        echo '#define VALUE 1' > second/value.h; echo '#define VALUE 2' > third/value.h
        printf '#pragma once\\n+ 1\\n' > once.h; ln -s once.h again.h; echo '#include_next <value.h>' > next.h
        ln -s second link; ln -s first twin; ln -s absent.h dangling.h; : > empty";
    let optional = |test: &str| format!("#if {test}\n#define VALUE 2\n#else\n#define VALUE 1\n#endif");
    let value = || "#include <value.h>".to_owned();
    let cases = [
        (value(), "-I link", "rm link; ln -s third link"),
        (value(), "-I later -I second", "cp -r third later"),
        (value(), "-I first -I twin -I second", "rm twin; cp -r third twin"),
        ("#include <next.h>".into(), "-I . -I first -I second", "cp third/value.h first"),
        (optional("__has_include(\"new.h\")"), "", ": > new.h"),
        (optional("__has_include(\"dangling.h\")"), "", ": > absent.h"),
        (optional("!__has_include(\"once.h\")"), "", "rm once.h"),
        (optional("__has_include(\"first\")"), "", "rmdir first; : > first"),
        (optional("__has_embed(\"empty\") == __STDC_EMBED_FOUND__"), "", "echo > empty"),
        ("enum { VALUE = 0\n#include \"once.h\"\n#include \"again.h\"\n};".into(), "", "rm again.h; cp once.h again.h"),
    ];
    isolated(&[], || {
        let session = session();
        let shell = |script| assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success());
        for (head, options, change) in &cases {
            let root = tempfile::tempdir().unwrap();
            std::env::set_current_dir(&root).unwrap();
            shell(FILES);
            assert_eq!(evaluate(&session, head, "VALUE", options), 1, "{head} {options}");
            shell(change);
            assert_eq!(evaluate(&session, head, "VALUE", options), 2, "{head} {options}");
        }
    });
}

#[test]
fn the_cache_notices_a_header_in_a_folder_that_was_the_current_one() {
    isolated(&[], || {
        let (session, root) = (session(), tempfile::tempdir().unwrap());
        let [project, defaults, elsewhere] = ["project", "defaults", "elsewhere"].map(|name| root.path().join(name));
        [&project, &defaults, &elsewhere].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let options = format!("-I . -I {} -I {}", project.display(), defaults.display());
        for (value, header_in, current) in [(1, &defaults, &project), (2, &project, &elsewhere)] {
            fs::write(header_in.join("value.h"), format!("#define VALUE {value}")).unwrap();
            std::env::set_current_dir(current).unwrap();
            assert_eq!(evaluate(&session, "#include \"value.h\"", "VALUE", &options), value);
        }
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
