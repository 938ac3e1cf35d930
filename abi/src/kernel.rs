//! What the compiler tells the driver about one kernel.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::check::{Catalog, Reach};
use crate::target::Target;

/// Every `local` pointer argument starts at a multiple of this: the size of `long16`.
pub const LOCAL_ALIGNMENT: u64 = 128;

/// The kernels that construct and destroy a program's variables, if it needs them. One work-item runs each, once.
pub const CONSTRUCTORS: &str = "amdocl.constructors";
pub const DESTRUCTORS: &str = "amdocl.destructors";

/// What is known about a kernel once its program is built, before it has native code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub arguments: Vec<Argument>,
    /// The size of the flat block that holds all the arguments.
    pub block_bytes: u32,
    pub required_group_size: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    /// The number of sub-groups that a work-group must have. Only SPIR-V can ask for it.
    pub required_sub_groups: Option<u32>,
    /// The answer to `CL_KERNEL_ATTRIBUTES`.
    pub attributes: String,
    /// Whether the group size has to divide the global size.
    pub uniform_groups: bool,
    /// Whether the kernel can reach `printf`.
    pub prints: bool,
    /// Whether the kernel can reach a function of `cl_intel_subgroups`.
    pub uses_intel_sub_groups: bool,
    /// Whether the kernel can reach a function of device-side enqueue, and so needs a nursery.
    pub enqueues: bool,
    /// The blocks that it or its descendants may enqueue or ask about, by their places among the program's kernels.
    pub blocks: Vec<u32>,
    /// Whether it is such a block, which the application does not see.
    pub is_block: bool,
    /// What the kernel's code needs and no device has. Only SPIR-V can hold such code.
    pub missing_feature: Option<String>,
}

impl Signature {
    /// Whether the application can name the kernel.
    pub fn is_visible(&self) -> bool {
        !self.is_block && ![CONSTRUCTORS, DESTRUCTORS].contains(&&*self.name)
    }

    /// Where a checked kernel finds the [`Reach`] of an argument, counted from the start of the argument block.
    pub fn reach_offset(&self, argument: usize) -> usize {
        self.block_bytes as usize + argument * size_of::<Reach>()
    }

    /// Why `target` cannot run the kernel, which then never gets native code. The rest of its program may.
    pub fn obstacle(&self, target: &Target) -> Option<String> {
        let offered = target.sub_group_sizes();
        let size = self.required_sub_group_size.filter(|size| !offered.contains(size));
        let size = size.map(|size| format!("it requires sub-groups of {size}, and the device has {offered:?}"));
        self.missing_feature.clone().or(size)
    }

    /// Kernels for Intel's extension often require short rows and take each for a sub-group, without asking for that.
    pub fn sub_group_size(&self, target: &Target) -> u32 {
        let usual = target.sub_group_size();
        let row = self.required_group_size.filter(|_| self.uses_intel_sub_groups).map(|[x, ..]| x);
        let short_row = row.filter(|row| *row < usual && target.sub_group_sizes().contains(row));
        self.required_sub_group_size.or(short_row).unwrap_or(usual)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub kind: ArgumentKind,
    /// The argument's place in the block. Kernels assume no alignment of the block beyond 16 bytes.
    pub offset: u32,
    pub size: u32,
    pub name: String,
    pub type_name: String,
    pub qualifiers: Qualifiers,
    /// Whether the kernel's code writes through this pointer. Where the compiler loses track of it, `const` decides.
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// The caller's bytes.
    Value,
    /// A device address.
    Global,
    /// A device address.
    Constant,
    /// An offset into the group's local memory, at or after [`KernelCode::local_bytes`].
    Local,
    /// The device address of an [`image::Descriptor`](crate::image::Descriptor).
    Image(ImageAccess),
    /// The bits of an [`image::sampler`](crate::image::sampler).
    Sampler,
    /// The device address of a [`pipe`](crate::pipe).
    Pipe { writes: bool },
    /// An [`enqueue::Queue`](crate::enqueue::Queue).
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

/// One kernel's native code, and what it needs to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelCode {
    pub name: String,
    /// An ELF shared object.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Local memory taken by the kernel's own variables, from offset 0.
    pub local_bytes: u64,
    /// Private memory for each work-item.
    pub private_bytes: u64,
    /// The largest group that this code can run. The device may allow less.
    pub max_group_size: u32,
    /// Work-items that run in lock step: SIMD lanes, or a wavefront.
    pub width: u32,
    /// Present in code for the CPU. A GPU code object describes itself.
    pub cpu: Option<crate::cpu::Needs>,
    /// Present in code for the CPU that may have variants.
    pub choices: Option<crate::variant::Choices>,
    /// Present in code for the CPU that has checks.
    pub catalog: Option<Catalog>,
    /// Where the driver has put the source of code with line tables. Debuggers need the object as a file too.
    #[serde(skip)]
    pub source_folder: Option<PathBuf>,
}
