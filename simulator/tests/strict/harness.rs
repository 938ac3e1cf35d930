//! Runs a closure in a copy of the test that has the simulator preloaded.

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::LazyLock;

use crate::client::KERNELS;
use crate::support;

/// Which of its test's closures a copy is to run.
const CASE: &str = "SIMULATED_CASE";

fn run(options: &str, body: impl FnOnce(), expected: impl Fn(ExitStatus, &str) -> bool) {
    thread_local!(static CASES: Cell<u32> = const { Cell::new(0) });
    static CODE: LazyLock<PathBuf> =
        LazyLock::new(|| support::code_object("strict.hsaco", &support::source("strict/kernels.cl"), &[]));
    let case = CASES.replace(CASES.get() + 1).to_string();
    match std::env::var(CASE) {
        Ok(wanted) if wanted == case => {
            // SAFETY: the limit is plain data. Expected crashes should leave no core files.
            unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
            body();
            println!("the case ran");
            std::process::exit(0);
        }
        Ok(_) => {}
        Err(_) => {
            let mut copy = support::simulated(options, std::env::current_exe().unwrap());
            copy.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
            let output = copy.env(CASE, &case).env(KERNELS, &*CODE).output().unwrap();
            let text = support::text(&output);
            let ran = !output.status.success() || text.contains("the case ran");
            assert!(ran && expected(output.status, &text), "case {case} on '{options}': {}\n{text}", output.status);
        }
    }
}

/// `body` returns, and the simulator has nothing to say.
pub fn passes(options: &str, body: impl FnOnce()) {
    run(options, body, |status, text| status.success() && !text.contains("amdocl-sim:"));
}

/// `body` returns, and the simulator's messages hold all of `phrases`.
pub fn reports(options: &str, phrases: &[&str], body: impl FnOnce()) {
    run(options, body, |status, text| status.success() && phrases.iter().all(|phrase| text.contains(phrase)));
}

/// The simulator ends the process, with `phrase` in its message.
pub fn stops(options: &str, phrase: &str, body: impl FnOnce()) {
    run(options, body, |status, text| status.signal() == Some(libc::SIGABRT) && text.contains(phrase));
}

pub fn segfaults(options: &str, body: impl FnOnce()) {
    run(options, body, |status, _| status.signal() == Some(libc::SIGSEGV));
}
