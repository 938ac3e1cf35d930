//! An executable on one device: its loaded kernels, and the variables that they share.

use std::sync::Arc;

use amdocl_abi::kernel::Signature;
use opencl_sys::*;

use super::{Module, Program, constructors};
use crate::device::{Allocation, Executable};
use crate::platform::domain::Domains;
use crate::platform::{Buffer, Context, Device, Result, require_room};
use crate::sync::Mutex;
use crate::toolchain;

pub struct Instance {
    pub device: Arc<Device>,
    pub module: Arc<Module>,
    domains: Arc<Domains>,
    /// One for each kernel. Its lock is held while the kernel is compiled, so that this happens once.
    kernels: Box<[Mutex<Option<Arc<Loaded>>>]>,
    variables: Mutex<Option<Arc<dyn Allocation>>>,
}

/// A kernel that is ready to launch on one device.
pub struct Loaded {
    pub device: Arc<Device>,
    pub signature: Signature,
    pub executable: Arc<dyn Executable>,
    /// Taken by the kernel's own variables.
    pub local_bytes: u64,
    pub private_bytes: u64,
    /// A bound on what one work-item spills: its share of the stack, or all its scratch.
    pub spill_bytes: u64,
    /// Work-items that run in lock step.
    pub width: usize,
    /// 0 if the kernel needs more than the device has.
    pub max_group_size: usize,
    /// The blocks that it or its descendants may enqueue, in the order of their numbers. A block itself lists none.
    pub blocks: Vec<(u32, Arc<Loaded>)>,
    variables: Option<Arc<dyn Allocation>>,
}

impl Instance {
    pub fn new(context: &Context, device: &Arc<Device>, module: Arc<Module>) -> Instance {
        let kernels = module.program.kernels.iter().map(|_| Mutex::new(None)).collect();
        Instance {
            device: device.clone(),
            module,
            domains: context.domains.clone(),
            kernels,
            variables: Mutex::new(None),
        }
    }

    /// `program` is the owner, whose log gets the reason for a failure.
    pub fn load(&self, index: usize, program: &Program) -> Result<Arc<Loaded>> {
        let mut slot = self.kernels[index].lock();
        if let Some(loaded) = &*slot {
            return Ok(loaded.clone());
        }
        let signature = self.module.program.kernels[index].clone();
        if let Some(obstacle) = signature.obstacle(&self.device.info().target) {
            return Err(error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "`{}` cannot run on {}: {obstacle}",
                signature.name,
                self.device.info().name
            ));
        }
        require_room("the program", self.module.bytes())?;
        let code = self.module.code(index).map_err(|log| {
            program.extend_log(&self.device, &log);
            error!(
                CL_OUT_OF_RESOURCES,
                "no code could be made for the kernel `{}`:\n{}",
                signature.name,
                log.trim_end()
            )
        })?;
        require_room("the kernel's code", code.image.len())?;
        let with_sources = toolchain::with_sources(code, &self.module.program.sources);
        let executable = self.device.backend.load(&with_sources, Some(self.module.recipe(index)))?;
        let numbers = signature.blocks.iter().filter(|_| !signature.is_block);
        let blocks =
            numbers.map(|&number| Ok((number, self.load(number as usize, program)?))).collect::<Result<_>>()?;
        let loaded = Loaded {
            device: self.device.clone(),
            signature,
            max_group_size: executable.max_group_size().min(self.device.info().max_group_size),
            executable,
            local_bytes: code.local_bytes,
            private_bytes: code.private_bytes,
            spill_bytes: code.cpu.map_or(code.private_bytes, |needs| needs.stack_bytes.div_ceil(code.width.into())),
            width: code.width as usize,
            blocks,
            variables: self.variables()?,
        };
        Ok(slot.insert(Arc::new(loaded)).clone())
    }

    fn variables(&self) -> Result<Option<Arc<dyn Allocation>>> {
        let variables = &self.module.program.variables;
        let mut slot = self.variables.lock();
        if slot.is_none() && (variables.bytes > 0 || constructors::are_in(&self.module)) {
            let domain = &self.domains[self.domains.of_device(&self.device)];
            let bytes = variables.bytes.max(1) as usize;
            let block = domain.allocate(bytes, Buffer::ALIGNMENT.max(variables.alignment as usize))?;
            let mut content = variables.initial.clone();
            for &offset in &variables.relocations {
                let word = offset as usize..offset as usize + size_of::<u64>();
                content.resize(content.len().max(word.end), 0);
                let relative = u64::from_le_bytes(content[word.clone()].try_into().expect("the size of a word"));
                content[word].copy_from_slice(&relative.wrapping_add(block.address()).to_le_bytes());
            }
            let zeros = bytes.checked_sub(content.len()).expect("initial values lie within the block");
            // SAFETY: the block is new, and `content` and `zeros` add up to its size.
            unsafe { domain.initialize(block.address(), &content, zeros) }?;
            *slot = Some(constructors::run(&self.module, &self.device, &self.domains, block)?);
        }
        Ok(slot.clone())
    }
}

impl Loaded {
    pub fn sub_group_size(&self) -> usize {
        self.signature.sub_group_size(&self.device.info().target) as usize
    }

    pub fn variables_address(&self) -> u64 {
        self.variables.as_ref().map_or(0, |block| block.address())
    }
}
