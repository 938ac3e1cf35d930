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

pub(super) use children::{Family, Kin};
pub use grid::NdRange;
pub(super) use native::CallBlock;
pub use pointers::Indirect;

use super::object::Kind;
use super::program::{Attachment, Loaded};
use super::{Buffer, Context, Device, Header, Object, Operand, Program, Result};
use crate::sync::Mutex;

#[repr(C)]
pub struct Kernel {
    header: Header,
    /// One for each device that the program is built for, and never none.
    variants: Vec<Arc<Loaded>>,
    arguments: Mutex<Arguments>,
    program: Attachment,
}

#[derive(Clone)]
struct Arguments {
    bindings: Vec<Binding>,
    /// One for each variant, since devices lay arguments out differently. Addresses are filled in at launch.
    blocks: Vec<Vec<u8>>,
    /// What the kernel reaches through pointers in memory, for each kind of [`Indirect`].
    indirect: [Vec<u64>; 3],
}

#[derive(Clone)]
enum Binding {
    Unset,
    /// Already in the blocks.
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
        let (mut variants, mut failure) = (Vec::new(), None);
        for (instance, index) in instances.iter().zip(indices) {
            match instance.load(index, program) {
                Ok(variant) => variants.push(variant),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) if variants.is_empty() => return Err(error),
            Some(error) => {
                program.context.report(format!("`{name}` cannot run on all of its program's devices: {error}"))
            }
            None => {}
        }
        let arguments = Arguments {
            bindings: vec![Binding::Unset; variants[0].signature.arguments.len()],
            blocks: variants.iter().map(|variant| vec![0; variant.signature.block_bytes as usize]).collect(),
            indirect: Default::default(),
        };
        Ok(Kernel::assemble(variants, arguments, attachment))
    }

    pub fn duplicate(&self) -> Arc<Kernel> {
        Kernel::assemble(self.variants.clone(), self.arguments.lock().clone(), self.program.clone())
    }

    fn assemble(variants: Vec<Arc<Loaded>>, arguments: Arguments, program: Attachment) -> Arc<Kernel> {
        Arc::new(Kernel { header: Header::new::<Kernel>(), variants, arguments: Mutex::new(arguments), program })
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program.0
    }

    /// Offsets aside, all the devices agree on it.
    pub fn signature(&self) -> &Signature {
        &self.variants[0].signature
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
        for (block, variant) in arguments.blocks.iter_mut().zip(&self.variants) {
            slot(block, &variant.signature.arguments[index]).copy_from_slice(value);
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

    /// `device` may be left out if the kernel has only one.
    pub fn variant(&self, device: Option<&Device>) -> Result<&Loaded> {
        let index = match device {
            Some(device) => self.variant_index(device),
            None => (self.variants.len() == 1).then_some(0),
        };
        Ok(&self.variants
            [index.ok_or_else(|| error!(CL_INVALID_DEVICE, "`device` must be one that the kernel is built for"))?])
    }

    /// With the `local` arguments as they are set now.
    pub fn local_bytes(&self, variant: &Loaded) -> u64 {
        self.arguments.lock().bindings.iter().fold(variant.local_bytes, |end, binding| match binding {
            Binding::Local(bytes) => place_local(end, *bytes).end,
            _ => end,
        })
    }

    fn variant_index(&self, device: &Device) -> Option<usize> {
        device.position_in(self.variants.iter().map(|variant| &variant.device))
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
