//! Programs, and the state of their builds on each device.

mod constructors;
mod dump;
mod il;
mod instance;
mod module;
mod steps;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use il::Specializable;
pub(super) use instance::Instance;
pub use instance::Loaded;
pub use module::Module;

use super::object::Kind;
use super::{Context, Device, Header, Object, Result};
use crate::sync::Mutex;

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
    Il(Specializable),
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

    pub fn from_il(context: &Arc<Context>, bytes: &[u8]) -> Result<Arc<Program>> {
        let origin = Origin::Il(Specializable::new(bytes)?);
        Ok(Program::new(context, origin, context.devices.iter().map(|device| (device.clone(), None))))
    }

    pub fn from_binaries(context: &Arc<Context>, devices: Vec<Arc<Device>>, modules: Vec<Arc<Module>>) -> Arc<Program> {
        Program::new(context, Origin::Binary, devices.into_iter().zip(modules.into_iter().map(Some)))
    }

    pub fn source(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Source(text) => Some(text),
            _ => None,
        }
    }

    pub fn il(&self) -> Option<&Specializable> {
        match &self.origin {
            Origin::Il(module) => Some(module),
            _ => None,
        }
    }

    pub fn build_on(&self, device: &Device) -> Result<Build> {
        Ok(self.builds.lock()[self.index_of("device", device)?].clone())
    }

    /// One for each device.
    pub fn modules(&self) -> Vec<Option<Arc<Module>>> {
        self.builds.lock().iter().map(|build| build.module.clone()).collect()
    }

    /// Those of the first device that has an executable.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let instances = instances(&self.builds.lock())?;
        let kernels = instances[0].module.program.kernels.iter().filter(|kernel| kernel.is_visible());
        Ok(kernels.map(|kernel| kernel.name.clone()).collect())
    }

    /// Those of [`Program::kernel_names`] that at least one device can run.
    pub fn runnable_kernel_names(&self) -> Result<Vec<String>> {
        let instances = instances(&self.builds.lock())?;
        let runs_on = |Instance { module, device, .. }: &Instance, name: &str| {
            module
                .find(name)
                .is_some_and(|index| module.program.kernels[index].obstacle(&device.info().target).is_none())
        };
        let mut names = self.kernel_names()?;
        names.retain(|name| instances.iter().any(|instance| runs_on(instance, name)));
        Ok(names)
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
        if let Ok(index) = self.index_of("device", device) {
            self.builds.lock()[index].log.push_str(text);
        }
    }

    fn index_of(&self, argument: impl Display, device: &Device) -> Result<usize> {
        device
            .position_in(self.devices.iter())
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "`{argument}` is not one of the devices of `program`"))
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
    ensure!(!instances.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "`program` has no successfully built executable");
    Ok(instances)
}
