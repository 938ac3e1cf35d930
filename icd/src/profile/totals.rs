//! Adds up a trace, kernel by kernel. Times are in seconds.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;

use amdocl_abi::profile::Code;
use amdocl_abi::target::Target;
use amdocl_abi::variant::{Facts, Plan, Variant};
use serde::Deserialize;

#[derive(Default)]
pub struct Totals {
    /// Those that were launched, the slowest first.
    pub kernels: Vec<Kernel>,
    /// Of the commands that move or fill memory.
    pub transfer_time: f64,
    /// Of all compiler jobs, some of which ran beside the program.
    pub build_time: f64,
}

#[derive(Default)]
pub struct Kernel {
    pub program: String,
    pub name: String,
    pub launches: u64,
    pub time: f64,
    /// For all its native code. Its program's source is built once for all kernels, and does not count here.
    pub build_time: f64,
    pub first_code: Option<FirstCode>,
    /// The time that it spent in each variant. The rest went to its first code.
    variants: HashMap<Facts, HashMap<Plan, f64>>,
    /// The time of its first code once that had beaten the variants.
    time_as_winner: f64,
    /// Those whose launches have yet to appear, since a command is written only once it has ended.
    choices: Vec<Choice>,
    /// The time of its launches, by their global and local sizes.
    pub shapes: HashMap<[[u64; 3]; 2], f64>,
}

/// The plans that took equal turns in the launch that was running at some moment. `None` is the first code.
struct Choice {
    pid: u32,
    moment: f64,
    facts: Facts,
    plans: Vec<Option<Plan>>,
    is_settled: bool,
}

/// The details of a `load` span.
#[derive(Deserialize)]
pub struct FirstCode {
    pub target: Target,
    pub compute_units: u64,
    pub width: u32,
    pub plan: Option<String>,
    pub draft: bool,
}

#[derive(Deserialize)]
struct Span {
    cat: String,
    name: String,
    pid: u32,
    ts: f64,
    dur: f64,
    args: Details,
}

#[derive(Deserialize)]
struct Details {
    program: Option<String>,
    cache: Option<String>,
    bytes: Option<u64>,
    commands: Option<u64>,
    global_size: Option<Vec<u64>>,
    local_size: Option<Vec<u64>>,
    entrants: Option<(Facts, Vec<Option<Plan>>)>,
    #[serde(default)]
    settled: bool,
    code: Option<serde_json::Value>,
}

impl Totals {
    pub fn read(trace: &Path) -> io::Result<Totals> {
        let (mut totals, mut kernels) = (Totals::default(), HashMap::new());
        let file = match File::open(trace) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(totals),
            file => BufReader::new(file?),
        };
        for line in file.split(b'\n') {
            // Each line is an event and a comma. Events other than spans do not parse, nor one that was cut short.
            let line = line?;
            let Ok(span) = serde_json::from_slice::<Span>(line.strip_suffix(b",").unwrap_or(&line)) else { continue };
            totals.add(span, &mut kernels);
        }
        let named = kernels.into_iter().map(|((program, name), kernel)| Kernel { program, name, ..kernel });
        totals.kernels = named.filter(|kernel| kernel.launches > 0).collect();
        totals.kernels.sort_by(|one, other| other.time.total_cmp(&one.time));
        Ok(totals)
    }

    fn add(&mut self, Span { cat, name, pid, ts, dur, args }: Span, kernels: &mut HashMap<(String, String), Kernel>) {
        // A job that was shared has its time in the span of the thread that ran it.
        let time = if args.cache.as_deref() == Some("shared") { 0.0 } else { dur / 1e6 };
        match &*cat {
            "build" => self.build_time += time,
            "command" if args.bytes.is_some() && args.commands.is_none() => self.transfer_time += time,
            _ => {}
        }
        let Some(program) = args.program else { return };
        // The spans of builds and loads have a verb before the name.
        let name = name.split_once(' ').filter(|_| cat == "build" || cat == "load").map_or(&*name, |words| words.1);
        let kernel = kernels.entry((program, name.into())).or_default();
        match (&*cat, args.entrants) {
            ("build", _) => kernel.build_time += time,
            // General code that follows a draft was needed for a huge launch, and so stands for the kernel.
            ("load", _) if kernel.first_code.as_ref().is_none_or(|known| known.draft) => {
                kernel.first_code = args.code.and_then(|code| serde_json::from_value(code).ok());
            }
            ("command", _) => {
                let padded =
                    |sizes: Option<Vec<u64>>| [0, 1, 2].map(|axis| *sizes.iter().flatten().nth(axis).unwrap_or(&1));
                *kernel.shapes.entry([args.global_size, args.local_size].map(padded)).or_default() += time;
                (kernel.launches, kernel.time) = (kernel.launches + 1, kernel.time + time);
                let is_within = |choice: &Choice| choice.pid == pid && (ts..=ts + dur).contains(&choice.moment);
                if let Some(index) = kernel.choices.iter().rposition(is_within) {
                    let Choice { facts, plans, is_settled, .. } = kernel.choices.swap_remove(index);
                    if is_settled && plans == [None] {
                        kernel.time_as_winner += time;
                    }
                    let (times, turn) = (kernel.variants.entry(facts).or_default(), time / plans.len() as f64);
                    plans.iter().flatten().for_each(|&plan| *times.entry(plan).or_default() += turn);
                }
            }
            ("variant", Some((facts, plans))) => {
                kernel.choices.push(Choice { pid, moment: ts + dur / 2.0, facts, plans, is_settled: args.settled })
            }
            _ => {}
        }
    }

    pub fn kernel_time(&self) -> f64 {
        self.kernels.iter().map(|kernel| kernel.time).sum()
    }
}

impl Kernel {
    fn variants(&self) -> impl Iterator<Item = (&Facts, Plan, f64)> {
        self.variants.iter().flat_map(|(facts, times)| times.iter().map(move |(&plan, &time)| (facts, plan, time)))
    }

    fn first_code_time(&self) -> f64 {
        self.time - self.variants().map(|(.., time)| time).sum::<f64>()
    }

    fn has_draft(&self) -> bool {
        self.first_code.as_ref().is_some_and(|code| code.draft)
    }

    /// The time of a draft that better code may yet replace.
    pub fn draft_time(&self) -> f64 {
        if self.has_draft() { self.first_code_time() - self.time_as_winner } else { 0.0 }
    }

    /// The first code if that ran for most of the time, and otherwise the variant that ran for longest.
    pub fn main_code(&self) -> Code {
        match self
            .variants()
            .max_by(|one, other| one.2.total_cmp(&other.2))
            .filter(|_| self.first_code_time() < self.time / 2.0)
        {
            Some((facts, plan, _)) => Code::Variant(Variant { facts: facts.clone(), plan: Some(plan) }),
            None if self.has_draft() => Code::Draft,
            None => Code::General,
        }
    }
}
