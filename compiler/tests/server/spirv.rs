use std::fs;
use std::process::Command;

use amdocl_abi::il::Il;
use amdocl_abi::language;
use amdocl_abi::options::Options;
use amdocl_abi::program::Linkage;
use amdocl_abi::protocol::{Job, Product};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::client::{CPU, Compiler, assert_has};

const BY_HAND: &str = include_str!("../../../tests/api/il/by_hand.spvasm");
const GROUPS: &str = include_str!("../../../tests/api/il/sycl_groups.spvasm");
const EXTRAS: &str = include_str!("../../../tests/api/il/sycl_extras.spvasm");
const RARITIES: &str = include_str!("../../../tests/api/il/sycl_rarities.spvasm");
const MIXED: &str = include_str!("../../../tests/api/il/mixed.spvasm");
const WORKOUT: &str = include_str!("../../../tests/api/il/workout.cl");

/// Runs commands that turn the file `in` into the file `out`.
fn make(input: &str, commands: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), input).unwrap();
    for command in commands {
        let mut words = command.split(' ');
        assert!(Command::new(words.next().unwrap()).args(words).current_dir(&folder).status().unwrap().success());
    }
    fs::read(folder.path().join("out")).unwrap()
}

fn assemble(text: &str) -> Vec<u8> {
    make(text, &["spirv-as --target-env spv1.6 in -o out"])
}

fn compile(source: &str) -> Vec<u8> {
    make(source, &["clang-15 -target spir64 -O2 -emit-llvm -c -x cl in -o bc", "llvm-spirv-15 bc -o out"])
}

fn translate(module: Vec<u8>, linkage: Linkage) -> Job {
    let il =
        Il { module: module.into(), constants: Vec::new(), options: Options::default(), dialect: language::dialect() };
    Job::Translate { il, linkage }
}

#[test]
fn a_refusal_names_the_instruction_and_the_fault() {
    let compiler = Compiler::start(CPU);
    for (right, wrong, instruction, fault) in [
        ("Capability Int64", "Capability Shader", "OpCapability at word 9", "lacks the capability Shader"),
        ("Capability Int64", "Capability !9999\n!0x00012710", "OpCapability at word 9", "capability 9999 is unknown"),
        ("Capability Int64", "Capability AsmINTEL", "error: ", "lacks the capability AsmINTEL"),
        ("Physical64", "Physical32", "OpMemoryModel", "Physical64"),
        ("OpSMod %int %a %c3", "OpSMod %int %a %f3", "OpSMod", "found float"),
        ("OpSMod %int %a %c3", "OpSMod %int %a %later", "OpSMod", "is not a value here"),
        ("OpSMod %int %a %c3", "OpDPdx %float %f3", "OpDPdx", "does not support"),
        ("OpTypeBool", "OpTypeNamedBarrier", "OpTypeNamedBarrier", "does not support"),
        ("%sum 1", "%sum 2", "OpCompositeExtract", "has no member 2"),
        ("OpFMod %float %real %f3", "OpFMod %float %real %out", "OpFMod", "no matching function"),
        ("OpFunctionEnd", "", "OpFunction", "does not end"),
    ] {
        let log = compiler.refusal(translate(assemble(&BY_HAND.replace(right, wrong)), Linkage::Executable));
        assert_has(&log, instruction);
        assert_has(&log, fault);
    }
}

#[test]
fn an_initial_value_that_doubles_at_every_step_is_refused_at_once() {
    let sums: String = (0..60).map(|n| format!("%s{} = OpSpecConstantOp %long IAdd %s{n} %s{n}\n", n + 1)).collect();
    let text = format!(
        r#"OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid
        %long = OpTypeInt 64 0
        %pointer = OpTypePointer CrossWorkgroup %long
        %type = OpTypeFunction %void
        %first = OpVariable %pointer CrossWorkgroup
        %s0 = OpSpecConstantOp %long ConvertPtrToU %first
        {sums}
        %second = OpVariable %pointer CrossWorkgroup %s60
        %k = OpFunction %void None %type
        %entry = OpLabel
        %value = OpLoad %long %second
        OpStore %first %value
        OpReturn
        OpFunctionEnd"#
    );
    assert_has(&Compiler::start(CPU).refusal(translate(assemble(&text), Linkage::Executable)), "cannot be stored");
}

#[test]
fn either_byte_order_is_read() {
    let (compiler, module) = (Compiler::start(CPU), assemble(BY_HAND));
    let swapped = module.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let [swapped, plain] = [swapped, module].map(|module| compiler.program(translate(module, Linkage::Executable)));
    assert_eq!(swapped, plain);
}

#[test]
fn kernels_are_described_as_from_source() {
    for compiler in Compiler::both() {
        let translated = compiler.program(translate(compile(WORKOUT), Linkage::Executable)).kernels.remove(0);
        let built = compiler.build(WORKOUT, "").kernels.remove(0);
        assert_eq!(translated.attributes, built.attributes);
        let places = |arguments: Vec<amdocl_abi::kernel::Argument>| {
            arguments.into_iter().map(|argument| (argument.kind, argument.offset, argument.size)).collect::<Vec<_>>()
        };
        assert_eq!(places(translated.arguments), places(built.arguments));
    }
}

#[test]
fn a_module_may_call_the_kernel_of_another() {
    let sources = [
        "kernel void inner(global int *a) { *a = 1; }",
        "kernel void inner(global int *); kernel void outer(global int *a) { inner(a); }",
    ];
    for compiler in Compiler::both() {
        let inputs = sources.map(|source| compiler.program(translate(compile(source), Linkage::Object)).ir).into();
        let program = compiler.program(Job::Link { inputs, options: Options::default() });
        assert_eq!(compiler.generate(&program, "outer").name, "outer");
    }
}

#[test]
fn a_bound_on_the_error_is_kept_or_refused() {
    // The numbers are those of FPMaxErrorINTEL, of its decoration, and of the float 0.5.
    let bounded = BY_HAND
        .replace("OpCapability Int64", "OpCapability !6169\n%std = OpExtInstImport \"OpenCL.std\"")
        .replace("OpDecorate %a SpecId 1", "OpDecorate %real_mod !6170 !0x3f000000");
    let with =
        |operation| translate(assemble(&bounded.replace("OpFMod %float %real %f3", operation)), Linkage::Executable);
    let compiler = Compiler::start(CPU);
    compiler.program(with("OpExtInst %float %std sqrt %real"));
    assert_has(&compiler.refusal(with("OpExtInst %float %std tan %real")), "only OpenCL's accuracy for tan");
}

/// `PROPTEST_CASES` makes the run longer.
#[test]
fn damaged_modules_are_translated_or_explained() {
    let compilers = Compiler::both();
    let by_hand = [BY_HAND, GROUPS, EXTRAS, RARITIES, MIXED].map(assemble);
    let modules = [&by_hand[..], &[compile(WORKOUT)]].concat();
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, ..ProptestConfig::default() };
    // Ids and enumerants are small, so small changes get furthest.
    let change = (any::<Index>(), prop_oneof![3 => -20..20, 1 => -300..300, 1 => any::<i32>()]);
    let cases = (0..2usize, 0..modules.len(), prop::collection::vec(change, 1..3));
    let outcome = TestRunner::new(config).run(&cases, |(compiler, module, changes)| {
        let mut module = modules[module].clone();
        for (at, step) in changes {
            let word = at.get_mut(module.as_chunks_mut::<4>().0);
            *word = i32::from_le_bytes(*word).wrapping_add(step).to_le_bytes();
        }
        let reply = compilers[compiler].run(translate(module, Linkage::Executable));
        let is_explained = reply.log.starts_with("error: ") && !reply.log.contains("on this program");
        prop_assert!(matches!(reply.product, Some(Product::Program(_))) || is_explained, "{}", reply.log);
        Ok(())
    });
    outcome.unwrap();
}
