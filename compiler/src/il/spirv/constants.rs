//! Constants, specialization constants and the variables outside functions.

use spirv::{BuiltIn, Decoration, LinkageType, Op};

use super::operation::{Class, Instruction, Operation, require, typed_as, unsupported};
use super::preamble::checked_alignment;
use super::types::sized;
use super::{Id, Reader, Result, Typed};
use crate::il::space::{Space, private_variable};
use crate::llvm::{Builder, Opcode, Type, Value};

impl<'a> Reader<'a> {
    pub(super) fn define_global(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let operation = self.operation(instruction).or_else(|reason| match format!("{:?}", instruction.op) {
            name if name.starts_with("Type") => unsupported(),
            _ => Err(reason),
        })?;
        let Operation { op, ty, id, operands } = operation;
        let llvm = sized(ty.llvm)?;
        let value = match op {
            Op::Variable if self.preamble.has(id, Decoration::BuiltIn) => {
                self.built_in_variables.insert(id, ty);
                return Ok(());
            }
            Op::Variable => self.global_variable(operation)?,
            Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let default = matches!(op, Op::ConstantTrue | Op::SpecConstantTrue);
                Value::bool(self.specialized(id).map_or(default, |bits| bits != 0))
            }
            Op::Constant | Op::SpecConstant => {
                let is_number = llvm.is_scalar() && matches!(Class::of(llvm), Some(Class::Integer | Class::Float));
                require(is_number, || format!("the type {llvm:?} has no literals"))?;
                let width = self.module.layout().bits(llvm) as u32;
                let bits = self.specialized(id).unwrap_or(operands.number(width)?);
                self.builder.cast(Opcode::BitCast, Type::int(width).constant(bits as i64), llvm)
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let members = self.all_operands(operands)?;
                self.construct(llvm, &members)?
            }
            Op::ConstantFunctionPointerINTEL => {
                self.pointee(ty)?;
                self.declare_function(operands.get(0)?)?;
                self.builder.cast(Opcode::AddrSpaceCast, self.function(operands.get(0)?)?, llvm)
            }
            Op::ConstantSampler => self.constant_sampler(operands)?,
            // Undefined values often stand for padding, which must not spoil its neighbours.
            Op::ConstantNull | Op::Undef => llvm.zero(),
            Op::SpecConstantOp => {
                let op = Op::from_u32(operands.get(0)?).ok_or("its operation is unknown")?;
                self.compute(Operation { op, operands: operands.skip(1), ..operation })?.map_or_else(unsupported, Ok)?
            }
            _ => return unsupported(),
        };
        require(value.is_constant(), || "its value is not known before the program runs".into())?;
        let earlier = self.globals.insert(id, Typed { value: typed_as(value, llvm)?, ty });
        require(earlier.is_none(), || format!("%{id} is defined twice"))
    }

    /// The bits that the host set for this constant.
    fn specialized(&self, id: Id) -> Option<u64> {
        let wanted = self.preamble.number(id, Decoration::SpecId)?;
        let (_, bytes) = self.input.constants.iter().rfind(|&&(given, _)| given == wanted)?;
        Some(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn global_variable(&mut self, Operation { ty, id, operands, .. }: Operation) -> Result<Value> {
        let (space, content_type) = self.pointee(ty)?;
        let content_type = sized(content_type)?;
        let linkage = self.preamble.linkage(id)?;
        let content = match (&linkage, space) {
            (Some((_, LinkageType::Import)), _) => None,
            (_, Space::Local) => Some(content_type.poison()),
            _ if operands.0.len() > 1 => Some(typed_as(self.operand(operands, 1)?, content_type)?),
            _ => Some(content_type.zero()),
        };
        require(content.is_none_or(Value::is_constant), || "its initial value is not constant".into())?;
        let (home, read_only) = match space {
            Space::Local => (space, false),
            Space::Global => (space, self.preamble.has(id, Decoration::Constant)),
            Space::Constant => (space, true),
            // Optimizing producers leave the initial values of private arrays here.
            Space::Private => (Space::Global, true),
            Space::Generic => return Err("no variable is generic".into()),
        };
        let global = self.module.add_global("", content_type, home.number(self.target), content, read_only);
        global.set_alignment(self.alignment(id)?.unwrap_or(1).max(self.module.layout().alignment(content_type)));
        name_and_link(global, linkage.filter(|_| space != Space::Local))?;
        Ok(self.builder.cast(Opcode::AddrSpaceCast, global, ty.llvm))
    }

    /// The alignment that a decoration asks of a variable or a parameter.
    pub(super) fn alignment(&self, id: Id) -> Result<Option<u32>> {
        let constant = || self.globals.get(&self.preamble.number(id, Decoration::AlignmentId)?)?.value.as_int();
        let bytes = self.preamble.number(id, Decoration::Alignment).or_else(|| Some(constant()? as u32));
        bytes.map(checked_alignment).transpose()
    }

    /// Makes the current function's private copy of a built-in variable, if `id` is one.
    pub(super) fn built_in_variable(&mut self, id: Id) -> Result<Option<Typed>> {
        let Some(&ty) = self.built_in_variables.get(&id) else { return Ok(None) };
        let kind = self.preamble.number(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let kind = kind.ok_or_else(|| format!("the built-in variable %{id} is unknown"))?;
        let expression = built_in_expression(kind).ok_or_else(|| format!("kernels have no built-in {kind:?}"))?;
        let content_type = sized(self.pointee(ty)?.1)?;
        let builder = Builder::at_end(self.body.prologue);
        let content = self.glue.evaluate(&builder, &format!("BuiltIn {kind:?}"), &expression, &[], content_type)?;
        let variable = private_variable(&builder, content_type, None, self.target);
        builder.store(content, variable);
        let typed = Typed { value: builder.cast(Opcode::AddrSpaceCast, variable, ty.llvm), ty };
        self.body.values.insert(id, typed);
        Ok(Some(typed))
    }
}

/// Applies a linkage decoration to a new function or variable.
pub fn name_and_link(symbol: Value, linkage: Option<(String, LinkageType)>) -> Result<()> {
    let Some((name, kind)) = linkage else {
        symbol.make_internal();
        return Ok(());
    };
    if kind == LinkageType::LinkOnceODR {
        symbol.allow_copies();
    }
    symbol.set_name(&name);
    require(symbol.name() == name, || format!("the name '{name}' is used twice"))
}

fn built_in_expression(kind: BuiltIn) -> Option<String> {
    let triple = |name: &str| format!("(ulong3)(get_{name}(0), get_{name}(1), get_{name}(2))");
    let single = |name: &str| format!("get_{name}()");
    Some(match kind {
        BuiltIn::GlobalInvocationId => triple("global_id"),
        BuiltIn::LocalInvocationId => triple("local_id"),
        BuiltIn::WorkgroupId => triple("group_id"),
        BuiltIn::GlobalSize => triple("global_size"),
        BuiltIn::WorkgroupSize => triple("local_size"),
        BuiltIn::EnqueuedWorkgroupSize => triple("enqueued_local_size"),
        BuiltIn::NumWorkgroups => triple("num_groups"),
        BuiltIn::GlobalOffset => triple("global_offset"),
        BuiltIn::WorkDim => single("work_dim"),
        BuiltIn::GlobalLinearId => single("global_linear_id"),
        BuiltIn::LocalInvocationIndex => single("local_linear_id"),
        BuiltIn::SubgroupSize => single("sub_group_size"),
        BuiltIn::SubgroupMaxSize => single("max_sub_group_size"),
        BuiltIn::NumSubgroups => single("num_sub_groups"),
        BuiltIn::NumEnqueuedSubgroups => single("enqueued_num_sub_groups"),
        BuiltIn::SubgroupId => single("sub_group_id"),
        BuiltIn::SubgroupLocalInvocationId => single("sub_group_local_id"),
        BuiltIn::SubgroupEqMask => single("sub_group_eq_mask"),
        BuiltIn::SubgroupGeMask => single("sub_group_ge_mask"),
        BuiltIn::SubgroupGtMask => single("sub_group_gt_mask"),
        BuiltIn::SubgroupLeMask => single("sub_group_le_mask"),
        BuiltIn::SubgroupLtMask => single("sub_group_lt_mask"),
        _ => return None,
    })
}
