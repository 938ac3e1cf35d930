//! An executable on one device: its loaded kernels, and the variables that they share.

use std::sync::{Arc, OnceLock};

use amdocl_abi::kernel::{KernelCode, Signature};
use opencl_sys::*;

use super::{Module, Program, constructors};
use crate::device::{Allocation, Executable};
use crate::platform::domain::Domains;
use crate::platform::{Buffer, Context, Device, Error, Result, require_room};
use crate::process::now_ns;
use crate::sync::Mutex;
use crate::toolchain;

pub struct Instance {
    pub device: Arc<Device>,
    pub module: Arc<Module>,
    domains: Arc<Domains>,
    /// One for each kernel: its first code and, where that is a draft and some launch needed it, its general code.
    kernels: Box<[[OnceLock<Arc<Loaded>>; 2]]>,
    variables: Mutex<Option<Arc<dyn Allocation>>>,
}

/// A kernel that is ready to launch on one device.
pub struct Loaded {
    pub device: Arc<Device>,
    pub signature: Signature,
    /// Present if there is a trace.
    pub program_id: Option<Arc<str>>,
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
    /// It runs only ordinary launches: see [`Choices::is_draft`](amdocl_abi::variant::Choices::is_draft).
    pub is_draft: bool,
    /// The blocks that it or its descendants may enqueue, in the order of their numbers. A block itself lists none.
    pub blocks: Vec<(u32, Arc<Loaded>)>,
    variables: Option<Arc<dyn Allocation>>,
}

impl Instance {
    pub fn new(context: &Context, device: &Arc<Device>, module: Arc<Module>) -> Instance {
        let kernels = module.program.kernels.iter().map(|_| Default::default()).collect();
        Instance {
            device: device.clone(),
            module,
            domains: context.domains.clone(),
            kernels,
            variables: Mutex::new(None),
        }
    }

    /// Loads the kernel if its code is at hand, and otherwise has that made in the background.
    pub fn prepare(&self, index: usize, program: &Program) -> Result<()> {
        let (signature, device) = (&self.module.program.kernels[index], self.device.info());
        if let Some(obstacle) = signature.obstacle(&device.target) {
            return Err(error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "`{}` cannot run on {}: {obstacle}", signature.name, device.name
            ));
        }
        require_room("the program", self.module.bytes())?;
        if self.module.has_code(index) {
            return self.load(index, program).map(drop);
        }
        self.module.make_code_ahead(index);
        Ok(())
    }

    /// Waits for the kernel's first code. `program` is the owner, whose log gets the reason for a failure.
    #[inline]
    pub fn load(&self, index: usize, program: &Program) -> Result<&Arc<Loaded>> {
        self.kernels[index][0].get().map_or_else(|| self.load_first(index, program), Ok)
    }

    #[cold]
    fn load_first(&self, index: usize, program: &Program) -> Result<&Arc<Loaded>> {
        require_room("the program", self.module.bytes())?;
        let code = self.module.code(index).map_err(|log| self.failure(index, program, &log))?;
        let loaded = self.bring_in(index, code, program)?;
        Ok(self.kernels[index][0].get_or_init(|| Arc::new(loaded)))
    }

    /// Waits for code that runs the launches which the kernel's `draft` cannot.
    pub fn load_general(&self, index: usize, draft: &Loaded, program: &Program) -> Result<&Arc<Loaded>> {
        if let Some(loaded) = self.kernels[index][1].get() {
            return Ok(loaded);
        }
        require_room("the program", self.module.bytes())?;
        let code = self.module.general_code(index).map_err(|log| self.failure(index, program, &log))?;
        let mut loaded = self.bring_in(index, &code, program)?;
        // The draft's limit is the one that the kernel has reported. A larger group only takes more scratch memory.
        if loaded.max_group_size > 0 {
            loaded.max_group_size = draft.max_group_size;
        }
        Ok(self.kernels[index][1].get_or_init(|| Arc::new(loaded)))
    }

    fn failure(&self, index: usize, program: &Program, log: &str) -> Error {
        program.extend_log(&self.device, log);
        let name = &self.module.program.kernels[index].name;
        error!(CL_OUT_OF_RESOURCES, "no code could be made for the kernel `{name}`:\n{}", log.trim_end())
    }

    fn bring_in(&self, index: usize, code: &KernelCode, program: &Program) -> Result<Loaded> {
        let signature = self.module.program.kernels[index].clone();
        require_room("the kernel's code", code.image.len())?;
        let start = now_ns();
        let with_sources = toolchain::with_sources(code, &self.module.program.sources);
        let executable = self.device.backend.load(&with_sources, Some(self.module.recipe(index)))?;
        self.module.note_load(index, code, &self.device, start);
        let numbers = signature.blocks.iter().filter(|_| !signature.is_block);
        let blocks =
            numbers.map(|&number| Ok((number, self.load(number as usize, program)?.clone()))).collect::<Result<_>>()?;
        Ok(Loaded {
            device: self.device.clone(),
            signature,
            program_id: self.module.id.clone(),
            max_group_size: executable.max_group_size().min(self.device.info().max_group_size),
            executable,
            local_bytes: code.local_bytes,
            private_bytes: code.private_bytes,
            spill_bytes: code.cpu.map_or(code.private_bytes, |needs| needs.stack_bytes.div_ceil(code.width.into())),
            width: code.width as usize,
            is_draft: code.choices.as_ref().is_some_and(|choices| choices.is_draft),
            blocks,
            variables: self.variables()?,
        })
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
