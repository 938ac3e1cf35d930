use amdocl_abi::target::{CpuTarget, Isa};

use super::*;
use crate::llvm;

const SPIR: &str = r#"target triple = "spir64-unknown-unknown""#;

fn cpu(isa: Isa) -> Target {
    Target::Cpu(CpuTarget { isa, width: None })
}

/// The text of `function` once the library is linked into `ir`.
fn linked(ir: &str, function: &str, isa: Isa) -> Result<String, String> {
    llvm::scope(|| {
        let module = Module::from_text(&format!("{SPIR}\n{ir}"))?;
        link(&module, &cpu(isa))?;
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
