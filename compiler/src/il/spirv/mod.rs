//! The SPIR-V reader.
//!
//! SPIR-V defines things before it uses them, except for functions, blocks and the inputs of phis, so one pass in order
//! does nearly everything. The reader is no validator, but it checks the types of all that it hands to LLVM, and every
//! error names the instruction.

mod arithmetic;
mod atomics;
mod composites;
mod constants;
mod control;
mod enqueue;
mod extended;
mod functions;
mod groups;
mod images;
mod kernels;
mod memory;
mod operation;
mod preamble;
mod runtime;
mod types;

use std::collections::HashMap;

use amdocl_abi::il::{Il, SpirV, opcode_name};
use amdocl_abi::target::Target;
use spirv::Op;

use super::glue::Glue;
use crate::llvm::{Builder, Module, Value};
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
    types: HashMap<Id, Ty>,
    globals: HashMap<Id, Typed>,
    /// Variables such as the global id, which each function makes for itself.
    built_in_variables: HashMap<Id, Ty>,
    functions: HashMap<Id, functions::Function>,
    /// The kernel of each function that is enqueued, by its id and the size of its parameter.
    blocks: HashMap<(Id, u32), Value>,
    /// Outside functions this is a scratch one, in which operations on constants fold.
    body: Body<'a>,
    builder: Builder,
}

pub fn read(input: &Il, target: &Target) -> Result<Module> {
    let binary = SpirV::parse(&input.module)?;
    let decode = |(position, opcode, operands)| match Op::from_u32(opcode) {
        Some(op) => Ok(Instruction { position, op, operands: Words(operands) }),
        None => Err(format!("SPIR-V instruction {} at word {position} is unknown", opcode_name(opcode))),
    };
    let instructions: Vec<_> = binary.instructions().map(decode).collect::<Result<_>>()?;
    let first_function = instructions.iter().position(|instruction| instruction.op == Op::Function);
    let (declarations, code) = instructions.split_at(first_function.unwrap_or(instructions.len()));

    let module = Module::new("SPIR-V");
    super::aim(&module, target)?;
    let mut reader = Reader::new(input, target, &module);
    let scratch = reader.body.function;
    for &instruction in declarations {
        reader.declare(instruction).map_err(|reason| instruction.blame(&reason))?;
    }
    reader.preamble.check_complete()?;
    let functions: Vec<_> = code.chunk_by(|_, next| next.op != Op::Function).collect();
    functions.iter().try_for_each(|function| reader.declare_function(function))?;
    functions.iter().try_for_each(|function| reader.define_function(function))?;
    reader.define_kernels()?;
    scratch.erase();
    let Reader { glue, .. } = reader;
    glue.finish(input)?;
    Ok(module)
}

impl<'a> Reader<'a> {
    fn new(input: &'a Il, target: &'a Target, module: &'a Module) -> Reader<'a> {
        let body = Body::scratch(module);
        Reader {
            input,
            target,
            module,
            glue: Glue::new(module, target),
            preamble: Preamble::default(),
            types: HashMap::new(),
            globals: HashMap::new(),
            built_in_variables: HashMap::new(),
            functions: HashMap::new(),
            blocks: HashMap::new(),
            builder: Builder::at_end(body.prologue),
            body,
        }
    }

    /// Takes an instruction from before the first function.
    fn declare(&mut self, instruction: Instruction<'a>) -> Result<()> {
        if self.is_commentary(instruction) || self.preamble.take(instruction, &self.input.dialect)? {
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
            ExtInst => instruction.operands.get(2).is_ok_and(|set| self.preamble.ignored_sets.contains(&set)),
            _ => false,
        }
    }
}
