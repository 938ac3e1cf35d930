//! A compiler that dies, a cache that others can write, and text that tries to reach beyond the build.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::support::cl::*;
use crate::support::{Session, simulated};
use crate::{assert_folds, compiler_id, entries, fold, fold_source, in_own_folder, install_compiler, own_folder};

#[test]
fn a_compiler_killed_in_a_build_fails_that_build_alone() {
    in_own_folder(&[], || {
        let session = Session::new();
        let data = session.buffer(&[5; 64]);
        assert_folds(&session, &data, 5, 1);
        // Unless `-DM59=` cuts it short, this keeps the compiler busy for seconds.
        let levels: String = (1..59).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
        let endless = format!("#define M0\n{levels}#ifndef M59\nM58\n#endif\n{}", fold_source(2));
        let (program, compiler, folder) = (session.context.program(endless), compiler_id(), own_folder().join("busy"));
        fs::create_dir(&folder).unwrap();
        std::env::set_current_dir(&folder).unwrap();
        thread::scope(|scope| {
            let build = scope.spawn(|| program.try_build(""));
            // The compiler moves to the program's folder once it has taken the request.
            while !fs::read_link(format!("/proc/{compiler}/cwd")).unwrap().ends_with("busy") {
                thread::sleep(Duration::from_millis(1));
            }
            assert_eq!(unsafe { libc::kill(compiler, libc::SIGKILL) }, 0);
            assert_eq!(build.join().unwrap(), Err(CL_BUILD_PROGRAM_FAILURE));
        });
        assert!(program.log().contains("ended before it answered"), "{}", program.log());
        assert_eq!(program.build_info::<cl_int>(CL_PROGRAM_BUILD_STATUS), [CL_BUILD_ERROR]);
        assert_eq!(program.try_build("-DM59="), Ok(()));
        session.run(&program.kernel("fold"), &[&data], &[64], None);
        assert_eq!(session.read(&data), [fold(fold(5, 1), 2); 64]);
    });
}

#[test]
fn a_compiler_killed_while_it_makes_a_kernel_fails_that_call_alone() {
    in_own_folder(&[], || {
        let session = Session::new();
        let (program, data) = (session.build(fold_source(1), ""), session.buffer(&[5]));
        install_compiler("head -c 1 > /dev/null; kill -9 $$");
        assert_eq!(program.try_loaded_kernel("fold"), Err(CL_OUT_OF_RESOURCES));
        assert!(program.log().contains("ended before it answered"), "{}", program.log());
        install_compiler("");
        session.run(&program.kernel("fold"), &[&data], &[1], None);
        assert_eq!(session.read(&data), [fold(5, 1)]);
    });
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn files(folder: &str) -> impl Iterator<Item = std::path::PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn the_cache_is_private_under_any_umask_and_unused_once_it_is_not() {
    in_own_folder(&[], || {
        unsafe { libc::umask(0) };
        // Only the cache can serve a build while the file `broken` is there.
        install_compiler("test -e \"${0%/*}/broken\" && exit");
        let session = Session::new();
        let builds = || session.context.program(fold_source(1)).try_build("").is_ok();
        assert!(builds());
        assert!(entries("cache") > 0);
        assert!(
            files("cache")
                .chain(["cache".into()])
                .all(|path| path.metadata().unwrap().permissions().mode() & 0o77 == 0)
        );
        fs::write("broken", "").unwrap();
        assert_eq!(unsafe { libc::kill(compiler_id(), libc::SIGKILL) }, 0);

        let paths = files("cache").filter(|path| path.extension().is_some()).chain(["cache".into()]);
        for path in paths.collect::<Vec<_>>() {
            for (mode, is_used) in [(0o720, false), (0o702, false), (0o755, true)] {
                set_mode(&path, mode);
                assert_eq!(builds(), is_used, "{path:?} with mode {mode:o}");
            }
            // Only root can give a file away.
            if std::os::unix::fs::chown(&path, Some(unsafe { libc::geteuid() } + 1), None).is_ok() {
                assert!(!builds(), "{path:?} of another user");
                std::os::unix::fs::chown(&path, Some(0), None).unwrap();
            }
        }
    });
}

#[test]
fn a_kernel_kept_where_others_can_write_is_not_loaded_by_its_name() {
    in_own_folder(&[("AMDOCL_CPU_KERNEL_DIR", "kernels")], || {
        unsafe extern "C" fn find(object: *mut libc::dl_phdr_info, _: usize, _: *mut libc::c_void) -> i32 {
            unsafe { std::ffi::CStr::from_ptr((*object).dlpi_name) }.to_string_lossy().contains("/kernels/fold-").into()
        }
        let session = Session::on(crate::support::Device::cpu());
        let is_loaded_by_name = || {
            let _kernel = crate::kernel_for(&session, 1);
            assert!(fs::read_to_string("/proc/self/maps").unwrap().contains("/kernels/fold-"), "a profiler finds it");
            unsafe { libc::dl_iterate_phdr(Some(find), std::ptr::null_mut()) != 0 }
        };
        fs::create_dir("kernels").unwrap();
        set_mode("kernels", 0o777);
        assert!(!is_loaded_by_name());
        files("kernels").for_each(|path| set_mode(path, 0o666));
        assert!(!is_loaded_by_name());
        assert!(
            files("kernels").all(|path| path.metadata().unwrap().permissions().mode() & 0o22 == 0),
            "it is replaced"
        );
    });
}

/// Whether a file in `folder` was made or written during `body`, however briefly.
fn is_written(folder: &Path, body: impl FnOnce()) -> bool {
    let mut events = unsafe { File::from_raw_fd(libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC)) };
    let path = std::ffi::CString::new(folder.to_str().unwrap()).unwrap();
    assert!(
        unsafe { libc::inotify_add_watch(events.as_raw_fd(), path.as_ptr(), libc::IN_CREATE | libc::IN_MODIFY) } >= 0
    );
    body();
    events.read(&mut [0; 4096]).is_ok()
}

#[test]
fn neither_options_nor_source_run_a_command_load_a_library_or_write_a_file() {
    simulated("gfx1100", &[("AMDOCL_CACHE_SIZE", "0")], || {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        unsafe { std::env::set_var("TMPDIR", folder.path()) };
        assert!(is_written(folder.path(), || fs::write("flags", "-dependency-file made -MT x").unwrap()));
        // A library that leaves a file when it is loaded.
        fs::write("plug.c", "int creat();\n__attribute__((constructor)) void plug(void) { creat(\"made\", 0600); }")
            .unwrap();
        let mut compile = std::process::Command::new("cc");
        assert!(compile.args(["-shared", "-fPIC", "-w", "plug.c", "-o", "plug.so"]).status().unwrap().success());
        let plug = folder.path().join("plug.so").display().to_string();

        let refused = [
            "; touch made",
            "$(touch made)",
            "> made",
            "@flags",
            "-o made",
            "-MD -MF made",
            "-save-temps",
            "-ftime-trace",
            "-dependency-file made",
            "-Wp,-MD,made",
            "-fmodules",
            "-mllvm -stats",
            "-fplugin=./plug.so",
            "-fpass-plugin=./plug.so",
            "-load ./plug.so",
            "-Xclang -load -Xclang ./plug.so",
        ];
        let harmless = [
            "-DX=\"$(touch made)\" -DY=\"`touch made`\" -I\"; touch made\"",
            "-I @flags -I -load -I ./plug.so",
            "-I \"x -dependency-file made\" -g",
        ];
        let preambles = [
            "#define X `touch made` $(touch made)".into(),
            "#pragma clang module build made\nmodule made {}\n#pragma clang module contents\n#pragma clang module endbuild".into(),
            "#pragma clang module load made\n#pragma clang module import made".into(),
            "#pragma clang __debug crash\n#pragma clang __debug llvm_fatal_error".into(),
            "#line 1 \"made\"\n#pragma GCC dependency \"flags\"".into(),
            format!("#pragma comment(lib, \"{plug}\")\n#pragma comment(linker, \"-Map=made\")"),
        ];
        for session in [crate::support::Device::cpu(), crate::support::Device::gpu()].map(Session::on) {
            let attempt = |preamble: &str, options: &str| {
                let program = session.context.program(format!("{preamble}\n{}", fold_source(1)));
                let mut outcome = Ok(());
                let build = || outcome = program.try_build(options).and_then(|()| program.try_kernel("fold").map(drop));
                assert!(!is_written(folder.path(), build), "a file was written for {preamble}{options}");
                outcome
            };
            refused
                .iter()
                .for_each(|options| assert_eq!(attempt("", options), Err(CL_INVALID_BUILD_OPTIONS), "{options}"));
            harmless.iter().for_each(|options| assert_eq!(attempt("", options), Ok(()), "{options}"));
            preambles.iter().for_each(|preamble: &String| _ = attempt(preamble, ""));
        }
    });
}
