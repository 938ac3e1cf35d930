//! Tells the simulator where LLVM's shared library is, which need not be where the dynamic linker looks.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let config = output(&mut Command::new("../compiler/shim/find-llvm.sh"));
    println!("cargo::rustc-env=LLVM_LIBRARIES={}", output(Command::new(config).arg("--libdir")));
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("LLVM's paths are UTF-8").trim_end().into()
}
