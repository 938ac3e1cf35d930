//! Runs the constructors and destructors of a program's variables, which the compiler has made into two kernels.

use std::ptr::NonNull;
use std::sync::Arc;

use amdocl_abi::kernel::{CONSTRUCTORS, DESTRUCTORS};
use opencl_sys::*;

use super::Module;
use crate::device::{Allocation, Command, Executable, Grid, Launch};
use crate::platform::domain::{Domain, DomainId, Domains};
use crate::platform::{Device, Result};
use crate::{process, toolchain};

pub(super) fn are_in(module: &Module) -> bool {
    module.program.kernels.iter().any(|kernel| [CONSTRUCTORS, DESTRUCTORS].contains(&&*kernel.name))
}

/// Constructs the variables in `block`, which holds their initial values. They are destroyed when the result is dropped,
/// which is once the program is released and its last launch has ended.
pub(super) fn run(
    module: &Module,
    device: &Device,
    domains: &Arc<Domains>,
    block: Box<dyn Allocation>,
) -> Result<Arc<dyn Allocation>> {
    // Nothing could report a failure to load the destructors when their time comes.
    let (domain, destructors) = (domains.of_device(device), Task::load(module, device, DESTRUCTORS)?);
    if let Some(constructors) = Task::load(module, device, CONSTRUCTORS)? {
        constructors.run(&domains[domain], &*block)?;
    }
    Ok(match destructors {
        Some(destructors) => Arc::new(Objects {
            block,
            destructors,
            domains: domains.clone(),
            domain,
            generation: process::generation(),
        }),
        None => block.into(),
    })
}

/// A kernel without arguments, for one work-item.
struct Task {
    executable: Arc<dyn Executable>,
    local_bytes: usize,
    prints: bool,
}

impl Task {
    /// `None` if the program has no such kernel.
    fn load(module: &Module, device: &Device, name: &str) -> Result<Option<Task>> {
        let mut kernels = module.program.kernels.iter().enumerate();
        let Some((index, signature)) = kernels.find(|(_, kernel)| kernel.name == name) else { return Ok(None) };
        let refuse = |why: &str| {
            error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "a constructor or destructor of `program` cannot run: {}",
                why.trim_end()
            )
        };
        if signature.enqueues || !signature.arguments.is_empty() {
            return Err(refuse("it needs a queue or arguments"));
        }
        let code = module.code(index).map_err(|log| refuse(&log))?;
        let executable = device.backend.load(&toolchain::with_sources(code, &module.program.sources), None)?;
        if executable.max_group_size() == 0 || code.local_bytes > device.info().local_memory_bytes {
            return Err(refuse("it needs more private or local memory than the device has"));
        }
        Ok(Some(Task { executable, local_bytes: code.local_bytes as usize, prints: signature.prints }))
    }

    fn run(&self, domain: &Domain, variables: &dyn Allocation) -> Result<()> {
        let launch = Launch {
            kernel: &self.executable,
            arguments: &[],
            grid: Grid { dimensions: 1, offset: [0; 3], size: [1; 3], group_size: [1; 3] },
            buffers: Default::default(),
            local_bytes: self.local_bytes,
            variables: variables.address(),
            prints: self.prints,
            nursery: 0,
        };
        // SAFETY: the code and the variables are borrowed until the launch has ended.
        unsafe { domain.run(&[Command::Launch(launch)]) }?;
        domain.flush_output();
        Ok(())
    }
}

/// Variables that have destructors.
struct Objects {
    block: Box<dyn Allocation>,
    destructors: Task,
    domains: Arc<Domains>,
    domain: DomainId,
    /// A forked child leaves its parent's objects to its parent.
    generation: u32,
}

impl Allocation for Objects {
    fn address(&self) -> u64 {
        self.block.address()
    }

    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.block.host_pointer()
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        if self.generation == process::generation()
            && let Err(why) = self.destructors.run(&self.domains[self.domain], &*self.block)
        {
            crate::log!("the destructors of a program's variables failed: {why}");
        }
    }
}
