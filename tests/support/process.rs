//! The environment that the driver is loaded in.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Once;

/// Marks a process that `isolated` started.
const IS_CHILD: &str = "TEST_IS_CHILD";

const USUAL_CHIP: &str = "gfx1100";

/// A chip of each family but that one's. gfx942 has little more than its encodings in common with the rest of gfx9.
pub const OTHER_FAMILIES: [&str; 4] = ["gfx90c", "gfx942", "gfx1030", "gfx1201"];

/// Cargo's `CARGO_TARGET_TMPDIR`, which it tells only the tests themselves. They lie in `<target>/<profile>/deps`.
pub(super) fn scratch_folder() -> PathBuf {
    // `current_exe` would fail in a test that ends its main thread.
    let test = std::path::absolute(env::args_os().next().unwrap()).unwrap();
    test.ancestors().nth(3).expect("the test lies where Cargo built it").join("tmp")
}

/// The value of `AMDOCL_CPU_ISA` that every processor of this architecture takes.
pub const LOWEST_ISA: &str = if cfg!(target_arch = "aarch64") { "neon" } else { "sse2" };

/// The built tree, with `bin`, `lib`, `libexec` and `etc`. `TEST_TREE` names another.
pub fn tree() -> PathBuf {
    env::var_os("TEST_TREE").map_or_else(|| scratch_folder().with_file_name("dist"), Into::into)
}

fn cache() -> PathBuf {
    scratch_folder().join("cache")
}

/// Must precede the first call to the loader, which reads its environment once.
pub(super) fn select_driver() {
    static SELECTED: Once = Once::new();
    SELECTED.call_once(|| {
        let vendors = tree().join("etc/OpenCL/vendors");
        assert!(vendors.exists(), "{} is missing: run `make` first", vendors.display());
        // SAFETY: only the loader and the driver read the environment from C, and they are reached through here.
        unsafe {
            env::set_var("OCL_ICD_VENDORS", vendors);
            if env::var_os(IS_CHILD).is_none() {
                env::set_var("XDG_CACHE_HOME", cache());
            }
        }
    });
}

/// Runs the calling test again in a process of its own with `variables` set, where it runs `body`. Panics if that
/// fails. Returns the child's output in the parent, and `None` in the child. Call it once in a test.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    if env::var_os(IS_CHILD).is_some() {
        body();
        return None;
    }
    let test = std::thread::current().name().expect("the harness names a thread after its test").to_owned();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", &test, "--include-ignored", "--nocapture"])
        .env(IS_CHILD, "1")
        .env("XDG_CACHE_HOME", cache())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stdout.contains("running 1 test"), "{}\n{stdout}\n{stderr}", output.status);
    Some(output)
}

/// As [`isolated`], on the simulated machine that `spec` describes, whose first GPU is the device under test.
/// `TEST_CHIP` names a chip to take the place of every gfx1100.
pub fn simulated(spec: &str, variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    isolated(&[&machine(&simulator(), &spec.replace(USUAL_CHIP, &chip())), variables].concat(), body)
}

/// Runs this binary's tests again on a simulated GPU, apart from those with `simulated` in their names, as the calling
/// test has, and those with `cpu_only`.
pub fn repeat_all_on_simulated_gpu() {
    repeat_on(&chip(), &[]);
}

/// The same on [`OTHER_FAMILIES`], for the tests that `filters` select as they do on the command line.
pub fn repeat_on_other_families(filters: &[&str]) {
    OTHER_FAMILIES.iter().for_each(|chip| repeat_on(chip, filters));
}

fn repeat_on(chip: &str, filters: &[&str]) {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command
        .args(["--skip", "simulated", "--skip", "cpu_only"])
        .args(filters)
        .envs(machine(&simulator(), chip))
        .output()
        .unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && !stdout.contains("running 0 tests"),
        "{chip}: {}\n{stdout}\n{stderr}",
        output.status
    );
}

fn chip() -> String {
    env::var("TEST_CHIP").unwrap_or(USUAL_CHIP.into())
}

fn simulator() -> String {
    tree().join("lib/libamdocl_sim.so").to_str().unwrap().to_owned()
}

fn machine<'a>(simulator: &'a str, spec: &'a str) -> [(&'a str, &'a str); 3] {
    [("LD_PRELOAD", simulator), ("AMDOCL_SIM", spec), ("TEST_DEVICE", "gpu")]
}
