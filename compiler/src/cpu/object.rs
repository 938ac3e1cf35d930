//! Turns the entry function into a shared object.

use std::path::PathBuf;

use amdocl_abi::target::{Architecture, Isa};
use object::{Object, ObjectSymbol};

use crate::linker;
use crate::llvm::{self, Builder, Machine, Module, Opcode, Output, Place, Type, Value};

pub fn machine(isa: Isa) -> Result<Machine, String> {
    let (processor, features) = match isa {
        Isa::Sse2 => ("x86-64", ""),
        Isa::Sse4 => ("x86-64-v2", ""),
        Isa::Avx2 => ("x86-64-v3", ""),
        Isa::Avx512 => ("x86-64-v4", ""),
        Isa::Neon => ("generic", "+neon"),
        Isa::NeonLse => ("generic", "+neon,+lse"),
    };
    let triple = match isa.architecture() {
        Architecture::X86_64 => "x86_64-unknown-linux-gnu",
        Architecture::AArch64 => "aarch64-unknown-linux-gnu",
    };
    Machine::get(triple, processor, features)
}

pub fn describe(function: Value, machine: &Machine) {
    function.add_attribute(Place::Function, "nounwind", 0);
    // Debuggers and profilers need these tables to find the frames below a kernel's.
    function.add_attribute(Place::Function, "uwtable", 2);
    function.set_text_attribute("prefer-vector-width", "512");
    if machine.is_native {
        // Tuning changes the order and choice of instructions but no result, so the code still serves other processors.
        function.set_text_attribute("tune-cpu", &Machine::host_processor());
    }
    function.set_text_attribute("probe-stack", "inline-asm");
    // The code generator tells the size of a frame by this warning.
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
    llvm::take_frame_bytes();
    let object = machine.emit(module, Output::Object)?;
    let stack_bytes = llvm::take_frame_bytes();
    if !machine.is_native {
        // Code for another architecture is only looked at, and this machine has no libraries to link it with.
        return Ok((object, stack_bytes));
    }
    let file = object::File::parse(&*object).map_err(|error| error.to_string())?;
    let needed: Vec<_> = file.symbols().filter(|symbol| symbol.is_undefined()).flat_map(|it| it.name()).collect();
    let mut objects = vec![&*object];
    if needed.iter().any(|name| HALF_CONVERSIONS.contains(name)) {
        objects.push(include_bytes!(concat!(env!("OUT_DIR"), "/half_conversions.o")));
    }
    let libraries = if needed.is_empty() { Vec::new() } else { runtime_libraries()? };
    Ok((linker::shared_object(&objects, &libraries)?, stack_bytes))
}

/// What `library/cpu/half_conversions.c` defines.
const HALF_CONVERSIONS: [&str; 3] = ["__extendhfsf2", "__truncsfhf2", "__truncdfhf2"];

/// The code generator calls `memcpy`, `__divti3`, and on older instruction sets `fmaf` or `floorf`. The libraries that
/// define them are loaded in this process as they are in the host.
fn runtime_libraries() -> Result<Vec<PathBuf>, String> {
    let maps =
        std::fs::read_to_string("/proc/self/maps").map_err(|error| format!("cannot find the C library: {error}"))?;
    let path_of = |library: &str| {
        let mut paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        // The map shows where links lead, which for `libc.so.6` may be `libc-2.28.so`.
        paths.find(|path| path.rsplit('/').next().and_then(|name| name.split(['.', '-']).next()) == Some(library))
    };
    Ok(["libc", "libm", "libgcc_s"].into_iter().filter_map(path_of).map(PathBuf::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn linked(text: &'static str) -> (Vec<u8>, u64) {
        // Both tests get the same machine, which serves one job at a time.
        static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = TURN.lock();
        llvm::scope(|| {
            let isa = Isa::host().included().next().unwrap();
            let (module, machine) = (Module::from_text(text).unwrap(), machine(isa).unwrap());
            machine.adopt(&module);
            module.functions().for_each(|function| describe(function, &machine));
            link(module, &machine).unwrap()
        })
    }

    #[test]
    fn the_bound_on_the_stack_covers_the_frame() {
        let (_, bytes) = linked("define void @f() { %a = alloca [9000 x i8] store volatile i8 0, ptr %a ret void }");
        assert!((8800..9200).contains(&bytes), "{bytes}");
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn halves_need_no_library() {
        let (image, _) = linked(
            "define half @f(double %x, half %y) { %h = fptrunc double %x to half %s = fadd half %h, %y ret half %s }",
        );
        let file = object::File::parse(&*image).unwrap();
        assert!(file.dynamic_symbols().all(|symbol| !symbol.is_undefined()));
        assert!(HALF_CONVERSIONS.iter().all(|name| file.symbol_by_name(name).is_some()));
    }
}
