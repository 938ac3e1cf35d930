//! What `amdocl profile` asks the compiler about a kernel that has run, and the files that the driver leaves for that.
//!
//! Nothing is compiled differently during the run. Afterwards `amdocl-compiler --explain FOLDER` builds the program
//! again with line tables. It reads a [`Question`] from standard input, and writes an [`Explanation`].

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::program::Ir;
use crate::target::Target;
use crate::variant::Variant;

/// Names a program in the trace and in the folder, since the kernels of several programs may have one name.
pub fn program_id(ir: &Ir) -> String {
    format!("{:.16}", blake3::hash(&ir.bitcode).to_hex())
}

/// Holds the [`Request`](crate::protocol::Request) that made the program. One that came as a binary has none.
pub fn request_file(folder: &Path, program: &str) -> PathBuf {
    folder.join(program).with_extension("request")
}

/// Holds the program's [`Ir`].
pub fn ir_file(folder: &Path, program: &str) -> PathBuf {
    folder.join(program).with_extension("ir")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub target: Target,
    pub program: String,
    pub kernel: String,
    pub code: Code,
}

/// One of a kernel's codes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Code {
    Draft,
    General,
    Variant(Variant),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub row: Row,
    /// The width of the masked vector that ends a row, or 1 if none does.
    pub tail_width: u32,
    /// The device cuts the grid as it likes, so the program's groups do not limit the threads that take part.
    pub is_regrouped: bool,
    /// The reason for running one work-item at a time, if the code does, and then the rest by falling share.
    pub remarks: Vec<Remark>,
}

/// The work-items that lie in the lanes of consecutive vectors.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Row {
    OfGrid { axis: usize },
    OfGroup { axis: usize },
    WholeGroup,
}

/// Something that holds a kernel back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    pub text: String,
    /// The part of the kernel's work that it concerns, as the cost model estimates it.
    pub share: Option<f64>,
    pub line: Option<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// What the line tables give as the folder, against which `file` resolves.
    pub folder: String,
    pub file: String,
    pub number: u32,
    pub text: Option<String>,
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = self.share.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share));
        write!(out, "{share:>6}  {}", self.text)?;
        let Some(Line { file, number, text, .. }) = &self.line else { return Ok(()) };
        write!(out, "\n{:10}{file}:{number}", "")?;
        text.iter().try_for_each(|text| write!(out, ": {text}"))
    }
}
