//! Turns the entry function into a shared object.

use std::path::PathBuf;

use amdocl_abi::target::Isa;
use object::{Object, ObjectSymbol};

use crate::linker;
use crate::llvm::{self, Builder, Machine, Module, Opcode, Output, Place, Type, Value};

pub fn machine(isa: Isa) -> Result<Machine, String> {
    let level = match isa {
        Isa::Sse2 => "x86-64",
        Isa::Sse4 => "x86-64-v2",
        Isa::Avx2 => "x86-64-v3",
        Isa::Avx512 => "x86-64-v4",
    };
    Machine::get("x86_64-unknown-linux-gnu", level, "")
}

pub fn describe(function: Value) {
    function.add_attribute(Place::Function, "nounwind", 0);
    // Debuggers and profilers need these tables to find the frames below a kernel's.
    function.add_attribute(Place::Function, "uwtable", 2);
    function.set_text_attribute("prefer-vector-width", "512");
    // Tuning changes the order and choice of instructions but no result, so the code still serves other processors.
    function.set_text_attribute("tune-cpu", &Machine::host_processor());
    function.set_text_attribute("probe-stack", "inline-asm");
    // This warning is the only way in which the C API tells the size of a frame.
    function.set_text_attribute("warn-stack-size", "0");
}

/// A rotation by whole bytes becomes a shuffle. The code generator would move that onto both operands of an `xor` before
/// it, to merge it with an earlier rotation that is needed anyway, and so do twice the work. A fence hides the `xor`.
pub fn keep_rotations_whole(function: Value) {
    for rotation in function.instructions().filter(|call| matches!(call.intrinsic().as_deref(), Some("fshl" | "fshr")))
    {
        let (word, ty) = (rotation.operand(0), rotation.ty());
        let amount = ty
            .lanes()
            .filter(|_| rotation.operand(2).is_constant())
            .and_then(|_| rotation.operand(2).member(0)?.as_int());
        let is_by_bytes = word == rotation.operand(1) && amount.is_some_and(|bits| bits % 8 == 0);
        if let Some(bits @ (32 | 64)) =
            ty.scalar().int_bits().filter(|_| is_by_bytes && word.opcode() == Some(Opcode::Xor))
        {
            let (builder, real) = (Builder::before(rotation), ty.with_scalar(Type::float(bits)));
            let fenced = builder.intrinsic("arithmetic.fence", &[real], &[builder.cast(Opcode::BitCast, word, real)]);
            let word = builder.cast(Opcode::BitCast, fenced, ty);
            (0..2).for_each(|side| rotation.set_operand(side, word));
        }
    }
}

/// The shared object, and a bound on the stack that it uses.
pub fn link(module: Module, machine: &Machine) -> Result<(Vec<u8>, u64), String> {
    llvm::take_warnings();
    let object = machine.emit(module, Output::Object)?;
    let frame_size =
        |warning: &String| warning.split_once("stack frame size (")?.1.split_once(')')?.0.parse::<u64>().ok();
    let stack_bytes = llvm::take_warnings().iter().filter_map(frame_size).sum();
    let file = object::File::parse(&*object).map_err(|error| error.to_string())?;
    let libraries = if file.symbols().any(|symbol| symbol.is_undefined()) { runtime_libraries()? } else { Vec::new() };
    Ok((linker::shared_object(&object, &libraries)?, stack_bytes))
}

/// The code generator calls `memcpy`, and on older instruction sets `fmaf`, `floorf` or `__truncsfhf2`. The libraries
/// that define them are loaded in this process as they are in the host.
fn runtime_libraries() -> Result<Vec<PathBuf>, String> {
    let maps =
        std::fs::read_to_string("/proc/self/maps").map_err(|error| format!("cannot find the C library: {error}"))?;
    let path_of = |name: &str| {
        let paths = maps.lines().filter_map(|line| line.find('/').map(|start| PathBuf::from(&line[start..])));
        paths.into_iter().find(|path| path.ends_with(name))
    };
    Ok(["libc.so.6", "libm.so.6", "libgcc_s.so.1"].into_iter().filter_map(path_of).collect())
}
