//! The checking mode must find nothing in a random kernel, and must find a fault that is put into one.

use crate::guard_pages::Touching;
use crate::kernel::{self, Kernel};
use crate::launch::Series;
use crate::random::Random;
use crate::support::cl::*;
use crate::support::{self, Session, take_findings};

/// What the kernel's extra argument, `spare`, is.
#[derive(Clone, Copy, PartialEq)]
enum Spare {
    Zeros,
    Unset,
    ReadOnly,
    Freed,
}

/// A finding's kind, and two statements that are put some way apart. It names the second, and the first if that is not
/// empty. `word` is a local variable.
const FAULTS: &[(&str, &str, &str, Spare)] = &[
    ("out of bounds", "", "v0 += spare[cell + 1];", Spare::Zeros),
    ("data race", "if (cell == 0) *spare = n | 1;", "if (cell == 1) v0 += *spare;", Spare::Zeros),
    ("data race", "if (cell == 0) word = n;", "if (cell != 0) v0 += word;", Spare::Zeros),
    ("unset value", "uint seeded;", "if (seeded % 3 == n) v0++;", Spare::Zeros),
    ("unset value", "uint seeded = word ^ v1;", "v0 += in[seeded & 15];", Spare::Zeros),
    ("unset value", "uint seeded = *spare;", "out[4 * cell] += seeded;", Spare::Unset),
    ("divergent barrier", "", "if (cell == 0) barrier(CLK_LOCAL_MEM_FENCE);", Spare::Zeros),
    ("read-only memory", "", "if (cell == 0) *spare = v0;", Spare::ReadOnly),
    ("freed memory", "", "v0 += *spare;", Spare::Freed),
];

/// The source with a fault, and the numbers of the two lines.
fn with_fault(source: &str, [first, second]: [&str; 2], random: &Random) -> (String, [usize; 2]) {
    let mut lines = Vec::from_iter(source.lines().map(String::from));
    let head = lines.iter().position(|line| line.starts_with("kernel void")).unwrap() + 2;
    lines[head] = lines[head].replace(") {", ", global uint *spare) { local uint word;");
    let start = lines.iter().rposition(|line| line.trim().starts_with("uint index = cell")).unwrap() + 1;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = indent(&lines[start]);
    // Up to here, every work-item comes by and nothing orders them.
    let is_plain = |line: &String| {
        indent(line) >= depth && !["return", "barrier", "trade", "group_"].iter().any(|it| line.contains(it))
    };
    let end = start + lines[start..].iter().take_while(|line| is_plain(line)).count();
    let starts_statement = |&at: &usize| {
        indent(&lines[at]) == depth && !lines[at].trim().starts_with(['}']) && !lines[at].contains("case ")
    };
    let places = Vec::from_iter((start..end).filter(starts_statement));
    let later = random.pick(&places);
    lines.insert(later, second.into());
    lines.insert(start, first.into());
    (lines.join("\n"), [start + 1, later + 2])
}

pub fn check(session: &Session, kernel: &Kernel, seed: u64) -> Result<(), String> {
    let findings = take_findings();
    if !findings.is_empty() {
        return Err(format!("false findings: {findings:#?}"));
    }
    let (random, features) = (&Random::new(!seed), &kernel.features);
    let (kind, first, second, spare) = FAULTS[(seed / 3 + seed) as usize % FAULTS.len()];
    let (source, lines) = with_fault(&kernel.source, [first, second], random);
    // A finding is told once for its places, so each kernel has a file name of its own.
    let native = session.build(format!("#line 1 \"{seed}\"\n{source}"), features.options).kernel(kernel::NAME);
    let buffer =
        session.context.try_buffer::<u32>(if spare == Spare::ReadOnly { CL_MEM_READ_ONLY } else { 0 }, 1).unwrap();
    let last = 14 + u32::from(features.table_is_argument);
    native.try_set(last, &buffer).unwrap();
    if spare == Spare::Freed {
        // SAFETY: the pointer is only ever given to a checked kernel.
        support::check(unsafe {
            let pointer = clSVMAlloc(session.context.raw(), 0, 4, 0);
            clSVMFree(session.context.raw(), pointer);
            clSetKernelArgSVMPointer(native.raw(), last, pointer)
        })
        .unwrap();
    }
    let series =
        Series { random, features, required_group: kernel.required_group, alignment: crate::alignment(session) };
    let mut has_had_company = false;
    for _ in 0..crate::LAUNCHES {
        let mut launch = series.after(None);
        launch.grid.leaves_group_open = false;
        has_had_company |= (0..3).any(|d| launch.grid.group[d].min(launch.grid.extent[d]) > 1);
        if spare != Spare::Unset {
            session.queue.write(&buffer, 0, &[0]);
        }
        crate::execute(session, kernel, &native, &launch, Touching::End).map_err(|code| format!("error {code}"))?;
    }
    let findings = take_findings();
    let named = &lines[usize::from(first.is_empty())..];
    let is_it = |it: &String| it.starts_with(kind) && named.iter().all(|line| it.contains(&format!(" {seed}:{line}:")));
    match findings.iter().any(is_it) || !has_had_company {
        true => Ok(()),
        false => Err(format!("no {kind} at lines {named:?} among {findings:#?} in\n{source}\n")),
    }
}
