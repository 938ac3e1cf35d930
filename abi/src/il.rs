//! Intermediate languages: what the driver must know of SPIR-V and SPIR before the compiler sees them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use spirv::{Capability, Decoration, Op};

use crate::language::Dialect;
use crate::options::Options;

/// SPIR-V is read from version 1.0 up to 1 and this.
pub const LAST_MINOR_VERSION: u32 = 6;

pub const INSTRUCTION_SETS: &[&str] = &["OpenCL.std", "OpenCL.DebugInfo.100"];

const HEADER_WORDS: usize = 5;

/// A SPIR-V or SPIR module, with all that its translation depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Il {
    pub module: ByteBuf,
    /// Values of specialization constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub options: Options,
    pub dialect: Dialect,
}

/// Whether `binary` is LLVM bitcode, bare or wrapped, which is how SPIR comes.
pub fn is_spir(binary: &[u8]) -> bool {
    binary.starts_with(b"BC\xc0\xde") || binary.starts_with(b"\xde\xc0\x17\x0b")
}

pub fn is_spir_v(binary: &[u8]) -> bool {
    [u32::to_le_bytes, u32::to_be_bytes].iter().any(|encode| binary.starts_with(&encode(spirv::MAGIC_NUMBER)))
}

/// A SPIR-V module whose header is sound and whose instructions fill it exactly.
pub struct SpirV(Vec<u32>);

impl SpirV {
    /// Takes either byte order. The error is a sentence.
    pub fn parse(bytes: &[u8]) -> Result<SpirV, String> {
        let (words, rest) = bytes.as_chunks();
        let decode = match words.first() {
            Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
            Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
            _ => return Err("the module does not start with SPIR-V's magic number".into()),
        };
        if !rest.is_empty() || words.len() <= HEADER_WORDS {
            return Err("the SPIR-V module is cut short".into());
        }
        let words: Vec<_> = words.iter().copied().map(decode).collect();
        let (major, minor) = (words[1] >> 16, words[1] >> 8 & 0xff);
        if major != 1 || minor > LAST_MINOR_VERSION {
            return Err(format!(
                "the module is SPIR-V {major}.{minor}; the device reads 1.0 to 1.{LAST_MINOR_VERSION}"
            ));
        }
        let mut at = HEADER_WORDS;
        while let Some(&first) = words.get(at) {
            let length = (first >> 16) as usize;
            if length == 0 || at + length > words.len() {
                return Err(format!("SPIR-V instruction {} at word {at} is cut short", opcode_name(first & 0xffff)));
            }
            at += length;
        }
        Ok(SpirV(words))
    }

    /// The position, opcode and operands of each instruction.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, u32, &[u32])> {
        let mut next = HEADER_WORDS;
        std::iter::from_fn(move || {
            let (at, &first) = (next, self.0.get(next)?);
            next += (first >> 16) as usize;
            Some((at, first & 0xffff, &self.0[at + 1..next]))
        })
    }

    /// The size that `clSetProgramSpecializationConstant` expects, for each id.
    pub fn constant_sizes(&self) -> HashMap<u32, usize> {
        let (mut ids, mut type_sizes, mut sizes) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (_, opcode, operands) in self.instructions() {
            match (Op::from_u32(opcode), operands) {
                (Some(Op::Decorate), &[target, kind, id]) if kind == Decoration::SpecId as u32 => {
                    ids.insert(target, id);
                }
                (Some(Op::TypeBool), &[ty]) => _ = type_sizes.insert(ty, 1),
                (Some(Op::TypeInt | Op::TypeFloat), &[ty, bits, ..]) => _ = type_sizes.insert(ty, bits as usize / 8),
                (Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse), [ty, constant, ..]) => {
                    sizes.extend(ids.get(constant).copied().zip(type_sizes.get(ty).copied()));
                }
                _ => {}
            }
        }
        sizes
    }
}

pub fn opcode_name(opcode: u32) -> String {
    Op::from_u32(opcode).map_or_else(|| format!("number {opcode}"), |op| format!("Op{op:?}"))
}

/// The SPIR-V capabilities that a device of this dialect lists. The reader also takes some that it does not list.
pub fn capabilities(dialect: &Dialect) -> Vec<Capability> {
    use Capability::*;
    let optional = [
        (GenericPointer, "__opencl_c_generic_address_space"),
        (Groups, "__opencl_c_subgroups"),
        (Groups, "__opencl_c_work_group_collective_functions"),
        (SubgroupDispatch, "__opencl_c_subgroups"),
        (ImageBasic, "__opencl_c_images"),
        (LiteralSampler, "__opencl_c_images"),
        (Sampled1D, "__opencl_c_images"),
        (Image1D, "__opencl_c_images"),
        (SampledBuffer, "__opencl_c_images"),
        (ImageBuffer, "__opencl_c_images"),
        (ImageReadWrite, "__opencl_c_read_write_images"),
        (ImageMipmap, "cl_khr_mipmap_image_writes"),
        (Pipes, "__opencl_c_pipes"),
        (DeviceEnqueue, "__opencl_c_device_enqueue"),
        (Float16, "cl_khr_fp16"),
        (Float64, "cl_khr_fp64"),
        (Int64Atomics, "cl_khr_int64_base_atomics"),
        (ExpectAssumeKHR, "cl_khr_expect_assume"),
        (BitInstructions, "cl_khr_extended_bit_ops"),
        (DotProduct, "cl_khr_integer_dot_product"),
        (DotProductInput4x8BitPacked, "cl_khr_integer_dot_product"),
        (DotProductInput4x8Bit, "__opencl_c_integer_dot_product_input_4x8bit"),
        (ShaderClockKHR, "cl_khr_kernel_clock"),
        (GroupNonUniform, "cl_khr_subgroup_non_uniform_vote"),
        (GroupNonUniformVote, "cl_khr_subgroup_non_uniform_vote"),
        (GroupNonUniformBallot, "cl_khr_subgroup_ballot"),
        (GroupNonUniformArithmetic, "cl_khr_subgroup_non_uniform_arithmetic"),
        (GroupNonUniformClustered, "cl_khr_subgroup_clustered_reduce"),
        (GroupNonUniformShuffle, "cl_khr_subgroup_shuffle"),
        (GroupNonUniformShuffleRelative, "cl_khr_subgroup_shuffle_relative"),
        (GroupNonUniformRotateKHR, "cl_khr_subgroup_rotate"),
        (GroupUniformArithmeticKHR, "cl_khr_work_group_uniform_arithmetic"),
        // SYCL's sub-groups need these on any device, whether or not source has `cl_intel_subgroups` there.
        (SubgroupShuffleINTEL, "cl_khr_subgroup_shuffle"),
        (SubgroupBufferBlockIOINTEL, "cl_khr_subgroup_shuffle"),
        (SubgroupImageBlockIOINTEL, "cl_khr_subgroup_shuffle"),
        (AtomicFloat16AddEXT, "__opencl_c_ext_fp16_global_atomic_add"),
        (AtomicFloat16MinMaxEXT, "__opencl_c_ext_fp16_global_atomic_min_max"),
        (AtomicFloat32AddEXT, "__opencl_c_ext_fp32_global_atomic_add"),
        (AtomicFloat32MinMaxEXT, "__opencl_c_ext_fp32_global_atomic_min_max"),
        (AtomicFloat64AddEXT, "__opencl_c_ext_fp64_global_atomic_add"),
        (AtomicFloat64MinMaxEXT, "__opencl_c_ext_fp64_global_atomic_min_max"),
    ];
    let mut all = vec![Addresses, Float16Buffer, Int8, Int16, Int64, Kernel, Linkage, UniformDecoration, Vector16];
    all.extend(offered(optional, dialect));
    all.dedup();
    all
}

/// The SPIR-V extensions of a device that has this dialect.
pub fn extensions(dialect: &Dialect) -> Vec<&'static str> {
    let optional = [
        ("SPV_KHR_expect_assume", "cl_khr_expect_assume"),
        ("SPV_KHR_bit_instructions", "cl_khr_extended_bit_ops"),
        ("SPV_KHR_integer_dot_product", "cl_khr_integer_dot_product"),
        ("SPV_KHR_shader_clock", "cl_khr_kernel_clock"),
        ("SPV_KHR_subgroup_rotate", "cl_khr_subgroup_rotate"),
        ("SPV_KHR_uniform_group_instructions", "cl_khr_work_group_uniform_arithmetic"),
        ("SPV_INTEL_subgroups", "cl_khr_subgroup_shuffle"),
        ("SPV_EXT_shader_atomic_float_add", "__opencl_c_ext_fp32_global_atomic_add"),
        ("SPV_EXT_shader_atomic_float_min_max", "__opencl_c_ext_fp32_global_atomic_min_max"),
        ("SPV_EXT_shader_atomic_float16_add", "__opencl_c_ext_fp16_global_atomic_add"),
    ];
    [
        "SPV_EXT_relaxed_printf_string_address_space",
        "SPV_KHR_linkonce_odr",
        "SPV_KHR_no_integer_wrap_decoration",
        "SPV_KHR_non_semantic_info",
    ]
    .into_iter()
    .chain(offered(optional, dialect))
    .collect()
}

fn offered<T, const N: usize>(table: [(T, &'static str); N], dialect: &Dialect) -> impl Iterator<Item = T> {
    table.into_iter().filter(|(_, needed)| dialect.features.iter().any(|has| has == needed)).map(|(item, _)| item)
}
