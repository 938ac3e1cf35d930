use amdocl_abi::check::Checks;
use amdocl_abi::target::{CpuTarget, GpuTarget, Isa};

use super::*;
use crate::llvm;

const SPIR: &str = r#"target triple = "spir64-unknown-unknown""#;

fn cpu(isa: Isa) -> Target {
    Target::Cpu(CpuTarget { isa, width: None, checks: Checks::None })
}

/// The text of `function` once the library is linked into `ir`.
fn linked(ir: &str, function: &str, isa: Isa) -> Result<String, String> {
    llvm::scope(|| {
        let module = Module::from_text(&format!("{SPIR}\n{ir}"))?;
        link(&module, &cpu(isa), 16)?;
        module.verify()?;
        Ok(format!("{:?}", module.function(function).expect("the function is there")))
    })
}

#[test]
fn a_straight_function_becomes_vector_code() {
    let name = "_Z6rotateDv8_jS_";
    let text = linked(&format!("declare spir_func <8 x i32> @{name}(<8 x i32>, <8 x i32>)"), name, Isa::Sse2).unwrap();
    assert!(text.contains("define internal") && text.contains("@llvm.fshl.v8i32"), "{text}");
}

#[test]
fn the_instruction_set_chooses_the_path_that_is_widened() {
    let name = "_Z14convert_float4Dv4_Dh";
    let ir = format!("declare spir_func <4 x float> @{name}(<4 x half>)");
    assert!(linked(&ir, name, Isa::Avx2).unwrap().contains("fpext <4 x half>"));
    let portable = linked(&ir, name, Isa::Sse2).unwrap();
    assert!(portable.contains("shl <4 x i32>") && !portable.contains("fpext"), "{portable}");
}

#[test]
fn the_library_does_not_call_a_programs_own_version() {
    let ir = "declare spir_func void @_Z7barrierj(i32)
              define spir_func void @_Z22atomic_work_item_fencej12memory_order12memory_scope(i32, i32, i32) {
                unreachable
              }";
    let fence = linked(ir, "_Z22atomic_work_item_fencej12memory_order12memory_scope", Isa::Sse2).unwrap();
    assert!(fence.contains("fence seq_cst"), "{fence}");
}

#[test]
fn only_approximate_calls_are_relaxed() {
    let ir = "declare spir_func <2 x float> @_Z3sinDv2_f(<2 x float>)
              define <2 x float> @f(<2 x float> %x) {
                %y = call afn spir_func <2 x float> @_Z3sinDv2_f(<2 x float> %x)
                %z = call nnan spir_func <2 x float> @_Z3sinDv2_f(<2 x float> %y)
                ret <2 x float> %z
              }";
    let text = linked(ir, "f", Isa::Avx2).unwrap();
    assert!(
        text.contains("relaxed_sinDv2_f(<2 x float> %x)") && text.contains("@_Z3sinDv2_f(<2 x float> %y)"),
        "{text}"
    );
}

#[test]
fn a_declaration_with_the_wrong_result_is_refused() {
    let name = "_Z6lengthDv8_f";
    let error = linked(&format!("declare spir_func float @{name}(<8 x float>)"), name, Isa::Sse2).unwrap_err();
    assert!(error.contains("other types"), "{error}");
}

#[test]
fn no_name_is_defined_twice() {
    for pieces in [index::CPU, index::GPU] {
        let mut seen = HashSet::new();
        for name in pieces.iter().flat_map(|piece| piece.names.lines()) {
            assert!(seen.insert(name), "{name}");
        }
    }
}

/// The mangled names in clang's own header of the built-ins, with everything that the library offers turned on.
fn declared_by_clang(triple: &str, target: &Target) -> Vec<String> {
    let dialect = amdocl_abi::language::dialect_for(target);
    let enabled: String = dialect.features.iter().map(|feature| format!(",+{feature}")).collect();
    let tree = std::process::Command::new(concat!(env!("LLVM_PROGRAMS"), "/clang"))
        .args(["-cc1", "-triple", triple, "-cl-std=CL3.0", "-ast-dump=json", &format!("-cl-ext=-all{enabled}")])
        .args(dialect.features.iter().map(|feature| format!("-D{feature}=1")))
        .args(["-D__opencl_c_named_address_space_builtins=1", "-x", "cl"])
        .arg(concat!(env!("LLVM_CLANG_HEADERS"), "/opencl-c.h"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let name = |line: &str| Some(line.trim().strip_prefix(r#""mangledName": "_Z"#)?.split('"').next()?.to_owned());
    String::from_utf8(tree.stdout).unwrap().lines().filter_map(name).map(|name| format!("_Z{name}")).collect()
}

#[test]
fn every_declared_function_is_defined() {
    let gpu = Target::Gpu(GpuTarget { chip: "gfx1100".into(), wave_size: 32 });
    for (triple, target) in [("spir64-unknown-unknown", cpu(Isa::Sse2)), (crate::gpu::TRIPLE, gpu)] {
        let mut names = declared_by_clang(triple, &target);
        assert!(names.len() > 10_000);
        names.retain(|name| !defines(name, &target));
        assert!(names.is_empty(), "{triple} lacks {names:?}");
    }
}
