//! Every `AMDOCL_` variable that the driver reads, and the log. `docs/settings.md` describes them.
//!
//! The `amdocl` command reads them through this crate too, so that both find the same cache and the same compiler.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::ops::RangeInclusive;
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use amdocl_abi::check::Checks;
use amdocl_abi::cpu::MAX_GROUP_SIZE;
use amdocl_abi::options::{ApiCall, Options};
use amdocl_abi::target::{Isa, WIDTHS};
use once_cell::race::OnceBox;

/// Marks the files that are the driver's to delete, since the cache's folder may be any of the user's.
pub const CACHE_ENTRY_EXTENSION: &str = "amdocl-entry";

/// Within the cache's folder, where programs built with `-g` leave their source.
pub const CACHE_SOURCES_FOLDER: &str = "amdocl-sources";

#[derive(Debug)]
pub struct Settings {
    pub log: bool,
    pub trace_file: Option<PathBuf>,
    /// Where `amdocl profile` expects the programs that ran.
    pub profile_folder: Option<PathBuf>,
    pub dump_folder: Option<PathBuf>,
    /// Valid options, to follow those of every build and compilation.
    pub build_options: Option<Vec<u8>>,
    /// Replaces the compiler that was installed with the library.
    pub compiler: Option<PathBuf>,
    /// `None` for a user with no home.
    pub cache_folder: Option<PathBuf>,
    pub cache_bytes: u64,
    pub cpu_isa: Isa,
    pub cpu_widths: Widths,
    pub cpu_variants: Variants,
    pub cpu_compute_units: Option<usize>,
    pub cpu_max_group_size: usize,
    pub cpu_max_allocation_bytes: Option<u64>,
    pub cpu_stack_bytes: u64,
    pub cpu_kernel_folder: Option<PathBuf>,
    pub cpu_checks: Checks,
    pub cpu_check_log: Option<PathBuf>,
    /// GPUs by their place in the kernel's list. `None` is all.
    pub gpu_visible: Option<Vec<usize>>,
    pub gpu_max_allocation_bytes: Option<u64>,
    pub gpu_spill: bool,
    pub gpu_queues: usize,
    pub gpu_wave_size: u32,
    /// Forces SDMA on or off for transfers to and from the host.
    pub gpu_sdma: Option<bool>,
    pub gpu_pin_bytes: u64,
    pub gpu_blit_groups: Option<usize>,
    pub gpu_self_test: bool,
}

/// The work-items in a vector that the user asked for.
#[derive(Debug, Default)]
pub struct Widths {
    pub of_all: Option<u32>,
    pub by_kernel: Vec<(String, u32)>,
}

/// How a CPU kernel gets code that fits its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variants {
    /// The promising plans are compiled in the background and timed.
    Timed,
    /// A launch waits for the plan with the lowest price, so every run has the same code.
    Priced,
    /// A launch waits for all plans, and they share its groups. This is for finding faults.
    All,
    None,
}

impl Settings {
    fn read(from: &mut Reader<'_>) -> Settings {
        Settings {
            log: from.text("AMDOCL_LOG", switch).unwrap_or(false),
            trace_file: from.path("AMDOCL_TRACE"),
            profile_folder: from.path("AMDOCL_PROFILE_DIR"),
            dump_folder: from.path("AMDOCL_DUMP_DIR"),
            build_options: from.value("AMDOCL_BUILD_OPTIONS", build_options),
            compiler: from.path("AMDOCL_COMPILER"),
            cache_folder: from.path("AMDOCL_CACHE_DIR").or_else(|| from.user_cache().map(|all| all.join("amdocl"))),
            cache_bytes: from.text("AMDOCL_CACHE_SIZE", bytes(0..=u64::MAX)).unwrap_or(1 << 30),
            cpu_isa: from.text("AMDOCL_CPU_ISA", runnable_isa).unwrap_or_else(Isa::host),
            cpu_widths: from.text("AMDOCL_CPU_WIDTH", widths).unwrap_or_default(),
            cpu_variants: from.text("AMDOCL_CPU_VARIANTS", variants).unwrap_or(Variants::Timed),
            cpu_compute_units: from.text("AMDOCL_CPU_COMPUTE_UNITS", count(1..=1024)),
            cpu_max_group_size: from.text("AMDOCL_CPU_MAX_GROUP_SIZE", count(1..=MAX_GROUP_SIZE as _)).unwrap_or(1024),
            cpu_max_allocation_bytes: from.text("AMDOCL_CPU_MAX_ALLOCATION", bytes(1 << 20..=u64::MAX)),
            cpu_stack_bytes: from.text("AMDOCL_CPU_STACK_SIZE", bytes(256 << 10..=64 << 30)).unwrap_or(8 << 20),
            cpu_kernel_folder: from.path("AMDOCL_CPU_KERNEL_DIR"),
            cpu_checks: match [from.text("AMDOCL_CPU_CHECK", switch), from.text("AMDOCL_CPU_CHECK_BOUNDS", switch)] {
                [Some(true), _] => Checks::All,
                [_, Some(true)] => Checks::Bounds,
                _ => Checks::None,
            },
            cpu_check_log: from.path("AMDOCL_CPU_CHECK_LOG"),
            gpu_visible: from.text("AMDOCL_GPU_VISIBLE", numbers),
            gpu_max_allocation_bytes: from.text("AMDOCL_GPU_MAX_ALLOCATION", bytes(1 << 20..=u64::MAX)),
            gpu_spill: from.text("AMDOCL_GPU_SPILL", switch).unwrap_or(true),
            gpu_queues: from.text("AMDOCL_GPU_QUEUES", count(1..=16)).unwrap_or(4),
            gpu_wave_size: from.text("AMDOCL_GPU_WAVE_SIZE", one_of(&[32, 64])).unwrap_or(32),
            gpu_sdma: from.text("AMDOCL_GPU_SDMA", switch),
            gpu_pin_bytes: from.text("AMDOCL_GPU_PIN_SIZE", bytes(0..=u64::MAX)).unwrap_or(1 << 20),
            gpu_blit_groups: from.text("AMDOCL_GPU_BLIT_GROUPS", count(1..=65536)),
            gpu_self_test: from.text("AMDOCL_GPU_SELF_TEST", switch).unwrap_or(true),
        }
    }
}

/// The `amdocl` command clears this when it is about to load the driver, which gives the same warnings.
pub static WARNS: AtomicBool = AtomicBool::new(true);

/// The settings as they were at the first call, which warns of any bad value.
#[inline]
pub fn get() -> &'static Settings {
    // Threads that race here each read the settings, since one that waited would wait for ever after a fork.
    static SETTINGS: OnceBox<Settings> = OnceBox::new();
    SETTINGS.get_or_init(|| {
        // A set-uid program must not let its caller choose what it runs or where it writes.
        // SAFETY: `getauxval` only reads the process's auxiliary vector.
        let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
        let lookup = |name: &str| std::env::var_os(name).filter(|_| !privileged);
        let mut reader = Reader { lookup: &lookup, warnings: Vec::new() };
        let settings = Settings::read(&mut reader);
        if WARNS.swap(false, Ordering::Relaxed) {
            reader.warnings.iter().for_each(|warning| print_line(format_args!("{warning}")));
        }
        Box::new(settings)
    })
}

/// Prints a line on standard error if `AMDOCL_LOG` asks for it. Otherwise the arguments are not evaluated.
#[macro_export]
macro_rules! log {
    ($($argument:tt)*) => {
        if $crate::get().log {
            $crate::print_line(format_args!($($argument)*));
        }
    };
}

/// One write, so that threads do not mix their lines. A closed standard error is no reason to fail.
pub fn print_line(text: fmt::Arguments<'_>) {
    // `io::stderr` has a lock, which a forked child could inherit from a thread that it does not have.
    // SAFETY: the descriptor is only borrowed.
    let mut standard_error = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = standard_error.write_all(format!("amdocl: {text}\n").as_bytes());
}

/// On failure, what was expected.
type Parsed<T> = Result<T, String>;

struct Reader<'a> {
    lookup: &'a dyn Fn(&str) -> Option<OsString>,
    warnings: Vec<String>,
}

impl Reader<'_> {
    /// An empty variable counts as unset, and so does a bad one after its warning.
    fn value<T>(&mut self, name: &str, parse: impl Fn(&OsStr) -> Parsed<T>) -> Option<T> {
        let value = (self.lookup)(name).filter(|value| !value.is_empty())?;
        parse(&value).map_err(|why| self.warnings.push(format!("ignoring {name}={}: {why}", value.display()))).ok()
    }

    fn text<T>(&mut self, name: &str, parse: impl Fn(&str) -> Parsed<T>) -> Option<T> {
        self.value(name, |value| parse(value.to_string_lossy().trim()))
    }

    /// Made absolute now, because the host may change its folder later.
    fn path(&mut self, name: &str) -> Option<PathBuf> {
        self.value(name, |value| std::path::absolute(value).map_err(|error| error.to_string()))
    }

    fn user_cache(&self) -> Option<PathBuf> {
        let folder = |name| (self.lookup)(name).map(PathBuf::from).filter(|path| Path::is_absolute(path));
        folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))
    }
}

fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Ok(true),
        "0" | "off" | "no" | "false" => Ok(false),
        _ => Err("expected 1 or 0".into()),
    }
}

fn count(range: RangeInclusive<usize>) -> impl Fn(&str) -> Parsed<usize> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

fn numbers(text: &str) -> Parsed<Vec<usize>> {
    let items = text.split(',').filter(|_| !text.eq_ignore_ascii_case("none"));
    items.map(|item| item.trim().parse().map_err(|_| "expected numbers such as 0,2, or none".into())).collect()
}

fn one_of(choices: &[u32]) -> impl Fn(&str) -> Parsed<u32> {
    move |text| {
        let number = text.parse().ok().filter(|number| choices.contains(number));
        number.ok_or_else(|| format!("expected one of {choices:?}"))
    }
}

fn widths(text: &str) -> Parsed<Widths> {
    let mut widths = Widths::default();
    for item in text.split(',') {
        let (kernel, number) = item.split_once('=').map_or((None, item), |(kernel, number)| (Some(kernel), number));
        let width = one_of(&WIDTHS)(number.trim())?;
        match kernel {
            Some(kernel) => widths.by_kernel.push((kernel.trim().into(), width)),
            None => widths.of_all = Some(width),
        }
    }
    Ok(widths)
}

fn build_options(text: &OsStr) -> Parsed<Vec<u8>> {
    let parsed = Options::parse(text.as_encoded_bytes(), ApiCall::Build);
    parsed.map(|_| text.as_encoded_bytes().into()).map_err(|why| format!("expected build options, but {why}"))
}

fn variants(text: &str) -> Parsed<Variants> {
    match text.to_ascii_lowercase().as_str() {
        "timed" => Ok(Variants::Timed),
        "priced" => Ok(Variants::Priced),
        "all" => Ok(Variants::All),
        "none" => Ok(Variants::None),
        _ => Err("expected timed, priced, all or none".into()),
    }
}

fn bytes(range: RangeInclusive<u64>) -> impl Fn(&str) -> Parsed<u64> {
    move |text| match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(size) if size < *range.start() => Err(format!("expected at least {} bytes", range.start())),
        Ok(size) if size > *range.end() => Err(format!("expected at most {} bytes", range.end())),
        Ok(size) => Ok(size),
        Err(_) => Err("expected a size such as 65536, 512K, 64M or 2G".into()),
    }
}

fn runnable_isa(text: &str) -> Parsed<Isa> {
    let (isa, runnable): (Isa, Vec<_>) = (text.parse()?, Isa::host().included().map(Isa::name).collect());
    if runnable.contains(&isa.name()) {
        Ok(isa)
    } else {
        Err(format!("expected one that this processor runs: {}", runnable.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    use super::*;

    fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
        let lookup = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        let mut reader = Reader { lookup: &lookup, warnings: Vec::new() };
        (Settings::read(&mut reader), reader.warnings)
    }

    #[test]
    fn good_values_are_taken_silently() {
        let lowest = Isa::host().included().next().unwrap();
        let (settings, warnings) = read(&[
            ("AMDOCL_LOG", "On"),
            ("AMDOCL_CACHE_SIZE", "2G"),
            ("AMDOCL_CPU_ISA", &lowest.name().to_uppercase()),
            ("AMDOCL_CPU_WIDTH", " 8, blur = 64"),
            ("AMDOCL_CPU_STACK_SIZE", "512KiB"),
            ("AMDOCL_CPU_COMPUTE_UNITS", ""),
        ]);
        assert_eq!(warnings, [""; 0]);
        assert!(settings.log);
        assert_eq!((settings.cache_bytes, settings.cpu_stack_bytes), (2 << 30, 512 << 10));
        assert_eq!((settings.cpu_isa, settings.cpu_widths.of_all, settings.cpu_compute_units), (lowest, Some(8), None));
        assert_eq!(settings.cpu_widths.by_kernel, [("blur".to_owned(), 64)]);
    }

    #[test]
    fn a_bad_value_gets_one_warning_and_the_default() {
        let defaults = format!("{:?}", read(&[]).0);
        for (name, value) in [
            ("AMDOCL_LOG", "loud"),
            ("AMDOCL_CACHE_SIZE", "-1"),
            ("AMDOCL_CACHE_SIZE", "99999999999999999999G"),
            ("AMDOCL_CPU_ISA", "altivec"),
            ("AMDOCL_CPU_ISA", if cfg!(target_arch = "aarch64") { "sse2" } else { "neon" }),
            ("AMDOCL_CPU_WIDTH", "3"),
            ("AMDOCL_CPU_COMPUTE_UNITS", "0"),
            ("AMDOCL_CPU_MAX_GROUP_SIZE", "8193"),
            ("AMDOCL_CPU_STACK_SIZE", "1K"),
        ] {
            let (settings, warnings) = read(&[(name, value)]);
            assert_eq!(format!("{settings:?}"), defaults);
            assert!(matches!(&warnings[..], [only] if only.starts_with(&format!("ignoring {name}={value}: expected"))));
        }
    }

    #[test]
    fn the_cache_follows_the_xdg_rules() {
        let folder = |variables| read(variables).0.cache_folder;
        assert_eq!(folder(&[]), None);
        assert_eq!(folder(&[("HOME", "/h"), ("XDG_CACHE_HOME", "relative")]), Some("/h/.cache/amdocl".into()));
        assert_eq!(folder(&[("HOME", "/h"), ("XDG_CACHE_HOME", "/x")]), Some("/x/amdocl".into()));
        assert_eq!(folder(&[("AMDOCL_CACHE_DIR", "/mine"), ("XDG_CACHE_HOME", "/x")]), Some("/mine".into()));
    }

    /// The variables that the driver looks up.
    fn names() -> BTreeSet<String> {
        let names = RefCell::new(BTreeSet::new());
        let lookup = |name: &str| {
            names.borrow_mut().extend(name.starts_with("AMDOCL_").then(|| name.to_owned()));
            None
        };
        Settings::read(&mut Reader { lookup: &lookup, warnings: Vec::new() });
        names.take()
    }

    /// The name and the default in each row of the manual's table.
    fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
        let cells = include_str!("../../docs/settings.md")
            .lines()
            .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
        cells.map(|(name, rest)| (name, rest.split(" | ").next().unwrap()))
    }

    #[test]
    fn the_table_has_one_row_for_each_setting_and_no_other() {
        let mut documented: Vec<_> = rows().map(|(name, _)| name).collect();
        documented.sort_unstable();
        assert_eq!(documented, Vec::from_iter(names()));
    }

    #[test]
    fn the_table_gives_the_true_defaults() {
        let literal = |(name, default): (_, &'static str)| Some((name, default.strip_prefix('`')?.strip_suffix('`')?));
        let numbers = rows().filter_map(literal).filter(|(_, default)| default.starts_with(char::is_numeric));
        let numbers: Vec<_> = numbers.collect();
        assert!(numbers.len() > 5);
        assert_eq!(format!("{:?}", read(&numbers)), format!("{:?}", read(&[])));
    }

    #[test]
    fn every_setting_takes_a_word_as_a_path_or_warns_of_it_once() {
        for name in names() {
            let (settings, warnings) = read(&[(&name, "nonsense")]);
            let expected = usize::from(!format!("{settings:?}").contains("/nonsense"));
            assert_eq!(warnings.len(), expected, "{name}");
            assert!(warnings.iter().all(|it| it.starts_with(&format!("ignoring {name}=nonsense: expected"))));
        }
    }
}
