//! SPIR and SPIR-V from the tools that their users have.

use std::io::Write;
use std::process::{Command, Stdio};

pub fn pipe(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let words: Vec<_> = command.split(' ').collect();
    let mut child =
        Command::new(words[0]).args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command} failed");
    output.stdout
}

pub fn spir(source: &str, options: &str) -> Vec<u8> {
    pipe(&format!("clang-15 -target spir64 -cl-kernel-arg-info -emit-llvm -c {options} -x cl - -o -"), source)
}

pub fn assemble_spir(text: String) -> Vec<u8> {
    pipe("clang-15 -target spir64 -emit-llvm -c -O0 -x ir - -o -", text)
}

pub fn spir_v(source: &str, options: &str) -> Vec<u8> {
    pipe("llvm-spirv-15 - -o -", spir(source, options))
}
