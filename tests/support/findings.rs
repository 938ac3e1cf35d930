//! What the checking mode has found in this process.

use std::process::Output;
use std::{env, fs};

const LOG: &str = "AMDOCL_CPU_CHECK_LOG";

/// As [`isolated`](super::isolated), with all checks on.
pub fn with_all_checks(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    let log = tempfile::NamedTempFile::new_in(super::process::scratch_folder()).unwrap();
    super::isolated(&[&[("AMDOCL_CPU_CHECK", "1"), (LOG, log.path().to_str().unwrap())], variables].concat(), body)
}

/// The findings since the last call.
pub fn take_findings() -> Vec<String> {
    let path = env::var_os(LOG).expect("the test runs with all checks");
    let log = fs::read_to_string(&path).unwrap();
    fs::write(path, "").unwrap();
    log.lines().filter(|line| !line.starts_with('#')).map(Into::into).collect()
}
