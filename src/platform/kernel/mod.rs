//! Kernels and their arguments.

mod children;
mod grid;
mod launch;
mod native;
mod overlap;
mod pointers;
mod reach;

use std::sync::{Arc, Weak};

use amdocl_abi::kernel::{Argument, ArgumentKind, LOCAL_ALIGNMENT, Signature};
use opencl_sys::*;

pub(super) use children::{Ancestry, Family};
pub use grid::NdRange;
pub(super) use native::CallBlock;
pub use pointers::Indirect;

use super::object::Kind;
use super::program::{Attachment, Instance, Loaded};
use super::{Buffer, Context, Device, Header, Object, Operand, Program, Result};
use crate::sync::Mutex;

#[repr(C)]
pub struct Kernel {
    header: Header,
    /// One for each device that the program is built for, and never none.
    builds: Vec<Build>,
    arguments: Mutex<Arguments>,
    program: Attachment,
}

/// The kernel on one device. Its code may not have been made yet.
#[derive(Clone)]
struct Build {
    instance: Arc<Instance>,
    /// Its place among the kernels of the instance.
    index: usize,
}

impl Build {
    fn signature(&self) -> &Signature {
        &self.instance.module.program.kernels[self.index]
    }
}

#[derive(Clone)]
struct Arguments {
    bindings: Vec<Binding>,
    /// One for each build, since devices lay arguments out differently. Addresses are filled in at launch.
    blocks: Vec<Vec<u8>>,
    /// What the kernel reaches through pointers in memory, for each kind of [`Indirect`].
    indirect: [Vec<u64>; 3],
}

#[derive(Clone)]
enum Binding {
    Unset,
    /// A plain value, which has already been written to the argument blocks.
    Value,
    Null,
    /// Weak, because the spec has a kernel not retain its arguments.
    Buffer(Weak<Buffer>),
    /// Looked up at launch, since an address may be freed and allocated again in between.
    Pointer {
        address: u64,
        /// A launch is refused unless the device can use the address.
        is_checked: bool,
    },
    Local(usize),
}

// SAFETY: `repr(C)` with the header first, and only `Kernel::assemble` makes one.
unsafe impl Object for Kernel {
    const KIND: Kind = Kind::Kernel;

    fn context(&self) -> Option<&Context> {
        Some(&self.program().context)
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Kernel>> {
        let (attachment, instances) = program.attach()?;
        let indices: Vec<_> = instances.iter().filter_map(|instance| instance.module.find(name)).collect();
        ensure!(
            !indices.is_empty(),
            CL_INVALID_KERNEL_NAME,
            "`kernel_name` is `{name}`, and `program` has no such kernel"
        );
        let signatures =
            instances.iter().zip(&indices).map(|(instance, &index)| &instance.module.program.kernels[index]);
        ensure!(
            indices.len() == instances.len()
                && signatures.collect::<Vec<_>>().windows(2).all(|pair| agree(pair[0], pair[1])),
            CL_INVALID_KERNEL_DEFINITION,
            "the kernel `{name}` differs between the devices of `program`"
        );
        // A device that has become unusable must not take the kernel from the others in its context.
        let (mut builds, mut failure) = (Vec::new(), None);
        for (instance, index) in instances.iter().zip(indices) {
            match instance.prepare(index, program) {
                Ok(()) => builds.push(Build { instance: instance.clone(), index }),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if builds.is_empty() => return Err(error),
            Some(error) => {
                program.context.report(format!("`{name}` cannot run on all of its program's devices: {error}"))
            }
            None => {}
        }
        let arguments = Arguments {
            bindings: vec![Binding::Unset; builds[0].signature().arguments.len()],
            blocks: builds.iter().map(|build| vec![0; build.signature().block_bytes as usize]).collect(),
            indirect: Default::default(),
        };
        Ok(Kernel::assemble(builds, arguments, attachment))
    }

    pub fn duplicate(&self) -> Arc<Kernel> {
        Kernel::assemble(self.builds.clone(), self.arguments.lock().clone(), self.program.clone())
    }

    fn assemble(builds: Vec<Build>, arguments: Arguments, program: Attachment) -> Arc<Kernel> {
        Arc::new(Kernel { header: Header::new::<Kernel>(), builds, arguments: Mutex::new(arguments), program })
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program.0
    }

    /// Offsets aside, all the devices agree on it.
    pub fn signature(&self) -> &Signature {
        self.builds[0].signature()
    }

    pub fn argument(&self, index: usize) -> Result<&Argument> {
        let Signature { name, arguments, .. } = self.signature();
        arguments.get(index).ok_or_else(|| {
            error!(CL_INVALID_ARG_INDEX, "`arg_index` is {index}, but `{name}` has {} arguments", arguments.len())
        })
    }

    /// The argument is a value of this size.
    pub fn set_value(&self, index: usize, value: &[u8]) {
        let mut arguments = self.arguments.lock();
        for (block, build) in arguments.blocks.iter_mut().zip(&self.builds) {
            slot(block, &build.signature().arguments[index]).copy_from_slice(value);
        }
        arguments.bindings[index] = Binding::Value;
    }

    /// The argument points to global or constant memory.
    pub fn set_buffer(&self, index: usize, buffer: Option<&Operand>) -> Result<()> {
        if let Some(buffer) = buffer {
            buffer.check_is_in(&self.program().context)?;
        }
        self.arguments.lock().bindings[index] =
            buffer.map_or(Binding::Null, |buffer| Binding::Buffer(Arc::downgrade(buffer)));
        Ok(())
    }

    /// The argument points to local memory.
    pub fn set_local(&self, index: usize, bytes: usize) {
        self.arguments.lock().bindings[index] = Binding::Local(bytes);
    }

    /// Waits for the kernel's code. `device` may be left out if the kernel has only one.
    pub fn loaded_on(&self, device: Option<&Device>) -> Result<&Loaded> {
        let index = match device {
            Some(device) => self.build_index(device),
            None => (self.builds.len() == 1).then_some(0),
        };
        let index =
            index.ok_or_else(|| error!(CL_INVALID_DEVICE, "`device` must be one that the kernel is built for"))?;
        Ok(self.loaded(index)?)
    }

    fn loaded(&self, build: usize) -> Result<&Arc<Loaded>> {
        self.builds[build].instance.load(self.builds[build].index, self.program())
    }

    /// With the `local` arguments as they are set now.
    pub fn local_bytes(&self, loaded: &Loaded) -> u64 {
        self.arguments.lock().bindings.iter().fold(loaded.local_bytes, |end, binding| match binding {
            Binding::Local(bytes) => place_local(end, *bytes).end,
            _ => end,
        })
    }

    fn build_index(&self, device: &Device) -> Option<usize> {
        device.position_in(self.builds.iter().map(|build| &build.instance.device))
    }
}

/// Whether the same calls set the arguments of both.
fn agree(a: &Signature, b: &Signature) -> bool {
    let shape = |argument: &Argument| (argument.kind, (argument.kind == ArgumentKind::Value).then_some(argument.size));
    a.arguments.iter().map(shape).eq(b.arguments.iter().map(shape))
}

fn slot<'a>(block: &'a mut [u8], argument: &Argument) -> &'a mut [u8] {
    &mut block[argument.offset as usize..][..argument.size as usize]
}

/// Where a `local` argument goes when `taken` bytes are in use. Saturates, so that an absurd size stays absurd.
fn place_local(taken: u64, bytes: usize) -> std::ops::Range<u64> {
    let start = taken.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(u64::MAX);
    start..start.saturating_add(bytes as u64)
}
