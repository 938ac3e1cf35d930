//! The table in a profile's report, which has a row for each kernel.

use std::io::{self, Write};
use std::time::Duration;

use amdocl_abi::profile::Code;
use amdocl_abi::target::Target;
use amdocl_abi::variant::Variant;

use super::totals::{Kernel, Totals};

const MOST_ROWS: usize = 25;
const LONGEST_NAME: usize = 44;
const NOTABLE_SHARE_OF_DRAFTS: f64 = 0.2;

pub fn write(totals: &Totals, elapsed: Duration, out: &mut impl Write) -> io::Result<()> {
    if totals.kernels.is_empty() {
        return writeln!(out, "amdocl: the program launched no kernel");
    }
    let [run, kernels, transfers, builds] =
        [elapsed.as_secs_f64(), totals.kernel_time(), totals.transfer_time, totals.build_time].map(duration);
    writeln!(out, "\nThe program ran for {run}. Kernels took {kernels}, transfers {transfers} and builds {builds}.\n")?;

    let (listed, rest) = totals.kernels.split_at(totals.kernels.len().min(MOST_ROWS));
    let names: Vec<_> = listed.iter().map(|kernel| shortened(readable(&kernel.name))).collect();
    let others = format!("{} more", rest.len());
    let room = names.iter().chain([&others]).map(|name| name.chars().count()).max().unwrap_or(0);
    writeln!(out, "    {:room$}  {:>9}  {:>9}  {:>6}  {:>9}  plan", "kernel", "launches", "time", "share", "build")?;
    let mut row = |place: String, name: &str, kernels: &[Kernel], plan: String| {
        let sum = |of: fn(&Kernel) -> f64| kernels.iter().map(of).sum::<f64>();
        let (launches, time) = (kernels.iter().map(|kernel| kernel.launches).sum::<u64>(), sum(|kernel| kernel.time));
        let (share, build) = (100.0 * time / totals.kernel_time(), duration(sum(|kernel| kernel.build_time)));
        let line =
            format!("{place:>3} {name:room$}  {launches:9}  {:>9}  {share:5.1}%  {build:>9}  {plan}", duration(time));
        writeln!(out, "{}", line.trim_end())
    };
    for (place, (kernel, name)) in listed.iter().zip(&names).enumerate() {
        row(format!("{}.", place + 1), name, std::slice::from_ref(kernel), plan(kernel))?;
    }
    if !rest.is_empty() {
        row(String::new(), &others, rest, String::new())?;
    }
    let drafted = totals.kernels.iter().map(Kernel::draft_time).sum::<f64>() / totals.kernel_time();
    if drafted >= NOTABLE_SHARE_OF_DRAFTS {
        writeln!(
            out,
            "\nDrafts ran for {:.0}% of that time. The next run may start with better code.",
            100.0 * drafted
        )?;
    }
    Ok(())
}

fn plan(kernel: &Kernel) -> String {
    let Some(first) = &kernel.first_code else { return String::new() };
    let first_plan = first.plan.clone().unwrap_or_else(|| format!("width {}", first.width));
    match (&first.target, kernel.main_code()) {
        (Target::Gpu(gpu), _) => format!("waves of {} on {}", first.width, gpu.chip),
        (_, Code::Variant(Variant { plan: Some(plan), .. })) => plan.to_string(),
        (_, Code::Draft) if kernel.draft_time() > kernel.time / 2.0 => format!("{first_plan} (draft)"),
        _ => first_plan,
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.2} ms", 1e3 * seconds.abs()),
        ..1.0 => format!("{:.0} ms", 1e3 * seconds),
        _ => format!("{seconds:.2} s"),
    }
}

/// SYCL names a kernel by a C++ type, which is given here without its namespaces.
pub fn readable(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let Some(full) = symbol.and_then(|symbol| symbol.demangle().ok()) else { return name.into() };
    let parts = full.trim_start_matches("typeinfo name for ").split_inclusive("::");
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    parts.map(|part| part.strip_suffix("::").map_or(part, |scope| scope.trim_end_matches(is_word))).collect()
}

fn shortened(name: String) -> String {
    if name.chars().count() <= LONGEST_NAME {
        name
    } else {
        name.chars().take(LONGEST_NAME - 1).chain(['…']).collect()
    }
}
