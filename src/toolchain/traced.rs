//! A compiler job as a span in the trace, on the row of the thread that waits for it.

use amdocl_abi::profile::program_id;
use amdocl_abi::protocol::{Job, Product, Reply};
use amdocl_abi::target::Target;
use serde_json::{Value, json};

use crate::process::now_ns;
use crate::trace::{self, Row};

/// A library's program may have thousands.
const MOST_NAMES: usize = 16;

pub struct TracedJob {
    name: String,
    start: u64,
    details: Value,
}

impl TracedJob {
    /// `None` if there is no trace.
    pub fn begin(target: &Target, job: &Job) -> Option<TracedJob> {
        trace::is_on().then(|| {
            let (name, bytes) = match job {
                Job::Compile(source) => ("compile".into(), source.text.len()),
                Job::Build(source) => ("build".into(), source.text.len()),
                Job::Translate { il, .. } => ("translate".into(), il.module.len()),
                Job::Link { inputs, .. } => ("link".into(), inputs.iter().map(|input| input.bitcode.len()).sum()),
                Job::Generate { program, kernel } => (format!("generate {kernel}"), program.bitcode.len()),
                Job::Generalize { program, kernel } => (format!("generalize {kernel}"), program.bitcode.len()),
                Job::Specialize { program, kernel, .. } => (format!("specialize {kernel}"), program.bitcode.len()),
            };
            let target = match target {
                Target::Cpu(cpu) => cpu.isa.name(),
                Target::Gpu(gpu) => &gpu.chip,
            };
            let mut details = json!({"target": target, "input_bytes": bytes});
            if let Job::Generate { program, .. } | Job::Generalize { program, .. } | Job::Specialize { program, .. } =
                job
            {
                details["program"] = program_id(program).into();
            }
            TracedJob { name, start: now_ns(), details }
        })
    }

    /// `cache` is "hit", "miss", or "shared" if another thread or process ran the job meanwhile.
    pub fn end(&self, reply: &Reply, cache: &str, is_ahead: bool) {
        let mut details = self.details.clone();
        details["cache"] = cache.into();
        if is_ahead {
            details["ahead"] = true.into();
        }
        match &reply.product {
            Some(Product::Program(program)) => {
                details["kernels"] = program.kernels.iter().take(MOST_NAMES).map(|it| &*it.name).collect()
            }
            Some(Product::Kernel(code)) => {
                details["width"] = code.width.into();
                code.choices.iter().for_each(|choices| details["plan"] = choices.plan.to_string().into());
            }
            None => details["failed"] = true.into(),
        }
        Row::of_this_thread().span("build", &self.name, [self.start, now_ns()], &details);
    }
}
