//! The machine to simulate, from `AMDOCL_SIM`.

mod injection;
mod words;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub use self::injection::Failure;
use self::injection::Injection;
use self::words::{choice, number};
use crate::chip::{CHIPS, Chip, SaveArea};

pub const MAX_GPUS: usize = 8;

const SWITCH: [(&str, bool); 2] = [("on", true), ("off", false)];

/// How a kernel checks the buffers of a new queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// It does not check them.
    Lax,
    /// Sizes must equal the kernel's, which it keeps to itself.
    Exact,
    /// Sizes must reach the kernel's, which the topology lists.
    AtLeast,
}

#[derive(Debug)]
pub struct Options {
    pub gpus: Vec<Chip>,
    large_bar: bool,
    pub vram_bytes: u64,
    pub kernel: Kernel,
    /// The minor version of KFD's interface.
    pub abi: u32,
    /// The version of Linux, which decides which of its bugs are there.
    pub linux: [u32; 3],
    /// Whether firmware passes the exceptions of waves and packets on to KFD.
    pub firmware_exceptions: bool,
    /// amdgpu's `cwsr_enable`, without which the kernel has no trap handler of its own.
    pub cwsr: bool,
    /// Whether trap handlers are told that a debugger is attached.
    pub debugger: bool,
    pub pcie_atomics: bool,
    pub seed: u64,
    /// How long a queue ignores its doorbell.
    pub stall: Duration,
    pub injections: Vec<Injection>,
    pub report: Option<PathBuf>,
}

/// The options of this process. Bad ones end it, since it would otherwise run on a machine that nobody asked for.
pub fn get() -> &'static Options {
    static OPTIONS: OnceLock<Options> = OnceLock::new();
    OPTIONS.get_or_init(|| {
        let text = std::env::var_os("AMDOCL_SIM").unwrap_or_default();
        Options::parse(&text.to_string_lossy()).unwrap_or_else(|error| {
            crate::report::note(format_args!("AMDOCL_SIM: {error}"));
            // SAFETY: `_exit` has no preconditions. Exit handlers could come back here and wait for this very call.
            unsafe { libc::_exit(2) }
        })
    })
}

impl Options {
    fn parse(text: &str) -> Result<Self, String> {
        let mut options = Self {
            gpus: Vec::new(),
            large_bar: false,
            vram_bytes: 2 << 30,
            kernel: Kernel::Exact,
            abi: 17,
            linux: [6, 12, 122],
            firmware_exceptions: true,
            cwsr: true,
            debugger: false,
            pcie_atomics: true,
            seed: 1,
            stall: Duration::ZERO,
            injections: Vec::new(),
            report: None,
        };
        let mut compute_units = None;
        let chips = CHIPS.map(|chip| (chip.name, chip));
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let Some((key, value)) = item.split_once('=') else {
                options.gpus.push(choice(item, &chips)?);
                continue;
            };
            match key {
                "bar" => options.large_bar = choice(value, &[("small", false), ("large", true)])?,
                "vram" => options.vram_bytes = number(value, 1..=1 << 20)? << 20,
                "cus" => compute_units = Some(number(value, 1..=1024)? as u32),
                "kernel" => {
                    let kernels = [("lax", Kernel::Lax), ("exact", Kernel::Exact), ("atleast", Kernel::AtLeast)];
                    options.kernel = choice(value, &kernels)?;
                }
                "abi" => options.abi = number(value, 1..=17)? as u32,
                "linux" => {
                    options.linux = [0; 3];
                    for (part, word) in options.linux.iter_mut().zip(value.splitn(3, '.')) {
                        *part = number(word, 0..=999)? as u32;
                    }
                }
                "firmware" => options.firmware_exceptions = choice(value, &[("new", true), ("old", false)])?,
                "cwsr" => options.cwsr = choice(value, &SWITCH)?,
                "debugger" => options.debugger = choice(value, &SWITCH)?,
                "pcie-atomics" => options.pcie_atomics = choice(value, &SWITCH)?,
                "seed" => options.seed = number(value, 0..=u64::MAX)?,
                "stall" => options.stall = Duration::from_millis(number(value, 0..=60_000)?),
                "inject" => {
                    for injection in value.split('+') {
                        options.injections.push(Injection::parse(injection)?);
                    }
                }
                "report" => options.report = Some(value.into()),
                _ => {
                    let keys = "bar, vram, cus, kernel, abi, linux, firmware, cwsr, debugger, pcie-atomics, seed, stall, inject, report";
                    return Err(format!("'{key}' is not one of {keys}"));
                }
            }
        }
        if options.gpus.is_empty() {
            options.gpus.push(choice("gfx1100", &chips)?);
        }
        if options.gpus.len() > MAX_GPUS {
            return Err(format!("there can be at most {MAX_GPUS} GPUs"));
        }
        if let Some(units) = compute_units {
            for chip in &mut options.gpus {
                if !units.is_multiple_of(chip.xccs) {
                    return Err(format!("the CUs of a {} must be a multiple of {}", chip.name, chip.xccs));
                }
                chip.compute_units = units;
                chip.engines = chip.engines.min(units);
            }
        }
        Ok(options)
    }

    /// Whether the CPU can reach the VRAM of `chip`.
    pub fn vram_is_visible(&self, chip: &Chip) -> bool {
        self.large_bar || chip.apu
    }

    /// The save area that the kernel expects.
    pub fn save_area(&self, chip: &Chip) -> SaveArea {
        // Kernels of the exact kind count too few registers for gfx1151.
        let miscounted = self.kernel == Kernel::Exact && chip.name == "gfx1151";
        chip.save_area(if miscounted { 0x40000 } else { chip.vgpr_bytes_per_cu() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_options_say_what_is_allowed() {
        for (text, hint) in [
            ("gfx1", "gfx1100"),
            ("bar=big", "small, large"),
            ("vram=0", "from 1 to"),
            ("colour=red", "seed"),
            ("inject=alloc@x", "not a number"),
            ("gfx942,cus=9", "multiple of 8"),
        ] {
            let error = Options::parse(text).unwrap_err();
            assert!(error.contains(hint), "{text}: {error}");
        }
    }

    #[test]
    fn save_areas_match_what_rocr_asks_for() {
        for (text, control_stack, size, total) in
            [("gfx1100", 0xa000, 0x2bea000, 0x2c02000), ("gfx1030,cus=96", 0x7000, 0x1fe7000, 0x1fff000)]
        {
            let options = Options::parse(text).unwrap();
            assert_eq!(options.save_area(&options.gpus[0]), SaveArea { control_stack, size, debug: total - size });
        }
    }
}
