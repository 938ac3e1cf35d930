//! The host's processors as a device. A sub-device is the same thing on fewer of them.
//!
//! A `stream` holds `work` until a thread runs it: a worker of the device's `pool`, or a guest from the host that
//! would otherwise wait for it. That thread leads a team of the others through large work.

mod affinity;
mod budget;
mod cgroup;
mod check;
mod code;
mod external;
mod host;
mod kernel;
mod launch;
mod machine;
mod memory;
mod partition;
mod pool;
mod printf;
mod progress;
mod stream;
#[cfg(test)]
mod tests;
mod tiles;
mod transfer;
mod variants;
mod work;

use std::fs::File;
use std::sync::Arc;

use amdocl_abi::kernel::KernelCode;

use super::{
    AffinityDomains, Allocation, Command, Device, DeviceInfo, Executable, ExternalMemory, Hints, MemoryRequest,
    Partition, Plan, Result, Scheme, Stream,
};
use crate::process::PerProcess;
use crate::sync::Mutex;
use crate::toolchain::Recipe;
pub use check::allocations as checked;
use external::MappedFile;
use kernel::Kernel;
use machine::Machine;
use pool::{Binding, Pool};
use stream::CpuStream;
use work::{Batch, Hardware};

/// Reads a few files and starts nothing.
pub fn discover() -> Arc<dyn Device> {
    Arc::new(CpuDevice::root(Machine::read(crate::settings::get())))
}

struct CpuDevice {
    machine: Arc<Machine>,
    info: DeviceInfo,
    /// The CPU of each compute unit.
    cpus: Vec<u32>,
    binding: Binding,
    /// The NUMA node that holds all these CPUs, on a machine with several.
    node: Option<u32>,
    pool: PerProcess<Mutex<Option<Arc<Pool>>>>,
}

impl CpuDevice {
    fn root(machine: Machine) -> CpuDevice {
        let units = machine.info.compute_units as usize;
        let cpus = machine.cpus.iter().copied().cycle().take(units).collect();
        // If every process with a small quota pinned itself, all would pick the same few CPUs.
        let binding =
            if units < machine.cpus.len() { Binding::Floating(machine.cpus.clone()) } else { Binding::Pinned };
        CpuDevice::new(Arc::new(machine), cpus, binding, None)
    }

    fn new(machine: Arc<Machine>, cpus: Vec<u32>, binding: Binding, node: Option<u32>) -> CpuDevice {
        let compute_units = cpus.len() as u32;
        let max_sub_devices = if compute_units > 1 { compute_units } else { 0 };
        let info = DeviceInfo { compute_units, max_sub_devices, ..machine.info.clone() };
        CpuDevice { machine, info, cpus, binding, node, pool: PerProcess::new(Mutex::default) }
    }
}

impl Device for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn affinity_domains(&self) -> AffinityDomains {
        partition::domains(self.machine.topology(), &self.cpus)
    }

    fn partition(&self, scheme: &Scheme) -> Result<Partition> {
        let topology = self.machine.topology();
        let (sets, applied) = partition::split(topology, &self.cpus, scheme)?;
        let child = |cpus: Vec<u32>| {
            let node = partition::node(topology, &cpus);
            Arc::new(CpuDevice::new(self.machine.clone(), cpus, Binding::Confined, node)) as Arc<dyn Device>
        };
        Ok(Partition { children: sets.into_iter().map(child).collect(), applied })
    }

    fn allocate(&self, request: &MemoryRequest) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(memory::Buffer::new(request, self.node, &self.machine.budget)?))
    }

    fn allocate_exportable(&self, bytes: usize) -> Result<Box<dyn ExternalMemory>> {
        Ok(Box::new(MappedFile::create(bytes, &self.machine.budget)?))
    }

    fn import(&self, file: File, bytes: usize, is_writable: bool) -> Result<Box<dyn ExternalMemory>> {
        Ok(Box::new(MappedFile::open(file, bytes, is_writable)?))
    }

    fn load(&self, code: &KernelCode, recipe: Option<Recipe>) -> Result<Arc<dyn Executable>> {
        Ok(Arc::new(Kernel::load(code, recipe, &self.info, self.machine.stack_bytes)?))
    }

    fn prepare(&self, command: &Command<'_>) -> Result<Plan> {
        let hardware = Hardware { compute_units: self.cpus.len(), cache_bytes: self.info.cache_bytes };
        let mut batch = Batch::default();
        batch.record(&[*command], &[], None, hardware);
        Ok(Arc::new(batch))
    }

    fn open_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        let new_pool = || Pool::new(&self.cpus, self.binding.clone(), self.machine.stack_bytes);
        let pool = self.pool.get().lock().get_or_insert_with(|| Arc::new(new_pool())).clone();
        Ok(Box::new(CpuStream::new(pool, self.info.cache_bytes, hints)))
    }
}
