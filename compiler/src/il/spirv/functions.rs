//! Functions: their heads, their bodies, and calls to them.

use std::collections::{BTreeSet, HashMap};

use amdocl_abi::target::Target;
use spirv::{FunctionParameterAttribute, LinkageType, Op};

use super::constants::name_and_link;
use super::operation::{Instruction, Operation, require, typed_as, unsupported};
use super::types::sized;
use super::{Id, Reader, Result, Ty, Typed};
use crate::conventions::BODY_PREFIX;
use crate::il::space::{Space, copy_bytes, private_variable};
use crate::library;
use crate::llvm::{Block, Builder, Module, Opcode, Place, Type, TypeKind, Value};
use crate::program::obstacles;

pub struct Function {
    pub value: Value,
    pub parameters: Vec<(Id, Ty)>,
}

/// The function being translated.
pub struct Body<'a> {
    pub function: Value,
    /// Holds the variables, and stays open until the function ends.
    pub prologue: Block,
    pub values: HashMap<Id, Typed>,
    pub blocks: HashMap<Id, Block>,
    /// They get their inputs last.
    pub phis: Vec<(Value, Instruction<'a>)>,
}

impl<'a> Body<'a> {
    fn new(function: Value) -> Body<'a> {
        let prologue = function.append_block("");
        Body { function, prologue, values: HashMap::new(), blocks: HashMap::new(), phis: Vec::new() }
    }

    pub fn scratch(module: &Module) -> Body<'a> {
        Body::new(module.add_function("", Type::function(Type::void(), &[])))
    }
}

impl<'a> Reader<'a> {
    /// The id and code of each function, which runs from its `OpFunction` up to the next.
    pub(super) fn list_functions(&mut self, code: &'a [Instruction<'a>]) -> Result<Vec<(Id, &'a [Instruction<'a>])>> {
        let list = |code: &'a [Instruction<'a>]| {
            let id = code[0].operands.get(1).ok().filter(|&id| self.undeclared.insert(id, code).is_none());
            Ok((id.ok_or_else(|| code[0].blame("its id is missing or defined twice"))?, code))
        };
        code.chunk_by(|_, next| next.op != Op::Function).map(list).collect()
    }

    /// Does nothing the second time. A constant that points to a function needs it before the others are declared.
    pub(super) fn declare_function(&mut self, id: Id) -> Result<()> {
        let Some(code) = self.undeclared.remove(&id) else { return Ok(()) };
        self.declare_from(code).map_err(|reason| code[0].blame(&reason))
    }

    fn declare_from(&mut self, code: &[Instruction<'a>]) -> Result<()> {
        let head = self.operation(code[0])?;
        let mut parameters = Vec::new();
        for &parameter in code.iter().filter(|instruction| instruction.op == Op::FunctionParameter) {
            parameters.push(self.operation(parameter).map(|parameter| (parameter.id, parameter.ty))?);
        }
        let types: Vec<_> = parameters.iter().map(|(_, ty)| sized(ty.llvm)).collect::<Result<_>>()?;
        let ty = Type::function(head.ty.llvm, &types);
        require(ty == self.ty(head.operands.get(1)?)?.llvm, || "its result or parameters differ from its type".into())?;

        let value = self.module.add_function("", ty);
        value.set_calling_convention(crate::il::convention(self.target));
        value.add_attribute(Place::Function, "convergent", 0);
        value.add_attribute(Place::Function, "nounwind", 0);
        let mut linkage = self.preamble.linkage(head.id)?;
        let is_imported = matches!(linkage, Some((_, LinkageType::Import)));
        let has_body = code.iter().any(|instruction| instruction.op == Op::Label);
        require(has_body != is_imported, || "it must either have a body or be imported".into())?;
        // What a module exports under the name of a kernel is that kernel's body.
        if let Some((name, _)) = linkage.as_mut().filter(|(name, _)| self.preamble.kernel_names.contains(name)) {
            name.insert_str(0, BODY_PREFIX);
        }
        if let (None, Some(name)) = (&linkage, self.preamble.names.get(&head.id)) {
            value.set_name(&format!("{name} (%{})", head.id).replace("llvm.", "llvm_"));
        }
        if let Some((name, LinkageType::Import)) = &linkage
            && self.define_as_built_in(value, name, &parameters)?
        {
            linkage = None;
        }
        name_and_link(value, linkage)?;
        self.functions.insert(head.id, Function { value, parameters });
        Ok(())
    }

    /// LLVM's back end leaves some built-ins as imports, mangled for SPIR. On the GPU, those that take pointers have
    /// other numbers of address spaces in their names, and take local pointers of 32 bits. False for any other import.
    fn define_as_built_in(&self, function: Value, name: &str, parameters: &[(Id, Ty)]) -> Result<bool> {
        let name = name.replace("U3AS4", "").replace("U3AS2", "U3AS4");
        let takes_pointers = parameters.iter().any(|(_, ty)| ty.pointer.is_some());
        let TypeKind::Function { result, .. } = function.content_type().kind() else {
            unreachable!("a function's type")
        };
        if !matches!(self.target, Target::Gpu(_))
            || !takes_pointers
            || !name.starts_with("_Z")
            || !library::defines(&name, self.target)
        {
            return Ok(false);
        }
        let resume = self.builder.block();
        self.builder.move_to_end(function.append_block(""));
        let narrow = |(&(_, ty), value): (&(Id, Ty), Value)| match ty.pointer {
            Some((Space::Local, _)) => {
                self.builder.cast(Opcode::AddrSpaceCast, value, Type::pointer(Space::Local.number(self.target)))
            }
            _ => value,
        };
        let call = self.call_runtime(
            &name,
            result,
            &parameters.iter().zip(function.parameters()).map(narrow).collect::<Vec<_>>(),
        );
        self.builder.ret(call.clone().ok().filter(|_| !result.is_void()));
        self.builder.move_to_end(resume);
        call.map(|_| true)
    }

    pub(super) fn function(&self, id: Id) -> Result<Value> {
        Ok(self.functions.get(&id).ok_or_else(|| format!("%{id} is not a function"))?.value)
    }

    /// A function that needs what the device lacks only says so, and the kernels that reach it cannot be created.
    pub(super) fn define_function(&mut self, id: Id, code: &[Instruction<'a>]) -> Result<()> {
        let Ok(function) = self.function(id) else { return Ok(()) };
        if let Err(fault) = self.define_body(id, code) {
            obstacles::replace_body(self.module, function, &self.lacking.excuse(fault)?);
        }
        Ok(())
    }

    fn define_body(&mut self, id: Id, code: &[Instruction<'a>]) -> Result<()> {
        let head = code[0];
        let code: Vec<_> = code[1..].iter().copied().filter(|&instruction| !self.is_commentary(instruction)).collect();
        let Some((Instruction { op: Op::FunctionEnd, .. }, code)) = code.split_last() else {
            return Err(head.blame("it does not end with OpFunctionEnd"));
        };
        let start = code.iter().position(|instruction| instruction.op != Op::FunctionParameter);
        let Some(code) = start.map(|start| &code[start..]) else { return Ok(()) };
        require(code[0].op == Op::Label, || code[0].blame("it is outside any block"))?;
        let blocks: Vec<_> = code.chunk_by(|_, next| next.op != Op::Label).collect();

        self.enter(id).map_err(|reason| head.blame(&reason))?;
        let mut targets = Vec::new();
        for &label in blocks.iter().map(|block| &block[0]) {
            let block = self.body.function.append_block("");
            let is_new = label.operands.get(0).is_ok_and(|id| self.body.blocks.insert(id, block).is_none());
            require(is_new, || label.blame("its id is missing or defined twice"))?;
            targets.push(block);
        }
        // A block should follow those that dominate it, but llvm-spirv keeps whatever order the optimizer left. Taking
        // each block after one that branches to it meets every definition before its uses. Unreachable blocks go last.
        let mut waiting: HashMap<_, _> = targets.iter().copied().zip(0..).skip(1).collect();
        let mut reached = BTreeSet::from([0]);
        while let Some(index) = reached.pop_first() {
            self.define_block(blocks[index], targets[index])?;
            reached.extend(targets[index].successors().filter_map(|next| waiting.remove(&next)));
        }
        for index in BTreeSet::from_iter(waiting.into_values()) {
            self.define_block(blocks[index], targets[index])?;
        }
        for (phi, instruction) in std::mem::take(&mut self.body.phis) {
            self.fill_phi(phi, instruction.operands.skip(2)).map_err(|reason| instruction.blame(&reason))?;
        }
        Builder::at_end(self.body.prologue).jump(targets[0]);
        Ok(())
    }

    /// `code` runs from an `OpLabel` up to the next.
    fn define_block(&mut self, code: &[Instruction<'a>], block: Block) -> Result<()> {
        self.builder.move_to_end(block);
        let [_, inner @ .., last] = code else { return Err(code[0].blame("the block is empty")) };
        for &instruction in inner {
            self.translate(instruction).map_err(|reason| instruction.blame(&reason))?;
        }
        self.end_block(*last).map_err(|reason| last.blame(&reason))
    }

    fn enter(&mut self, id: Id) -> Result<()> {
        let function = &self.functions[&id];
        self.body = Body::new(function.value);
        self.builder.move_to_end(self.body.prologue);
        for (&(id, ty), mut value) in function.parameters.iter().zip(function.value.parameters()) {
            if self.preamble.has_attribute(id, FunctionParameterAttribute::ByVal) {
                let content = sized(self.pointee(ty)?.1)?;
                let copy = private_variable(&self.builder, content, self.alignment(id)?, self.target);
                copy_bytes(&self.builder, copy, value, Value::i64(self.module.layout().size(content) as i64), false);
                value = typed_as(copy, ty.llvm)?;
            }
            self.body.values.insert(id, Typed { value, ty });
        }
        Ok(())
    }

    /// Takes an instruction that neither starts nor ends a block.
    fn translate(&mut self, instruction: Instruction<'a>) -> Result<()> {
        if self.write_memory(instruction)?
            || self.synchronize(instruction)?
            || self.write_image(instruction)?
            || self.write_block(instruction)?
            || self.runtime_effect(instruction)?
        {
            return Ok(());
        }
        let operation = self.operation(instruction).map_err(|reason| format!("it cannot be used here ({reason})"))?;
        let value = match operation.op {
            Op::FunctionCall => self.call(operation)?,
            Op::FunctionPointerCallINTEL => self.call_through_pointer(operation)?,
            Op::ExtInst => self.extended(operation)?,
            Op::Phi => {
                let phi = self.builder.phi(sized(operation.ty.llvm)?, &[]);
                self.body.phis.push((phi, instruction));
                phi
            }
            _ => {
                sized(operation.ty.llvm)?;
                let families = [
                    Reader::compute,
                    Reader::read_memory,
                    Reader::atomic,
                    Reader::collective,
                    Reader::intel_sub_group_operation,
                    Reader::image_operation,
                    Reader::runtime_value,
                    Reader::enqueue,
                ];
                families
                    .into_iter()
                    .find_map(|family| family(self, operation).transpose())
                    .unwrap_or_else(unsupported)?
            }
        };
        let typed = Typed { value: typed_as(value, operation.ty.llvm)?, ty: operation.ty };
        let is_new = typed.ty.llvm.is_void() || self.body.values.insert(operation.id, typed).is_none();
        require(is_new, || format!("%{} is defined twice", operation.id))
    }

    fn call(&mut self, Operation { operands, .. }: Operation) -> Result<Value> {
        let function = self.function(operands.get(0)?)?;
        let arguments = self.all_operands(operands.skip(1))?;
        let types = |values: &[Value]| values.iter().map(|value| value.ty()).collect::<Vec<_>>();
        require(types(&arguments) == types(&function.parameters()), || "the arguments do not fit the function".into())?;
        Ok(self.builder.call(function, &arguments))
    }

    /// The call stays indirect until the program is linked, and all that it may reach is known.
    fn call_through_pointer(&mut self, Operation { ty, operands, .. }: Operation) -> Result<Value> {
        let pointer = self.typed(operands.get(0)?)?;
        let arguments = self.all_operands(operands.skip(1))?;
        let called = self.pointee(pointer.ty)?.1;
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let fits = matches!(called.kind(), TypeKind::Function { result, parameters } if result == ty.llvm && parameters == types);
        require(fits, || "the arguments do not fit the function".into())?;
        let call = self.builder.call_through(
            called,
            self.builder.cast(Opcode::AddrSpaceCast, pointer.value, Type::pointer(0)),
            &arguments,
        );
        call.set_calling_convention(crate::il::convention(self.target));
        Ok(call)
    }
}
