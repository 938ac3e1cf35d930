//! What becomes of a module that declares a capability.
//!
//! SYCL's compilers do not ask what a device lists. They emit whatever Intel's drivers take, and put kernels for all
//! kinds of device into one module.

use amdocl_abi::il;
use amdocl_abi::language::Dialect;
use spirv::Capability::{self, *};

use super::Result;

/// The module means the same without the decorations, modes and instructions of these.
const HINTS: &[Capability] = &[
    ArithmeticFenceEXT,
    CacheControlsINTEL,
    DebugInfoModuleINTEL,
    FPFastMathModeINTEL,
    FloatControls2,
    GlobalVariableHostAccessINTEL,
    KernelAttributesINTEL,
    MemoryAccessAliasingINTEL,
    OptNoneEXT,
    RegisterLimitsINTEL,
    RuntimeAlignedAttributeALTERA,
    SubgroupBufferPrefetchINTEL,
    UnstructuredLoopControlsINTEL,
    USMStorageClassesALTERA,
    // How to lay a kernel out on an FPGA.
    FPGAArgumentInterfacesALTERA,
    FPGABufferLocationALTERA,
    FPGAClusterAttributesALTERA,
    FPGAClusterAttributesV2ALTERA,
    FPGADSPControlALTERA,
    FPGAInvocationPipeliningAttributesALTERA,
    FPGAKernelAttributesINTEL,
    FPGAKernelAttributesv2INTEL,
    FPGALatencyControlALTERA,
    FPGALoopControlsALTERA,
    FPGAMemoryAccessesALTERA,
    FPGAMemoryAttributesALTERA,
    FPGARegALTERA,
    GlobalVariableFPGADecorationsALTERA,
    LoopFuseALTERA,
];

/// The reader takes these as far as producers use them by default, which is too little for a device to list some.
const UNLISTED: &[Capability] = &[
    ArbitraryPrecisionIntegersALTERA,
    BFloat16ConversionINTEL,
    DenormPreserve,
    FPMaxErrorINTEL,
    FunctionPointersINTEL,
    IndirectReferencesINTEL,
    LongCompositesINTEL,
    RoundingModeRTE,
    SignedZeroInfNanPreserve,
];

/// Devices lack these, but each acts only through instructions, types or execution modes that the reader refuses. So a
/// kernel that is read without a fault does not need them.
const CONFINED: &[Capability] = &[
    ArbitraryPrecisionFixedPointALTERA,
    ArbitraryPrecisionFloatingPointALTERA,
    AsmINTEL,
    BFloat16CooperativeMatrixKHR,
    BFloat16DotProductKHR,
    BFloat16TypeKHR,
    BindlessImagesINTEL,
    BlockingPipesALTERA,
    CooperativeMatrixKHR,
    DenormFlushToZero,
    Float8CooperativeMatrixEXT,
    Float8EXT,
    GroupNonUniformQuad,
    IntegerFunctions2INTEL,
    MaskedGatherScatterINTEL,
    NamedBarrier,
    RoundingModeRTZ,
    SplitBarrierINTEL,
    Subgroup2DBlockIOINTEL,
    Subgroup2DBlockTransformINTEL,
    Subgroup2DBlockTransposeINTEL,
    SubgroupAvcMotionEstimationChromaINTEL,
    SubgroupAvcMotionEstimationINTEL,
    SubgroupAvcMotionEstimationIntraINTEL,
    SubgroupImageMediaBlockIOINTEL,
    SubgroupMatrixMultiplyAccumulateINTEL,
    TaskSequenceALTERA,
    TensorFloat32RoundingINTEL,
    TernaryBitwiseFunctionINTEL,
    VariableLengthArrayINTEL,
    VectorAnyINTEL,
];

/// The capabilities that a module declares and the device lacks, though some of its kernels may do without them.
#[derive(Default)]
pub struct Lacking {
    capabilities: Vec<Capability>,
    /// Whether a fault has been put down to them.
    is_located: bool,
}

impl Lacking {
    /// Fails if the module cannot be read at all.
    pub fn declare(&mut self, number: u32, dialect: &Dialect) -> Result<()> {
        let capability = Capability::from_u32(number).ok_or_else(|| format!("capability {number} is unknown"))?;
        if !CONFINED.contains(&capability) {
            let is_taken = [HINTS, UNLISTED, &il::capabilities(dialect)].iter().any(|list| list.contains(&capability));
            return if is_taken { Ok(()) } else { Err(format!("the device lacks the capability {capability:?}")) };
        }
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
        Ok(())
    }

    /// Turns a fault into the reason why the kernels that reach it cannot run. If nothing is lacking, it stays an error.
    pub fn excuse(&mut self, fault: String) -> Result<String> {
        if self.capabilities.is_empty() {
            return Err(fault);
        }
        self.is_located = true;
        Ok(format!("{} ({fault})", self.sentence()))
    }

    /// A module that shows no use of what it declares may use it in a way that the reader does not see.
    pub fn check_located(&self) -> Result<()> {
        if self.capabilities.is_empty() || self.is_located { Ok(()) } else { Err(self.sentence()) }
    }

    fn sentence(&self) -> String {
        let names: Vec<_> = self.capabilities.iter().map(|capability| format!("{capability:?}")).collect();
        format!(
            "the device lacks the {} {}",
            if names.len() > 1 { "capabilities" } else { "capability" },
            names.join(", ")
        )
    }
}
