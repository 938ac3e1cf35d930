//! Programs, and the state of their builds on each device.

mod instance;
mod module;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use amdocl_abi::options::{Options, Step};
use amdocl_abi::program::Linkage;
use amdocl_abi::protocol::{Job, Source};
use opencl_sys::*;

pub(super) use instance::Instance;
pub use instance::Loaded;
pub use module::Module;

use super::device::distinct;
use super::object::Kind;
use super::sync::Mutex;
use super::{Context, Device, Header, Object, Result};

#[repr(C)]
pub struct Program {
    header: Header,
    pub devices: Vec<Arc<Device>>,
    pub origin: Origin,
    /// One for each device.
    builds: Mutex<Vec<Build>>,
    /// Rises only under the lock on `builds`.
    kernel_count: AtomicUsize,
    pub context: Arc<Context>,
}

pub enum Origin {
    Source(Vec<u8>),
    Binary,
    Link,
}

/// What has become of a program on one device.
#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub module: Option<Arc<Module>>,
    /// Present once an executable is built.
    instance: Option<Arc<Instance>>,
}

/// What to make for one device.
enum Recipe {
    Job(Job),
    Ready(Arc<Module>),
}

/// Counts as a kernel of a program for as long as it lives, which keeps the program from being built again.
pub(super) struct Attachment(pub Arc<Program>);

// SAFETY: `repr(C)` with the header first, and only `Program::new` makes one.
unsafe impl Object for Program {
    const KIND: Kind = Kind::Program;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Program {
    fn new(
        context: &Arc<Context>,
        origin: Origin,
        modules: impl Iterator<Item = (Arc<Device>, Option<Arc<Module>>)>,
    ) -> Arc<Program> {
        let unbuilt =
            |module| Build { status: CL_BUILD_NONE, options: Vec::new(), log: String::new(), module, instance: None };
        let (devices, builds) = modules.map(|(device, module)| (device, unbuilt(module))).unzip();
        let (header, context) = (Header::new::<Program>(), context.clone());
        Arc::new(Program {
            header,
            devices,
            origin,
            builds: Mutex::new(builds),
            kernel_count: AtomicUsize::new(0),
            context,
        })
    }

    pub fn from_source(context: &Arc<Context>, text: Vec<u8>) -> Arc<Program> {
        Program::new(context, Origin::Source(text), context.devices.iter().map(|device| (device.clone(), None)))
    }

    pub fn from_binaries(context: &Arc<Context>, devices: Vec<Arc<Device>>, modules: Vec<Arc<Module>>) -> Arc<Program> {
        Program::new(context, Origin::Binary, devices.into_iter().zip(modules.into_iter().map(Some)))
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Source(text) => Some(text),
            Origin::Binary | Origin::Link => None,
        }
    }

    pub fn build_on(&self, device: &Device) -> Result<Build> {
        Ok(self.builds.lock()[self.index_of(device)?].clone())
    }

    /// One for each device.
    pub fn modules(&self) -> Vec<Option<Arc<Module>>> {
        self.builds.lock().iter().map(|build| build.module.clone()).collect()
    }

    /// Those of the first device that has an executable.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let instances = instances(&self.builds.lock())?;
        Ok(instances[0].module.program.kernels.iter().map(|kernel| kernel.name.clone()).collect())
    }

    /// No `devices` means all. The outer error is a refusal to start, and the inner one a failed build.
    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<Result<()>> {
        ensure!(!matches!(self.origin, Origin::Link), CL_INVALID_OPERATION, "a linked program cannot be built again");
        self.run(Step::Build, devices, options, |device, module, options| match (&self.origin, module) {
            (Origin::Source(text), _) => Recipe::Job(Job::Build(source(text, Vec::new(), device, options))),
            (_, Some(module)) if module.is_runnable() => Recipe::Ready(module.clone()),
            (_, module) => {
                let inputs = module.iter().map(|module| module.program.ir.clone()).collect();
                Recipe::Job(Job::Link { inputs, options: options.clone() })
            }
        })
    }

    /// As [`Program::build`]. `headers` come with the names that they are included by.
    pub fn compile(
        &self,
        devices: &[Arc<Device>],
        options: &[u8],
        headers: &[(String, Arc<Program>)],
    ) -> Result<Result<()>> {
        let text = self.source().ok_or_else(|| error!(CL_INVALID_OPERATION, "the program has no source to compile"))?;
        let mut texts = Vec::new();
        for (name, header) in headers {
            self.context.check_owns(&**header, "an entry of `input_headers`")?;
            let text =
                header.source().ok_or_else(|| error!(CL_INVALID_OPERATION, "the header `{name}` has no source"))?;
            texts.push((name.clone(), text.to_vec()));
        }
        self.run(Step::Compile, devices, options, |device, _, options| {
            Recipe::Job(Job::Compile(source(text, texts.clone(), device, options)))
        })
    }

    /// A link that fails still gives a program, for its log.
    pub fn link(
        context: &Arc<Context>,
        devices: Vec<Arc<Device>>,
        options: &[u8],
        inputs: &[Arc<Program>],
    ) -> Result<(Arc<Program>, Result<()>)> {
        devices.iter().try_for_each(|device| context.check_has(device))?;
        inputs.iter().try_for_each(|input| context.check_owns(&**input, "an entry of `input_programs`"))?;
        let devices = if devices.is_empty() { context.devices.clone() } else { distinct(devices) };
        let (mut linked, mut parts) = (Vec::new(), Vec::new());
        for device in &devices {
            let builds: Vec<_> = inputs.iter().filter_map(|input| input.build_on(device).ok()).collect();
            ensure!(
                builds.iter().all(Build::is_idle),
                CL_INVALID_OPERATION,
                "an input program is still being compiled"
            );
            let modules = builds.into_iter().filter_map(|build| build.module);
            let modules: Vec<_> = modules.filter(|module| module.linkage() != Linkage::Executable).collect();
            if !modules.is_empty() {
                let is_complete = modules.len() == inputs.len();
                ensure!(
                    is_complete,
                    CL_INVALID_OPERATION,
                    "only some input programs are objects or libraries for a device"
                );
                linked.push(device.clone());
                parts.push(modules);
            }
        }
        ensure!(!linked.is_empty(), CL_INVALID_OPERATION, "no input program is an object or a library for the devices");
        let program = Program::new(context, Origin::Link, devices.into_iter().map(|device| (device, None)));
        let outcome = program.run(Step::Link, &linked, options, |device, _, options| {
            let parts = &parts[device.position_in(linked.iter()).expect("only these devices are linked")];
            let inputs = parts.iter().map(|module| module.program.ir.clone()).collect();
            Recipe::Job(Job::Link { inputs, options: options.clone() })
        })?;
        Ok((program, outcome))
    }

    /// The executables that a new kernel is made from. There is at least one.
    pub(super) fn attach(self: &Arc<Self>) -> Result<(Attachment, Vec<Arc<Instance>>)> {
        let builds = self.builds.lock();
        let instances = instances(&builds)?;
        self.kernel_count.fetch_add(1, Relaxed);
        Ok((Attachment(self.clone()), instances))
    }

    /// Native code is made after the build, and what the compiler says then belongs in the same log.
    pub(super) fn extend_log(&self, device: &Device, text: &str) {
        if let Ok(index) = self.index_of(device) {
            self.builds.lock()[index].log.push_str(text);
        }
    }

    fn index_of(&self, device: &Device) -> Result<usize> {
        device
            .position_in(self.devices.iter())
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
    }

    fn run(
        &self,
        step: Step,
        devices: &[Arc<Device>],
        text: &[u8],
        recipe: impl Fn(&Device, Option<&Arc<Module>>, &Options) -> Recipe,
    ) -> Result<Result<()>> {
        let (bad_options, failure) = match step {
            Step::Build => (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE),
            Step::Compile => (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE),
            Step::Link => (CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE),
        };
        let devices = if devices.is_empty() { &self.devices } else { devices };
        let mut indices = devices.iter().map(|device| self.index_of(device)).collect::<Result<Vec<_>>>()?;
        // Building for a device builds for its sub-devices.
        indices
            .extend((0..self.devices.len()).filter(|&index| self.devices[index].position_in(devices.iter()).is_some()));
        indices.sort_unstable();
        indices.dedup();
        let previous = self.begin(&indices, text)?;
        let options = Options::parse(text, step);

        let mut outcome = Ok(());
        for (&index, previous) in indices.iter().zip(previous) {
            let device = &self.devices[index];
            let (module, log) = match options.as_ref().map(|options| recipe(device, previous.as_ref(), options)) {
                Ok(Recipe::Job(job)) => Module::make(&device.info().target, job),
                Ok(Recipe::Ready(module)) => (Some(module), String::new()),
                Err(why) => (None, format!("error: {why}\n")),
            };
            if module.is_none() && outcome.is_ok() {
                outcome = Err(error!(failure, "the program has errors on {}:\n{}", device.info().name, log.trim_end()));
            }
            let runnable = module.clone().filter(|module| module.is_runnable());
            self.builds.lock()[index] = Build {
                status: if module.is_some() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR },
                options: text.to_vec(),
                log,
                // A binary is all that such a program has, so it stays for another attempt.
                module: module.or(previous.filter(|_| matches!(self.origin, Origin::Binary))),
                instance: runnable.map(|module| Arc::new(Instance::new(&self.context, device, module))),
            };
        }
        options.map_err(|why| error!(bad_options, "`options` are not valid: {why}"))?;
        Ok(outcome)
    }

    /// Marks the builds as in progress, and returns what they held.
    fn begin(&self, indices: &[usize], options: &[u8]) -> Result<Vec<Option<Arc<Module>>>> {
        let mut builds = self.builds.lock();
        ensure!(self.kernel_count.load(Relaxed) == 0, CL_INVALID_OPERATION, "the program still has kernel objects");
        let is_idle = indices.iter().all(|&index| builds[index].is_idle());
        ensure!(is_idle, CL_INVALID_OPERATION, "the program is already being built for one of the devices");
        let begin = |&index: &usize| {
            let build = &mut builds[index];
            (build.status, build.options, build.instance) = (CL_BUILD_IN_PROGRESS, options.to_vec(), None);
            build.module.clone()
        };
        Ok(indices.iter().map(begin).collect())
    }
}

impl Build {
    fn is_idle(&self) -> bool {
        self.status != CL_BUILD_IN_PROGRESS
    }
}

impl Clone for Attachment {
    fn clone(&self) -> Attachment {
        self.0.kernel_count.fetch_add(1, Relaxed);
        Attachment(self.0.clone())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.kernel_count.fetch_sub(1, Relaxed);
    }
}

fn instances(builds: &[Build]) -> Result<Vec<Arc<Instance>>> {
    let instances: Vec<_> = builds.iter().filter_map(|build| build.instance.clone()).collect();
    ensure!(!instances.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the program has no successfully built executable");
    Ok(instances)
}

fn source(text: &[u8], headers: Vec<(String, Vec<u8>)>, device: &Device, options: &Options) -> Source {
    let headers = headers.into_iter().map(|(name, text)| (name, text.into())).collect();
    Source { text: text.to_vec().into(), headers, options: options.clone(), dialect: device.dialect() }
}
