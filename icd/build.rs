//! Tells the topology helper where hwloc is, since the driver starts it without `LD_LIBRARY_PATH`.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=HWLOC_RPATH");
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    if let Some(folder) = env::var("HWLOC_RPATH").ok().or_else(unusual_folder) {
        println!("cargo::rustc-link-arg-bin=amdocl-topology=-Wl,-rpath,{folder}");
    }
}

/// pkg-config leaves out the folders that the system searches anyway.
fn unusual_folder() -> Option<String> {
    let flags = Command::new("pkg-config").args(["--libs-only-L", "hwloc"]).output().ok()?.stdout;
    Some(String::from_utf8(flags).ok()?.split_whitespace().next()?.strip_prefix("-L")?.into())
}
