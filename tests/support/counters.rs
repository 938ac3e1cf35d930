//! The simulator's counters, in a process that [`simulated`](super::simulated) started.

use std::ffi::{CString, c_char};

pub fn counter(name: &str) -> u64 {
    let this = libloading::os::unix::Library::this();
    // SAFETY: this is the type that the simulator gives the function.
    let read = unsafe { this.get::<extern "C" fn(*const c_char) -> u64>("amdocl_sim_counter") };
    let value = read.expect("the simulator is loaded")(CString::new(name).unwrap().as_ptr());
    assert_ne!(value, u64::MAX, "there is no counter {name}");
    value
}

/// How much some counters grow during `body`.
pub fn growth<const N: usize>(names: [&str; N], body: impl FnOnce()) -> [u64; N] {
    let before = names.map(counter);
    body();
    std::array::from_fn(|index| counter(names[index]) - before[index])
}
