//! The processors and memory that this process may use.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::sync::Arc;

use amdocl_abi::protocol;
use amdocl_abi::target::{CpuTarget, Target};
use amdocl_abi::topology::Topology;
use once_cell::race::OnceBox;

use super::affinity::Mask;
use super::budget::Budget;
use super::host::Processor;
use crate::device::DeviceInfo;
use crate::log;
use crate::settings::Settings;
use crate::toolchain::helper::{self, Helper};

/// Local memory is ordinary memory. This much stays in a core's second-level cache.
const LOCAL_MEMORY_BYTES: u64 = 256 << 10;

/// What the root device and all its sub-devices share.
pub struct Machine {
    /// The root device's.
    pub info: DeviceInfo,
    /// The process's CPU mask.
    pub cpus: Vec<u32>,
    pub stack_bytes: usize,
    pub budget: Arc<Budget>,
    pub topology: OnceBox<Topology>,
}

impl Machine {
    pub fn read(settings: &Settings) -> Machine {
        let processor = Processor::identify();
        // A sandbox may refuse to tell the mask.
        let all_online = || (0..std::thread::available_parallelism().map_or(1, usize::from) as u32).collect();
        let cpus: Vec<_> = Mask::of_process().map_or_else(all_online, |mask| mask.cpus());
        let budget = Arc::new(Budget::of_process());
        let memory_bytes = budget.bytes;
        let wanted_units = settings.cpu_compute_units.unwrap_or_else(|| cpus.len().min(cpu_quota()));
        let info = DeviceInfo {
            name: processor.name,
            vendor: processor.vendor,
            vendor_id: processor.vendor_id,
            target: Target::Cpu(CpuTarget {
                isa: settings.cpu_isa,
                width: settings.cpu_widths.of_all,
                checks: settings.cpu_checks,
            }),
            memory_domain: 0,
            compute_units: affordable_units(wanted_units, settings.cpu_stack_bytes, memory_bytes),
            // Clients divide by it.
            clock_mhz: clock_mhz(cpus[0]).filter(|&mhz| mhz > 0).unwrap_or(1000),
            max_group_size: settings.cpu_max_group_size,
            preferred_group_multiple: settings.cpu_widths.of_all.unwrap_or(settings.cpu_isa.vector_bytes() / 4)
                as usize,
            vector_bytes: settings.cpu_isa.vector_bytes(),
            memory_bytes,
            max_allocation_bytes: settings.cpu_max_allocation_bytes.unwrap_or(memory_bytes / 2).min(memory_bytes),
            cache_bytes: processor.largest_cache_bytes,
            cache_line_bytes: processor.cache_line_bytes,
            local_memory_bytes: LOCAL_MEMORY_BYTES,
            shares_host_memory: true,
            has_host_atomics: true,
            timer_resolution_ns: 1,
            max_sub_devices: 0,
        };
        let stack_bytes = settings.cpu_stack_bytes as usize;
        Machine { info, cpus, stack_bytes, budget, topology: OnceBox::new() }
    }

    /// Read on first use by a helper process, because hwloc rebinds its thread and loads plug-ins that call OpenCL.
    pub fn topology(&self) -> &Topology {
        self.topology.get_or_init(|| {
            let path = helper::path("amdocl-topology");
            let read = Helper::start(&path, &[]).and_then(|helper| {
                let answer = BufReader::new(helper.socket.get()?);
                protocol::receive(answer).map_err(|_| io::Error::other(helper.last_words()))
            });
            let read = read.inspect_err(|error| log!("no affinity domains, since {} failed: {error}", path.display()));
            Box::new(read.unwrap_or_default())
        })
    }
}

/// The standard library gives the lesser of the cgroup's quota and the calling thread's mask.
fn cpu_quota() -> usize {
    let allowed_here = Mask::of_this_thread().map_or(usize::MAX, |mask| mask.cpus().len());
    let available = std::thread::available_parallelism().map(usize::from);
    available.ok().filter(|&available| available < allowed_here).unwrap_or(usize::MAX)
}

fn affordable_units(wanted: usize, stack_bytes: u64, memory_bytes: u64) -> u32 {
    (wanted as u64).min(memory_bytes / 2 / stack_bytes).max(1) as u32
}

/// The highest frequency if there is a frequency driver, which virtual machines lack, or else the present one.
fn clock_mhz(cpu: u32) -> Option<u32> {
    if let Ok(khz) = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq")) {
        return Some(khz.trim().parse::<u32>().ok()? / 1000);
    }
    // The kernel writes this file as it is read, so stopping at the first processor matters on a large machine.
    let mut lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    let line = lines.find(|line| line.starts_with("cpu MHz"))?;
    line.split([':', '.']).nth(1)?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_take_at_most_half_the_memory_but_one_worker_remains() {
        assert_eq!(affordable_units(64, 8 << 20, 16 << 30), 64);
        assert_eq!(affordable_units(64, 1 << 30, 16 << 30), 8);
        assert_eq!(affordable_units(64, 32 << 30, 16 << 30), 1);
    }
}
