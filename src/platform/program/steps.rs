//! Building, compiling and linking.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};

use amdocl_abi::il::Il;
use amdocl_abi::options::{ApiCall, Options};
use amdocl_abi::program::Linkage;
use amdocl_abi::protocol::{Job, Source};
use opencl_sys::*;

use super::{Build, Instance, Module, Origin, Program, dump};
use crate::platform::device::distinct;
use crate::platform::{Context, Device, Entry, Result, require_room};
use crate::settings;

/// What to make for one device.
#[allow(clippy::large_enum_variant, reason = "a build makes one for each device, and nearly all are jobs")]
enum Recipe {
    Job(Job),
    Ready(Arc<Module>),
}

impl Program {
    /// No `devices` means all. The outer error is a refusal to start, and the inner one a failed build.
    pub fn build(&self, devices: &[Arc<Device>], options: &[u8]) -> Result<Result<()>> {
        ensure!(
            !matches!(self.origin, Origin::Link),
            CL_INVALID_OPERATION,
            "`program` is from clLinkProgram, and cannot be built again"
        );
        require_room("`program`", self.input_bytes() + options.len())?;
        self.run(ApiCall::Build, devices, options, |device, module, options| match (self.source(), module) {
            (Some(text), _) => Recipe::Job(Job::Build(source(text, Vec::new(), device, options))),
            (_, Some(module)) if module.is_runnable() && self.il().is_none() => Recipe::Ready(module.clone()),
            (_, module) => {
                Recipe::Job(self.translation(device, module, options, Linkage::Executable).unwrap_or_else(|| {
                    let inputs = module.iter().map(|module| module.program.ir.clone()).collect();
                    Job::Link { inputs, options: options.clone() }
                }))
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
        let header_bytes: usize = headers.iter().map(|(_, header)| header.input_bytes()).sum();
        require_room("`program` and its headers", self.input_bytes() + header_bytes + options.len())?;
        let Some(text) = self.source() else {
            let is_spir =
                self.modules().iter().all(|module| module.as_ref().is_some_and(|module| module.spir().is_some()));
            ensure!(is_spir || self.il().is_some(), CL_INVALID_OPERATION, "`program` has no source or IL to compile");
            return self.run(ApiCall::Compile, devices, options, |device, module, options| {
                // Another thread may have compiled the SPIR meanwhile.
                let job = self.translation(device, module, options, Linkage::Object);
                job.map_or_else(|| Recipe::Ready(module.expect("a binary stays").clone()), Recipe::Job)
            });
        };
        let mut texts = Vec::new();
        for (index, (name, header)) in headers.iter().enumerate() {
            let entry = Entry("input_headers", index);
            self.context.check_owns(entry, &**header)?;
            let text =
                header.source().ok_or_else(|| error!(CL_INVALID_OPERATION, "`{entry}` was not made from source"))?;
            texts.push((name.clone(), text.to_vec()));
        }
        self.run(ApiCall::Compile, devices, options, |device, _, options| {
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
        context.check_has_all("device_list", &devices)?;
        context.check_owns_all("input_programs", inputs)?;
        let devices = if devices.is_empty() { context.devices.clone() } else { distinct(devices) };
        let (mut linked, mut parts) = (Vec::new(), Vec::new());
        for device in &devices {
            let builds: Vec<_> = inputs.iter().filter_map(|input| input.build_on(device).ok()).collect();
            ensure!(
                builds.iter().all(Build::is_idle),
                CL_INVALID_OPERATION,
                "one of `input_programs` is still being compiled"
            );
            let modules = builds.into_iter().filter_map(|build| build.module).filter(|module| module.spir().is_none());
            let modules: Vec<_> = modules.filter(|module| module.linkage() != Linkage::Executable).collect();
            if !modules.is_empty() {
                let is_complete = modules.len() == inputs.len();
                ensure!(
                    is_complete,
                    CL_INVALID_OPERATION,
                    "all or none of `input_programs` must be objects or libraries for each device"
                );
                let bytes: usize = modules.iter().map(|module| module.bytes()).sum();
                require_room("`input_programs`", bytes + options.len())?;
                linked.push(device.clone());
                parts.push(modules);
            }
        }
        ensure!(
            !linked.is_empty(),
            CL_INVALID_OPERATION,
            "none of `input_programs` is an object or a library for the devices"
        );
        let program = Program::new(context, Origin::Link, devices.into_iter().map(|device| (device, None)));
        let outcome = program.run(ApiCall::Link, &linked, options, |device, _, options| {
            let parts = &parts[device.position_in(linked.iter()).expect("only these devices are linked")];
            let inputs = parts.iter().map(|module| module.program.ir.clone()).collect();
            Recipe::Job(Job::Link { inputs, options: options.clone() })
        })?;
        Ok((program, outcome))
    }

    /// The size of what a build for one device starts from.
    fn input_bytes(&self) -> usize {
        match &self.origin {
            Origin::Source(text) => text.len(),
            Origin::Il(il) => il.bytes.len(),
            Origin::Binary | Origin::Link => self.modules().iter().flatten().map(|it| it.bytes()).max().unwrap_or(0),
        }
    }

    /// The job for a program whose input is SPIR-V, or whose module on the device is SPIR.
    fn translation(
        &self,
        device: &Device,
        module: Option<&Arc<Module>>,
        options: &Options,
        linkage: Linkage,
    ) -> Option<Job> {
        let (module, constants) = match self.il() {
            Some(il) => (&il.bytes[..], il.values()),
            None => (module?.spir()?, Vec::new()),
        };
        let il = Il { module: module.to_vec().into(), constants, options: options.clone(), dialect: device.dialect() };
        Some(Job::Translate { il, linkage })
    }

    fn run(
        &self,
        call: ApiCall,
        devices: &[Arc<Device>],
        text: &[u8],
        recipe: impl Fn(&Device, Option<&Arc<Module>>, &Options) -> Recipe,
    ) -> Result<Result<()>> {
        let (bad_options, failure) = match call {
            ApiCall::Build => (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE),
            ApiCall::Compile => (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE),
            ApiCall::Link => (CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE),
        };
        let devices = if devices.is_empty() { &self.devices } else { devices };
        let indices = devices.iter().enumerate().map(|(at, device)| self.index_of(Entry("device_list", at), device));
        let mut indices = indices.collect::<Result<Vec<_>>>()?;
        // Building for a device builds for its sub-devices.
        indices
            .extend((0..self.devices.len()).filter(|&index| self.devices[index].position_in(devices.iter()).is_some()));
        indices.sort_unstable();
        indices.dedup();
        let whole_text = with_added_options(text, call);
        // The program's own options are judged alone, so that an unfinished one cannot swallow the user's.
        let options = match Options::parse(text, call).and_then(|_| Options::parse(&whole_text, call)) {
            Ok(options) => options,
            Err(why) => {
                self.note_refusal(&indices, text, &format!("error: {why}\n"))?;
                return Err(error!(bad_options, "`options` are not valid: {why}"));
            }
        };
        let previous = self.begin(&indices, text)?;

        let mut outcome = Ok(());
        for (&index, previous) in indices.iter().zip(previous) {
            let device = &self.devices[index];
            let (module, log) = match recipe(device, previous.as_ref(), &options) {
                Recipe::Job(job) => {
                    dump::save(&job, &whole_text);
                    Module::make(&device.info().target, job)
                }
                Recipe::Ready(module) => (Some(module), String::new()),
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
        Ok(outcome)
    }

    /// A call that is refused for its options undoes no earlier success. Programs look in the log for the reason.
    fn note_refusal(&self, indices: &[usize], options: &[u8], log: &str) -> Result<()> {
        let mut builds = self.idle_builds(indices)?;
        for &index in indices {
            let build = &mut builds[index];
            build.log = log.into();
            if build.status != CL_BUILD_SUCCESS {
                (build.status, build.options) = (CL_BUILD_ERROR, options.to_vec());
            }
        }
        Ok(())
    }

    /// Locks the builds, if nothing stands in the way of changing those at `indices`.
    fn idle_builds(&self, indices: &[usize]) -> Result<MutexGuard<'_, Vec<Build>>> {
        let builds = self.builds.lock();
        ensure!(
            self.kernel_count.load(Relaxed) == 0,
            CL_INVALID_OPERATION,
            "`program` cannot be built while it has kernel objects"
        );
        let is_idle = indices.iter().all(|&index| builds[index].is_idle());
        ensure!(is_idle, CL_INVALID_OPERATION, "`program` is already being built for one of the devices");
        Ok(builds)
    }

    /// Marks the builds as in progress, and returns what they held.
    fn begin(&self, indices: &[usize], options: &[u8]) -> Result<Vec<Option<Arc<Module>>>> {
        let mut builds = self.idle_builds(indices)?;
        let begin = |&index: &usize| {
            let build = &mut builds[index];
            (build.status, build.options, build.instance) = (CL_BUILD_IN_PROGRESS, options.to_vec(), None);
            build.module.clone()
        };
        Ok(indices.iter().map(begin).collect())
    }
}

/// A link needs none, since they have had their effect on its inputs. A new line is a separator that nothing escapes.
fn with_added_options(text: &[u8], call: ApiCall) -> Vec<u8> {
    let added = settings::get().build_options.as_deref().filter(|_| call != ApiCall::Link);
    added.map_or_else(|| text.to_vec(), |added| [text, added].join(&b'\n'))
}

fn source(text: &[u8], headers: Vec<(String, Vec<u8>)>, device: &Device, options: &Options) -> Source {
    let headers = headers.into_iter().map(|(name, text)| (name, text.into())).collect();
    Source { text: text.to_vec().into(), headers, options: options.clone(), dialect: device.dialect() }
}
