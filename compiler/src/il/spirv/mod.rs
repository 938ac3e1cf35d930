//! The SPIR-V reader.
//!
//! SPIR-V defines things before it uses them, except for functions, blocks and the inputs of phis, so one pass in order
//! does nearly everything. The reader is no validator, but it checks the types of all that it hands to LLVM, and every
//! error names the instruction.

mod arithmetic;
mod atomics;
mod capabilities;
mod composites;
mod constants;
mod control;
mod enqueue;
mod extended;
mod functions;
mod groups;
mod images;
mod intel_sub_groups;
mod kernels;
mod memory;
mod operation;
mod preamble;
mod runtime;
mod types;

use std::borrow::Cow;
use std::collections::HashMap;

use amdocl_abi::il::{Il, SpirV, opcode_name};
use amdocl_abi::target::Target;
use spirv::Op;

use super::glue::Glue;
use crate::llvm::{Builder, Module, Value};
use capabilities::Lacking;
use functions::Body;
use operation::{Instruction, Words};
use preamble::Preamble;
use types::Ty;

type Id = u32;
type Result<T> = std::result::Result<T, String>;

#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    ty: Ty,
}

struct Reader<'a> {
    input: &'a Il,
    target: &'a Target,
    module: &'a Module,
    glue: Glue<'a>,
    preamble: Preamble<'a>,
    lacking: Lacking,
    types: HashMap<Id, Ty>,
    globals: HashMap<Id, Typed>,
    /// Variables such as the global id, which each function makes for itself.
    built_in_variables: HashMap<Id, Ty>,
    /// The `OpFunction` and all that follows it, for each function that is not yet among `functions`.
    undeclared: HashMap<Id, &'a [Instruction<'a>]>,
    functions: HashMap<Id, functions::Function>,
    /// The kernel of each function that is enqueued, by its id and the size of its parameter.
    blocks: HashMap<(Id, u32), Value>,
    /// Outside functions this is a scratch one, in which operations on constants fold.
    body: Body<'a>,
    builder: Builder,
}

pub fn read(input: &Il, target: &Target) -> Result<Module> {
    let binary = SpirV::parse(&input.module)?;
    // An unknown capability explains the unknown instructions that follow it, so it is reported first.
    let mut lacking = Lacking::default();
    for (position, _, operands) in binary.instructions().filter(|&(_, opcode, _)| opcode == Op::Capability as u32) {
        let instruction = Instruction { position, op: Op::Capability, operands: Words(operands) };
        let declared = instruction.operands.get(0).and_then(|number| lacking.declare(number, &input.dialect));
        declared.map_err(|reason| instruction.blame(&reason))?;
    }
    let decoded = decode(&binary)?;
    let instructions =
        decoded.iter().map(|&(position, op, ref words)| Instruction { position, op, operands: Words(words) });
    let instructions: Vec<_> = instructions.collect();
    let first_function = instructions.iter().position(|instruction| instruction.op == Op::Function);
    let (declarations, code) = instructions.split_at(first_function.unwrap_or(instructions.len()));

    let module = Module::new("SPIR-V");
    super::aim(&module, target)?;
    let mut reader = Reader::new(input, target, &module, lacking);
    let scratch = reader.body.function;
    let functions = reader.list_functions(code)?;
    // What cannot be declared for want of a capability is left out, and so each of its users fails in turn.
    for &instruction in declarations {
        if let Err(reason) = reader.declare(instruction) {
            reader.lacking.excuse(instruction.blame(&reason))?;
        }
    }
    reader.preamble.check_complete()?;
    for &(id, _) in &functions {
        if let Err(fault) = reader.declare_function(id) {
            reader.lacking.excuse(fault)?;
        }
    }
    functions.iter().try_for_each(|&(id, code)| reader.define_function(id, code))?;
    reader.define_kernels()?;
    reader.lacking.check_located()?;
    scratch.erase();
    let Reader { glue, .. } = reader;
    glue.finish(input)?;
    Ok(module)
}

/// The position, opcode and operands of an instruction.
type Decoded<'a> = (usize, Op, Cow<'a, [u32]>);

/// An instruction with more operands than its length can count is continued in further ones, which this joins to it.
fn decode(binary: &SpirV) -> Result<Vec<Decoded<'_>>> {
    let mut decoded: Vec<Decoded> = Vec::new();
    for (position, opcode, operands) in binary.instructions() {
        let op = Op::from_u32(opcode)
            .ok_or_else(|| format!("SPIR-V instruction {} at word {position} is unknown", opcode_name(opcode)))?;
        match (decoded.last_mut(), op) {
            (Some((_, Op::TypeStruct, start)), Op::TypeStructContinuedINTEL)
            | (Some((_, Op::ConstantComposite, start)), Op::ConstantCompositeContinuedINTEL)
            | (Some((_, Op::SpecConstantComposite, start)), Op::SpecConstantCompositeContinuedINTEL) => {
                start.to_mut().extend(operands);
            }
            _ => decoded.push((position, op, operands.into())),
        }
    }
    Ok(decoded)
}

impl<'a> Reader<'a> {
    fn new(input: &'a Il, target: &'a Target, module: &'a Module, lacking: Lacking) -> Reader<'a> {
        let body = Body::scratch(module);
        Reader {
            input,
            target,
            module,
            glue: Glue::new(module, target),
            preamble: Preamble::default(),
            lacking,
            types: HashMap::new(),
            globals: HashMap::new(),
            built_in_variables: HashMap::new(),
            undeclared: HashMap::new(),
            functions: HashMap::new(),
            blocks: HashMap::new(),
            builder: Builder::at_end(body.prologue),
            body,
        }
    }

    /// Takes an instruction from before the first function.
    fn declare(&mut self, instruction: Instruction<'a>) -> Result<()> {
        if self.is_commentary(instruction) || self.preamble.take(instruction)? {
            return Ok(());
        }
        if self.define_type(instruction)? { Ok(()) } else { self.define_global(instruction) }
    }

    /// Whether the instruction means nothing to the code.
    fn is_commentary(&self, instruction: Instruction) -> bool {
        use Op::*;
        match instruction.op {
            Nop | Line | NoLine | Source | SourceContinued | SourceExtension | ModuleProcessed | MemberName => true,
            SelectionMerge | LoopMerge | LifetimeStart | LifetimeStop | AssumeTrueKHR => true,
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => true,
            LoopControlINTEL | SubgroupBlockPrefetchINTEL => true,
            ExtInst | ExtInstWithForwardRefsKHR => {
                instruction.operands.get(2).is_ok_and(|set| self.preamble.ignored_sets.contains(&set))
            }
            _ => false,
        }
    }
}
