//! AMD's own runtime, unmodified, on the simulator.
//!
//! Debian's ROCr 5.2 knows chips up to gfx1030. The ignored tests need ROCr 6.3 or later, in `$ROCR_PREFIX/lib`, and
//! `make rocr` runs them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use amdocl_sim_test_support as support;
use serde_json::Value;
use support::{simulated, source, succeed};

static CLIENT: LazyLock<PathBuf> = LazyLock::new(|| {
    support::build("rocr-client", Command::new("cc").arg(source("rocr/client.c")).arg("-lhsa-runtime64"))
});

fn with_recent_rocr(command: &mut Command) -> &mut Command {
    let prefix = std::env::var_os("ROCR_PREFIX").expect("ROCR_PREFIX names a recent ROCr");
    command.env("LD_LIBRARY_PATH", Path::new(&prefix).join("lib"))
}

/// What `rocminfo` prints. It first asks `lsmod` for the kernel module, so it gets an `lsmod` that has it.
fn rocminfo(command: &mut Command) -> String {
    let directory = tempfile::tempdir().unwrap();
    let lsmod = directory.path().join("lsmod");
    std::fs::write(&lsmod, "echo amdgpu\n").unwrap();
    std::fs::set_permissions(&lsmod, PermissionsExt::from_mode(0o755)).unwrap();
    succeed(command.env("PATH", format!("{}:{}", directory.path().display(), std::env::var("PATH").unwrap())))
}

/// Copies by SDMA and dispatches with scratch, and checks that it was done that way.
fn set_up(chip: &str, lanes: &str, prepare: fn(&mut Command) -> &mut Command) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut client = simulated(&format!("{chip},report={}", report.path().display()), &*CLIENT);
    assert_eq!(succeed(prepare(client.args(["set-up", lanes, "400"]))), "correct\n", "{chip}");
    let counters = counters(report.path());
    assert_eq!([&counters["sdma_copies"], &counters["scratch_stalls"]], [2, 1], "{chip}");
}

fn counters(report: &Path) -> Value {
    serde_json::from_str(std::fs::read_to_string(report).unwrap().lines().last().unwrap()).unwrap()
}

#[test]
fn debian_rocminfo_lists_the_gpus() {
    let listing = rocminfo(&mut simulated("gfx906,gfx1030", "rocminfo"));
    assert!(
        listing.contains("amdgcn-amd-amdhsa--gfx906") && listing.contains("amdgcn-amd-amdhsa--gfx1030"),
        "{listing}"
    );
}

#[test]
fn debian_rocr_sets_up_queues_and_copies() {
    for (chip, lanes) in [("gfx906", "64"), ("gfx90a", "64"), ("gfx1030", "32")] {
        set_up(chip, lanes, |command| command);
    }
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn recent_rocminfo_lists_the_gpu() {
    let listing = rocminfo(with_recent_rocr(&mut simulated("gfx1100", "rocminfo")));
    assert!(listing.contains("amdgcn-amd-amdhsa--gfx1100"), "{listing}");
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn recent_rocr_sets_up_every_family() {
    for chip in ["gfx906", "gfx90a", "gfx942"] {
        set_up(chip, "64", with_recent_rocr);
    }
    for chip in ["gfx1030", "gfx1100", "gfx1201"] {
        set_up(chip, "32", with_recent_rocr);
    }
}

/// `kernel.cl`, as a code object of the oldest version that clang still makes. `name` is that of the calling test.
fn kernel(name: &str, chip: &str, option: &str) -> PathBuf {
    let options = [&format!("-mcpu={chip}"), "-mcode-object-version=4", option];
    support::code_object(&format!("{name}.hsaco"), &source("rocr/kernel.cl"), &options)
}

/// ROCr loads the code with its own copy kernels, and sets up the scratch.
fn run_kernel(machine: &str, code: &Path, prepare: fn(&mut Command) -> &mut Command) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut client = simulated(&format!("{machine},report={}", report.path().display()), &*CLIENT);
    let output = succeed(prepare(client.arg("run").arg(code)));
    assert!(output.starts_with("LDS 256, scratch 80") && output.ends_with("\ncorrect\n"), "{machine}: {output}");
    assert_eq!(counters(report.path())["scratch_stalls"], 1, "{machine}");
}

const WAVE32: &str = "-mno-wavefrontsize64";
const WAVE64: &str = "-mwavefrontsize64";

#[test]
fn debian_rocr_runs_a_kernel_with_lds_and_scratch() {
    for (chip, wave) in [("gfx906", WAVE64), ("gfx90a", WAVE64), ("gfx1030", WAVE32)] {
        run_kernel(chip, &kernel("debian", chip, wave), |command| command);
    }
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn recent_rocr_runs_a_kernel_with_lds_and_scratch() {
    let old = ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx90c", "gfx942"].map(|chip| (chip, WAVE64));
    let new = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"].map(|chip| [(chip, WAVE32), (chip, WAVE64)]);
    for (chip, wave) in old.into_iter().chain(new.into_iter().flatten()) {
        run_kernel(chip, &kernel("recent", chip, wave), with_recent_rocr);
    }
    let code = kernel("recent", "gfx1100", WAVE32);
    for machine in ["gfx1100,bar=large", "gfx1100,kernel=atleast,inject=eintr"] {
        run_kernel(machine, &code, with_recent_rocr);
    }
}

/// The first three go through ROCr's trap handler.
#[test]
#[ignore = "needs ROCR_PREFIX"]
fn recent_rocr_hears_of_traps_and_faults() {
    for chip in ["gfx906", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"] {
        for (mishap, message) in [
            (r#"__asm__("s_trap 2")"#, "queue error 0x1016"),
            (r#"__asm__(".long 0xffffffff")"#, "queue error 0x2a"),
            (r#"__asm__("s_trap 3")"#, "correct"),
            ("values[1 << 30] = 0", "Memory access fault by GPU node-1"),
        ] {
            let code = kernel("mishap", chip, &format!("-DMISHAP={mishap}"));
            let mut client = simulated(chip, &*CLIENT);
            let directory = tempfile::tempdir().unwrap();
            // ROCr aborts at a fault, and may leave a core file.
            let output = with_recent_rocr(client.arg("run").arg(code).current_dir(&directory)).output().unwrap();
            assert!(support::text(&output).contains(message), "{chip}, {mishap}: {}", support::text(&output));
        }
    }
}
