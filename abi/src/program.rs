//! A compiled program, before any of its kernels has native code.

use serde::{Deserialize, Serialize};

use crate::kernel::Signature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    Object,
    Library,
    Executable,
}

/// The part of a program that every later release can read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ir {
    pub linkage: Linkage,
    /// LLVM bitcode that calls built-ins by their standard names. It holds the options that affect code generation.
    #[serde(with = "serde_bytes")]
    pub bitcode: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub ir: Ir,
    /// Empty unless the program is an executable.
    pub kernels: Vec<Signature>,
    pub variables: Variables,
    /// Empty unless the program is an executable for the CPU, built with `-g`.
    pub sources: Vec<SourceFolder>,
}

/// The program-scope variables, as one block that all the program's kernels share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables {
    pub bytes: u64,
    pub alignment: u64,
    /// The start of the block's content. The rest is zero.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    /// Offsets of the 64-bit words to which the block's own address must be added.
    pub relocations: Vec<u64>,
}

/// Source that came from strings, kept under `-g` so that the driver can make files of it for debuggers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFolder {
    /// A hash of the files.
    pub name: String,
    /// Each with its path within the folder.
    pub files: Vec<(String, String)>,
}

impl SourceFolder {
    /// Stands for the folder in line tables, and leaves room for the path that the driver writes over it.
    pub fn placeholder(name: &str) -> String {
        format!("{name:_<1024}")
    }
}
