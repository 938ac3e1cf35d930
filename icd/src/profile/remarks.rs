//! The remarks in a profile's report, which say what held a kernel back. They combine what the compiler knows of its
//! code with what the trace says of its launches.

use std::path::Path;
use std::process::{Command, Stdio};

use amdocl_abi::profile::{Explanation, Question, Remark, Row};
use amdocl_abi::protocol;
use amdocl_abi::target::Target;
use anyhow::{Context, Result, ensure};

use super::totals::{FirstCode, Kernel};

const MOST_OF_THE_COMPILERS: usize = 5;

/// A smaller share of the lanes or the threads is not worth a remark.
const NOTABLE_SHARE: f64 = 0.2;

/// There are none for a kernel on a GPU.
pub fn about(kernel: &Kernel, compiler: &Path, folder: &Path) -> Vec<Remark> {
    let Some(first @ FirstCode { target: Target::Cpu(_), .. }) = &kernel.first_code else { return Vec::new() };
    let question = Question {
        target: first.target.clone(),
        program: kernel.program.clone(),
        kernel: kernel.name.clone(),
        code: kernel.main_code(),
    };
    let plain = |text| Remark { text, share: None, line: None };
    let mut remarks = match ask(compiler, folder, &question) {
        Ok(explanation) => {
            let of_launches = about_launches(kernel, &explanation, first.compute_units).into_iter().map(plain);
            of_launches.chain(explanation.remarks.into_iter().take(MOST_OF_THE_COMPILERS)).collect()
        }
        Err(error) => vec![plain(format!("the compiler could not explain it: {error:#}"))],
    };
    // Remarks in a row share their line.
    for next in 1..remarks.len() {
        if remarks[next - 1].line == remarks[next].line {
            remarks[next - 1].line = None;
        }
    }
    remarks
}

fn ask(compiler: &Path, folder: &Path, question: &Question) -> Result<Explanation> {
    let mut command = Command::new(compiler);
    command.arg("--explain").arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot run {}", compiler.display()))?;
    let sent = protocol::send(child.stdin.take().expect("it is piped"), question);
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(sent.and_then(|()| protocol::receive(&output.stdout[..]))?)
}

/// Judges the sizes with which the kernel spent the most time.
fn about_launches(kernel: &Kernel, code: &Explanation, threads: u64) -> Vec<String> {
    let Some((&[global, local], _)) = kernel.shapes.iter().max_by(|one, other| one.1.total_cmp(other.1)) else {
        return Vec::new();
    };
    let mut remarks = Vec::new();
    let (row, whose) = match code.row {
        Row::OfGrid { axis } => (global[axis], "the grid's rows"),
        Row::OfGroup { axis } => (local[axis], "a group's rows"),
        Row::WholeGroup => (local.iter().product(), "groups"),
    };
    let lanes = row.next_multiple_of(code.tail_width.into());
    if (lanes - row) as f64 >= NOTABLE_SHARE * lanes as f64 {
        remarks.push(format!("idle lanes: {whose} fill only {row} of {lanes} lanes"));
    }
    let groups: u64 =
        (0..3).map(|axis| global[axis].div_ceil(if code.is_regrouped { 1 } else { local[axis] })).product();
    if (groups as f64) <= (1.0 - NOTABLE_SHARE) * threads as f64 {
        let unit = if code.is_regrouped { "work-item" } else { "group" };
        let plural = if groups == 1 { "" } else { "s" };
        remarks.push(format!("idle threads: a launch has {groups} {unit}{plural} for {threads} threads"));
    }
    remarks
}
