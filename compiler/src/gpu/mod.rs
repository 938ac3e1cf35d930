//! The back end for AMD GPUs: one kernel to one code object.
//!
//! Needs: an amdgcn module with one kernel and the built-ins that it calls.
//! Gives: a code object whose calls, if any, are direct, so that the descriptor's scratch size is exact.

pub mod assembly;

use amdocl_abi::gpu::MAX_GROUP_SIZE;
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::target::GpuTarget;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::llvm::{Block, Builder, LOCAL_SPACE, Machine, Module, Output, Place, Value};
use crate::subroutines::Budget;
use crate::trace::{Trace, show_module};
use crate::{conventions, leniency, linker, subroutines};

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

pub const STAGES: &[&str] = &["optimized", "width", "asm"];

const GROUP_SIZES: &str = "amdgpu-flat-work-group-size";

/// The largest group that leaves every work-item all the registers that it can name, and clang's default.
const ROOMY_GROUP_SIZE: u32 = 256;

/// A call takes its arrays through scratch, so the limit on a kernel leaves room for the unrolled loops of hash functions.
const INLINING: Budget = Budget { built_in_copies: 3_000, kernel: 100_000 };

const LONGEST_SCHEDULE: usize = 400;

/// A chain of arithmetic sinks past every cut and mark, and pairing its instructions takes quadratic time.
const LONGEST_BLOCK_TO_RESCHEDULE: usize = 2000;

/// LLVM's search for addresses that differ by a multiple of one stride takes quadratic time.
const MOST_INSTRUCTIONS_TO_SHARE_ADDRESSES: usize = 2000;

pub fn wave_feature(target: &GpuTarget) -> String {
    format!("+wavefrontsize{}", target.wave_size)
}

pub fn machine(target: &GpuTarget) -> Result<Machine, String> {
    Machine::get(TRIPLE, &target.chip, &wave_feature(target))
}

pub fn generate(
    module: Module,
    signature: &Signature,
    target: &GpuTarget,
    trace: &mut dyn Trace,
) -> Result<KernelCode, String> {
    let machine = machine(target)?;
    machine.adopt(&module);
    prepare(&module, target);
    // SPIR writes zeros for local variables, which start undefined, and the hardware has no way to set them.
    local_variables(&module).for_each(Value::forget_initializer);
    let has_calls = inline(&module, &signature.name, &machine)?;
    let keep_ir = trace.wants("optimized") || trace.wants("asm");
    let compile = |module, limit| Variant::compile(module, &machine, &signature.name, limit, keep_ir);

    let kernel = module.function(&signature.name).expect("the kernel is external");
    let stated = kernel.text_attribute(GROUP_SIZES).and_then(|sizes| sizes.split_once(',')?.1.parse().ok());
    let required = signature.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    let (variant, reason) = match required.or(stated.filter(|&limit| limit != ROOMY_GROUP_SIZE)) {
        Some(limit) => (compile(module, limit.min(MAX_GROUP_SIZE))?, "as its attributes say"),
        // A second try would double a long build, and calls need scratch at any limit.
        None if has_calls => (compile(module, MAX_GROUP_SIZE)?, "with calls, since it is too large to inline whole"),
        None => {
            let largest = compile(module.clone(), MAX_GROUP_SIZE)?;
            let roomy = (largest.private_bytes > 0).then(|| compile(module, ROOMY_GROUP_SIZE)).transpose()?;
            match roomy.filter(|roomy| roomy.private_bytes < largest.private_bytes) {
                Some(roomy) => (roomy, "because larger ones leave too few registers"),
                None => (largest, "the most that the device runs"),
            }
        }
    };

    if let Some(optimized) = variant.optimized {
        show_module(trace, "optimized", &optimized);
        if trace.wants("asm") {
            trace.show("asm", &String::from_utf8_lossy(&machine.emit(optimized, Output::Assembly)?));
        }
    }
    if trace.wants("width") {
        let (width, limit) = (target.wave_size, variant.group_limit);
        trace.show("width", &format!("{width}: one wavefront, in groups of up to {limit}, {reason}"));
    }
    Ok(KernelCode {
        name: signature.name.clone(),
        image: variant.image,
        local_bytes: variant.local_bytes.into(),
        private_bytes: variant.private_bytes.into(),
        max_group_size: variant.group_limit,
        width: target.wave_size,
        cpu: None,
        choices: None,
        catalog: None,
        source_folder: None,
    })
}

/// Aims every function at the chip, which need not be the one that the IR was made for, and lets it be inlined.
fn prepare(module: &Module, target: &GpuTarget) {
    for function in module.functions().filter(|function| !function.is_declaration()) {
        function.set_text_attribute("target-cpu", &target.chip);
        function.set_text_attribute("target-features", &wave_feature(target));
        for attribute in ["optnone", "noinline", "alwaysinline"] {
            function.remove_attribute(Place::Function, attribute);
        }
        for call in function.instructions().filter(|instruction| instruction.callee().is_some()) {
            call.remove_attribute(Place::Function, "noinline");
        }
        leniency::guard_divisions(function);
        // Clang promises that no atomic touches the host's memory, which fine-grained SVM is. Without that promise,
        // LLVM builds the operations that PCIe lacks from compare-and-swap.
        function.instructions().filter(|instruction| instruction.is_system_update()).for_each(Value::clear_metadata);
    }
}

fn local_variables(module: &Module) -> impl Iterator<Item = Value> {
    module.globals().filter(|global| global.ty().address_space() == Some(LOCAL_SPACE))
}

/// Inlines every call that is worth its time, and tells whether any is left.
fn inline(module: &Module, name: &str, machine: &Machine) -> Result<bool, String> {
    module.run_passes("globaldce,function(sroa<preserve-cfg>)", Some(machine))?;
    let kernel = module.function(name).expect("the kernel is external");
    // The work-item's ids and the hidden arguments need no anchor, since LLVM passes them on.
    let subroutines = subroutines::choose(kernel, INLINING, local_variables(module), |_| false);
    for function in
        module.functions().filter(|&function| !function.is_declaration() && !conventions::is_kernel(function))
    {
        let attribute = if subroutines.contains(&function) { "noinline" } else { "alwaysinline" };
        function.add_attribute(Place::Function, attribute, 0);
    }
    module.run_passes("always-inline,globaldce", Some(machine))?;
    Ok(!subroutines.is_empty())
}

/// The kernel compiled for one limit on its group size.
struct Variant {
    group_limit: u32,
    optimized: Option<Module>,
    image: Vec<u8>,
    local_bytes: u32,
    private_bytes: u32,
}

impl Variant {
    fn compile(module: Module, machine: &Machine, name: &str, limit: u32, keep_ir: bool) -> Result<Variant, String> {
        let kernel = module.function(name).expect("the kernel is external");
        let least = if kernel.notes("reqd_work_group_size").is_empty() { 1 } else { limit };
        kernel.set_text_attribute(GROUP_SIZES, &format!("{least},{limit}"));
        crate::large_functions::set_waymarks(kernel);
        module.run_passes("default<O3>", Some(machine))?;
        leniency::after_optimizing(&module);
        let mut machine = *machine;
        let size = module.functions().flat_map(Value::instructions).count();
        machine.motion.shares_addresses = size <= MOST_INSTRUCTIONS_TO_SHARE_ADDRESSES;
        let is_long = |block: Block| block.instructions().nth(LONGEST_BLOCK_TO_RESCHEDULE).is_some();
        machine.motion.reschedules = !module.functions().flat_map(Value::blocks).any(is_long);
        for function in module.functions() {
            crate::large_functions::cut_blocks(function, LONGEST_SCHEDULE);
            bound_scheduling(function);
        }
        let optimized = keep_ir.then(|| module.clone());
        let image = linker::shared_object(&[&machine.emit(module, Output::Object)?], &[])?;
        let [local_bytes, private_bytes] = segment_sizes(&image, name).ok_or("the code object has no descriptor")?;
        Ok(Variant { group_limit: limit, optimized, image, local_bytes, private_bytes })
    }
}

/// The schedulers take quadratic time in the instructions between two of these marks, and gain nothing from more.
fn bound_scheduling(function: Value) {
    let own_work = |block: Block| block.instructions().skip(block.phis().count());
    for next in
        function.blocks().flat_map(|block| own_work(block).step_by(LONGEST_SCHEDULE - 1).skip(1)).collect::<Vec<_>>()
    {
        Builder::before(next).intrinsic("amdgcn.sched.barrier", &[], &[Value::i32(0)]);
    }
}

/// The first two words of the kernel descriptor.
fn segment_sizes(image: &[u8], name: &str) -> Option<[u32; 2]> {
    let file = object::File::parse(image).ok()?;
    let symbol = file.symbol_by_name(&format!("{name}.kd"))?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let (words, _) = section.data_range(symbol.address(), 8).ok()??.as_chunks();
    Some([words[0], words[1]].map(u32::from_le_bytes))
}
