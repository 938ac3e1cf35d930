//! What the compiler made of a program for one target.

use std::sync::{Arc, OnceLock};

use amdocl_abi::binary::{self, Contents};
use amdocl_abi::il::is_spir;
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::profile::program_id;
use amdocl_abi::program::{Ir, Linkage, Program, Variables};
use amdocl_abi::protocol::{Job, Product, Reply};
use amdocl_abi::target::{CpuTarget, Target};
use once_cell::race::OnceBox;
use opencl_sys::*;
use serde_json::json;

use crate::platform::{Device, Entry, Result, require_room};
use crate::process::now_ns;
use crate::settings::{self, Variants};
use crate::toolchain::{self, Recipe};
use crate::trace::{self, Row};

pub struct Module {
    pub program: Program,
    /// Present if there is a trace.
    pub id: Option<Arc<str>>,
    target: Target,
    /// False for IR from another release or another machine, whose kernels are unknown until it is linked again.
    is_described: bool,
    /// The IR is an application's SPIR, which has yet to be translated.
    is_spir: bool,
    /// One for each kernel, made when that is first needed. A thread in the background may fill one in as the host forks,
    /// so they take no lock.
    code: Box<[OnceBox<KernelCode>]>,
    /// Fixed by the first query, because the application asks for the size and the bytes in separate calls.
    binary: OnceLock<Vec<u8>>,
}

impl AsRef<Program> for Module {
    fn as_ref(&self) -> &Program {
        &self.program
    }
}

impl Module {
    fn new(program: Program, target: &Target, is_described: bool) -> Module {
        let code = program.kernels.iter().map(|_| OnceBox::new()).collect();
        let id = trace::is_on().then(|| program_id(&program.ir).into());
        Module { program, id, target: target.clone(), is_described, is_spir: false, code, binary: OnceLock::new() }
    }

    /// Runs `job`, and returns the module, if it succeeded, and the compiler's log.
    pub(super) fn make(target: &Target, job: Job) -> (Option<Arc<Module>>, String) {
        let reply = toolchain::profile::run_and_keep(target, job);
        match reply.product {
            Some(Product::Program(program)) => {
                let warning = |kernel: &Signature| {
                    Some(format!("warning: kernel '{}' cannot run: {}\n", kernel.name, kernel.obstacle(target)?))
                };
                let log = reply.log + &program.kernels.iter().filter_map(warning).collect::<String>();
                (Some(Arc::new(Module::new(program, target, true))), log)
            }
            _ => (None, reply.log),
        }
    }

    pub fn from_binary(device: &Device, name: Entry, bytes: &[u8]) -> Result<Arc<Module>> {
        require_room(format_args!("`{name}`"), bytes.len())?;
        let target = &device.info().target;
        let undescribed = |ir| {
            let program = Program { ir, kernels: Vec::new(), variables: Variables::default(), sources: Vec::new() };
            Module { binary: bytes.to_vec().into(), ..Module::new(program, target, false) }
        };
        if is_spir(bytes) {
            let ir = Ir { linkage: Linkage::Object, bitcode: bytes.to_vec() };
            return Ok(Arc::new(Module { is_spir: true, ..undescribed(ir) }));
        }
        let contents = binary::read(bytes, target, toolchain::build_identity());
        let module = match contents.map_err(|why| error!(CL_INVALID_BINARY, "`{name}` cannot be read: {why}"))? {
            Contents::Ready { program, code } => {
                let module = Module::new(program, target, true);
                for code in code {
                    if let Some(index) = module.program.kernels.iter().position(|kernel| kernel.name == code.name)
                        && module.target_of(index) == *target
                    {
                        _ = module.code[index].set(Box::new(code));
                    }
                }
                module
            }
            Contents::Ir(ir) => undescribed(ir),
        };
        Ok(Arc::new(module))
    }

    pub fn binary(&self) -> Result<&[u8]> {
        if let Some(binary) = self.binary.get() {
            return Ok(binary);
        }
        let usual = (0..self.code.len()).filter(|&index| self.target_of(index) == self.target);
        let code: Vec<_> = usual.filter_map(|index| self.code[index].get()).collect();
        require_room("the binary", self.bytes() + code.iter().map(|code| code.image.len()).sum::<usize>())?;
        Ok(self.binary.get_or_init(|| binary::write(&self.program, &code, &self.target, toolchain::build_identity())))
    }

    /// About what it takes without its native code.
    pub(super) fn bytes(&self) -> usize {
        let Program { ir, variables, sources, .. } = &self.program;
        let texts = sources.iter().flat_map(|folder| &folder.files).map(|(_, text)| text.len());
        ir.bitcode.len() + variables.initial.len() + size_of_val(&variables.relocations[..]) + texts.sum::<usize>()
    }

    pub fn spir(&self) -> Option<&[u8]> {
        self.is_spir.then_some(&self.program.ir.bitcode)
    }

    pub fn linkage(&self) -> Linkage {
        self.program.ir.linkage
    }

    pub(super) fn is_runnable(&self) -> bool {
        self.is_described && self.linkage() == Linkage::Executable
    }

    /// Among the kernels that the application sees.
    pub(in crate::platform) fn find(&self, kernel: &str) -> Option<usize> {
        self.program.kernels.iter().position(|signature| signature.name == kernel && signature.is_visible())
    }

    pub(super) fn recipe(self: &Arc<Module>, index: usize) -> Recipe {
        Recipe {
            target: self.target_of(index),
            program: self.clone(),
            program_id: self.id.clone(),
            kernel: self.program.kernels[index].name.clone(),
        }
    }

    /// Tells the trace and the profiler which code a kernel starts with.
    pub(super) fn note_load(&self, index: usize, code: &KernelCode, device: &Device, start: u64) {
        let Some(id) = &self.id else { return };
        toolchain::profile::keep_ir(&self.program.ir, id);
        let details = json!({"program": &**id, "code": {
            "target": self.target_of(index),
            "compute_units": device.info().compute_units,
            "width": code.width,
            "plan": code.choices.as_ref().map(|choices| choices.plan.to_string()),
            "draft": code.choices.as_ref().is_some_and(|choices| choices.is_draft),
        }});
        Row::of_this_thread().span("load", &format!("load {}", code.name), [start, now_ns()], &details);
    }

    /// The user may have asked for a width for this one kernel.
    fn target_of(&self, index: usize) -> Target {
        let mut asked = settings::get().cpu_widths.by_kernel.iter();
        match (&self.target, asked.rfind(|(name, _)| *name == self.program.kernels[index].name)) {
            (Target::Cpu(cpu), Some(&(_, width))) => Target::Cpu(CpuTarget { width: Some(width), ..cpu.clone() }),
            (target, _) => target.clone(),
        }
    }

    /// The kernel's first code. The error is the compiler's log.
    pub(super) fn code(&self, index: usize) -> std::result::Result<&KernelCode, String> {
        match self.code[index].get() {
            Some(code) => Ok(code),
            None => self.keep(index, toolchain::run(&self.target_of(index), self.job(index, false))),
        }
    }

    /// Code for the launches that a draft cannot run.
    pub(super) fn general_code(&self, index: usize) -> std::result::Result<KernelCode, String> {
        code_in(toolchain::run(&self.target_of(index), self.job(index, true)))
    }

    /// Whether [`Module::code`] would answer without the compiler.
    pub(super) fn has_code(&self, index: usize) -> bool {
        let cached = || toolchain::find_cached(&self.target_of(index), &self.job(index, false));
        self.code[index].get().is_some() || cached().is_some_and(|reply| self.keep(index, reply).is_ok())
    }

    /// Has the kernel's first code made by a core that has nothing else to do. Whoever needs it will meet any error again.
    pub(super) fn make_code_ahead(self: &Arc<Module>, index: usize) {
        let module = Arc::downgrade(self);
        toolchain::in_spare_time(move || {
            if let Some(module) = module.upgrade().filter(|module| module.code[index].get().is_none())
                && require_room("the program", module.bytes()).is_ok()
                && let Some(reply) = toolchain::run_ahead(&module.target_of(index), module.job(index, false))
            {
                _ = module.keep(index, reply);
            }
        });
    }

    /// Without variants a draft would run for ever, so none is made.
    fn job(&self, index: usize, must_be_general: bool) -> Job {
        let (program, kernel) = (self.program.ir.clone(), self.program.kernels[index].name.clone());
        if must_be_general || settings::get().cpu_variants == Variants::None {
            Job::Generalize { program, kernel }
        } else {
            Job::Generate { program, kernel }
        }
    }

    fn keep(&self, index: usize, reply: Reply) -> std::result::Result<&KernelCode, String> {
        code_in(reply).map(|code| self.code[index].get_or_init(|| Box::new(code)))
    }
}

fn code_in(reply: Reply) -> std::result::Result<KernelCode, String> {
    match reply.product {
        Some(Product::Kernel(code)) => Ok(code),
        _ => Err(reply.log),
    }
}
