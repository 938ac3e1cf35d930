//! Seeded random kernels must give, at every width, what a plain evaluation of one work-item after another gives.
//!
//! `RANDOM_KERNELS=FIRST..END` replaces each test's quick batch with those seeds, and runs them on all cores.
//! `RANDOM_KERNELS_PRINT=1` adds each kernel's source to the output of a process that dies.

mod cooperation;
mod expression;
mod faults;
mod features;
mod guard_pages;
mod kernel;
mod launch;
mod lvalue;
mod random;
mod reference;
mod statement;
mod subroutines;

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::{env, thread};

use amdocl_test_support as support;
use guard_pages::Touching;
use kernel::Kernel;
use launch::{BUFFER_NAMES, Launch, Series};
use random::Random;
use support::cl::*;
use support::{Argument, Local, Session};

const LAUNCHES: usize = 6;
/// A kernel takes well under a second, even on the simulator.
const SECONDS_UNTIL_HUNG: u32 = 60;
/// Seeds are shared among processes, since a stray access ends one, and each has only so many compilers.
const SEEDS_IN_A_PROCESS: u64 = 40;
/// Tells such a process its seeds.
const SHARE: &str = "RANDOM_KERNELS_SHARE";

fn seeds_in(variable: &str) -> Option<Range<u64>> {
    let range = env::var(variable).ok()?;
    let (first, end) = range.split_once("..").expect("FIRST..END");
    Some(first.parse().unwrap()..end.parse().unwrap())
}

/// `spawn` runs the calling test again in a process with one more variable.
fn run(quick_batch: Range<u64>, spawn: impl Fn((&str, &str)) + Sync) {
    if let Some(share) = seeds_in(SHARE) {
        return check(share);
    }
    let seeds = seeds_in("RANDOM_KERNELS").unwrap_or(quick_batch);
    let firsts = Mutex::new(seeds.clone().step_by(SEEDS_IN_A_PROCESS as usize));
    let next = || firsts.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    let work = || {
        while let Some(first) = next() {
            let share = format!("{first}..{}", seeds.end.min(first + SEEDS_IN_A_PROCESS));
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| spawn((SHARE, &share)))).is_err() {
                failed.lock().unwrap().push(share);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            // The thread's name says which test to run again.
            thread::Builder::new().name(thread::current().name().unwrap().into()).spawn_scoped(scope, work).unwrap();
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [""; 0], "some of these seeds failed");
}

fn check(seeds: Range<u64>) {
    let session = Session::new();
    let mut wrong = Vec::new();
    for seed in seeds {
        let kernel = Kernel::new(seed);
        if kernel.features.has_waiting_items && session.device.is_gpu() {
            continue;
        }
        // If the process dies, the last of these says on which kernel.
        eprint!("{seed} ");
        // SAFETY: this only sets a timer, whose signal ends the process.
        unsafe { libc::alarm(SECONDS_UNTIL_HUNG) };
        if env::var_os("RANDOM_KERNELS_PRINT").is_some() {
            eprintln!("\n// {}\n{}", kernel.features.options, kernel.source);
        }
        let is_checked = env::var_os("AMDOCL_CPU_CHECK").is_some();
        let find_fault = |()| if is_checked { faults::check(&session, &kernel, seed) } else { Ok(()) };
        if let Err(difference) = compare(&session, &kernel, seed).and_then(find_fault) {
            eprintln!("\nseed {seed}: {difference}\n// {}\n{}", kernel.features.options, kernel.source);
            wrong.push(seed);
        }
    }
    assert!(wrong.is_empty(), "wrong seeds: {wrong:?}");
}

fn compare(session: &Session, kernel: &Kernel, seed: u64) -> Result<(), String> {
    let (random, features) = (&Random::new(!seed), &kernel.features);
    let program = session.context.program(&kernel.source);
    let native = program.try_build(features.options).and_then(|()| program.try_kernel(kernel::NAME));
    let native = native.map_err(|code| format!("error {code}: {}", program.log()))?;
    let series = Series { random, features, required_group: kernel.required_group, alignment: alignment(session) };
    let mut last = None;
    for number in 0..LAUNCHES {
        let launch = series.after(last.as_ref());
        let expected = reference::run(&kernel.steps, &launch, sub_group_size(session, &native));
        let outcome = execute(session, kernel, &native, &launch, random.pick(&[Touching::Start, Touching::End]));
        let fault =
            outcome.map_or_else(|code| Some(format!("error {code}")), |found| differ(&launch, &found, &expected));
        if let Some(fault) = fault {
            let Launch { grid, views, .. } = &launch;
            return Err(format!("{fault} in launch {number}\n{grid:?}\n{views:?}\nscalars {:?}", launch.scalars()));
        }
        last = Some(launch);
    }
    Ok(())
}

/// In words, what the origin of a sub-buffer must be a multiple of.
fn alignment(session: &Session) -> usize {
    session.device.info::<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) as usize / 32
}

/// Both devices have one size for a kernel, whatever its groups are like.
fn sub_group_size(session: &Session, kernel: &support::Kernel) -> usize {
    let (group, mut size) = (reference::LARGEST_GROUP, 0usize);
    let (kernel, device, name) = (kernel.raw(), session.device.raw(), CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
    let (input, output) = ((&raw const group).cast(), (&raw mut size).cast());
    // SAFETY: the input and the output are one `size_t` each.
    support::check(unsafe { clGetKernelSubGroupInfo(kernel, device, name, 8, input, 8, output, null_mut()) }).unwrap();
    size
}

/// Gives the buffers as the device leaves them.
fn execute(
    session: &Session,
    kernel: &Kernel,
    native: &support::Kernel,
    launch: &Launch,
    touching: Touching,
) -> support::Result<Vec<Vec<u8>>> {
    let buffers: Vec<_> =
        launch.buffers.iter().map(|content| guard_pages::buffer(&session.context, content, touching)).collect();
    let views = launch.views.iter().map(|view| match &buffers[view.buffer] {
        whole if whole.len == view.bytes.len() => Ok(whole.clone()),
        whole => whole.try_part(view.bytes.clone(), 0),
    });
    let (views, scalars) = (views.collect::<support::Result<Vec<_>>>()?, launch.scalars());
    let mut arguments: Vec<&dyn Argument> = Vec::new();
    arguments.extend(views.iter().map(|view| view as &dyn Argument));
    arguments.extend(scalars.iter().map(|scalar| scalar as &dyn Argument));
    if kernel.features.table_is_argument {
        arguments.push(&Local(4 * reference::TABLE_WORDS));
    }
    native.set_all(&arguments);

    let grid = &launch.grid;
    let [offset, size, group] =
        [&grid.offset, &grid.size, &grid.group].map(|sizes| &sizes[..kernel.features.dimensions]);
    session
        .queue
        .try_launch(native, Some(offset), size, (!grid.leaves_group_open).then_some(group), &[])?
        .try_wait()?;
    Ok(buffers.iter().map(|buffer| session.read(buffer)).collect())
}

/// Describes the first word that is wrong.
fn differ(launch: &Launch, found: &[Vec<u8>], expected: &[Vec<u8>]) -> Option<String> {
    let buffer = (0..found.len()).find(|&buffer| found[buffer] != expected[buffer])?;
    let name = BUFFER_NAMES[launch.views.iter().position(|view| view.buffer == buffer).unwrap()];
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>();
    let (found, expected) = (words(&found[buffer]), words(&expected[buffer]));
    let at = (0..found.len()).find(|&at| found[at] != expected[at])?;
    Some(format!("word {at} of the buffer under `{name}` is {:#x}, not {:#x},", found[at], expected[at]))
}

/// An instruction set above the machine's is lowered to it, so these run anywhere. An empty setting leaves the choice
/// to the driver.
macro_rules! at {
    ($($test:ident: $isa:literal, $width:literal, $variants:literal, $seeds:expr;)*) => {$(
        #[test]
        fn $test() {
            run($seeds, |share| {
                let settings = [("AMDOCL_CPU_ISA", $isa), ("AMDOCL_CPU_WIDTH", $width), ("AMDOCL_CPU_VARIANTS", $variants), ("AMDOCL_CACHE_SIZE", "0")];
                support::isolated(&[&settings[..], &[share]].concat(), || ());
            });
        }
    )*};
}

at! {
    default_settings: "", "", "", 0..240;
    avx2: "avx2", "", "", 240..280;
    sse4: "sse4", "", "", 280..300;
    sse2: "sse2", "", "", 300..320;
    width_1: "", "1", "", 320..340;
    width_2: "", "2", "", 340..360;
    width_4: "", "4", "", 360..380;
    width_8: "", "8", "", 380..400;
    width_16: "", "16", "", 400..420;
    width_32: "", "32", "", 420..440;
    width_64: "", "64", "", 440..450;
    cheapest_variants: "", "", "priced", 450..530;
    general_code: "", "", "none", 542..620;
    all_variants: "", "", "all", 530..542;
}

#[test]
fn seeded_faults_are_found_and_no_others() {
    run(620..656, |share| drop(support::with_all_checks(&[("AMDOCL_CACHE_SIZE", "0"), share], || ())));
}

#[test]
fn simulated_gpu() {
    run(0..80, |share| drop(support::simulated("gfx1100", &[share], || ())));
}

#[test]
fn a_sample_on_each_simulated_family() {
    run(80..100, |share| {
        support::OTHER_FAMILIES.iter().for_each(|chip| drop(support::simulated(chip, &[share], || ())))
    });
}
