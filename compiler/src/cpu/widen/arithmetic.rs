//! Widens instructions that touch no memory. OpenCL's own vectors and structs are lists of leaves here, so taking them
//! apart and putting them together costs nothing.

use super::{Wide, Widener};
use crate::cpu::ir::{Elementwise, Offsets, Overload};
use crate::llvm::{IntPredicate, Opcode, Type, TypeKind, Value};

impl Widener<'_> {
    pub(super) fn arithmetic(&self, instruction: Value, operands: &[Wide]) -> Vec<Value> {
        let (builder, ty) = (self.builder, instruction.ty());
        let opcode = instruction.opcode().expect("an instruction");
        // Uniform operands that the vector instruction takes as scalars.
        let compact = |wide: &Wide| if let Wide::Uniform(value) = wide { *value } else { self.lanes(wide) };
        if opcode == Opcode::Gep && ty.is_scalar() {
            let address = self.address(instruction, &operands.iter().map(compact).collect::<Vec<_>>());
            return vec![if address.ty().is_scalar() { builder.splat(address, self.width) } else { address }];
        }
        let spread: Vec<_> = operands.iter().map(|operand| self.spread(operand)).collect();
        let leaf_types = self.leaf_types(ty);
        match opcode {
            Opcode::Gep => self.serially(instruction, operands).into_parts(),
            Opcode::Call if let Some(reduced) = self.reduction(instruction, operands, &spread[0]) => reduced,
            Opcode::BitCast => self.reinterpret(&spread[0], &leaf_types),
            Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => {
                self.rearrange(instruction, &spread)
            }
            Opcode::ExtractValue => spread[0][self.first_leaf(instruction)..][..leaf_types.len()].to_vec(),
            Opcode::InsertValue => {
                let mut leaves = spread[0].clone();
                leaves[self.first_leaf(instruction)..][..spread[1].len()].copy_from_slice(&spread[1]);
                leaves
            }
            _ => {
                let types: Vec<_> = leaf_types.into_iter().map(|leaf| leaf.vector(self.width)).collect();
                self.elementwise(instruction, operands, &spread, &types)
            }
        }
    }

    /// Repeats an operation for each part of its result, which have `types`. An operand with one part serves them all.
    pub(super) fn elementwise(
        &self,
        model: Value,
        operands: &[Wide],
        parts: &[Vec<Value>],
        types: &[Type],
    ) -> Vec<Value> {
        let (builder, opcode) = (self.builder, model.opcode().expect("an instruction"));
        let each = |make: &dyn Fn(&[Value], Type) -> Value| {
            let part = |i: usize| parts.iter().map(|parts| parts[i.min(parts.len() - 1)]).collect::<Vec<_>>();
            types.iter().enumerate().map(|(i, &ty)| make(&part(i), ty)).collect()
        };
        match opcode {
            Opcode::Call => self.intrinsic(model, parts, types[0]),
            Opcode::FNeg => each(&|x, _| builder.negate_float(x[0])),
            Opcode::Freeze => each(&|x, _| builder.freeze(x[0])),
            Opcode::ICmp | Opcode::FCmp => each(&|x, _| builder.compare_like(model, x[0], x[1])),
            Opcode::Select => match operands[0] {
                Wide::Uniform(condition) if condition.ty().is_scalar() => {
                    each(&|x, _| builder.select(condition, x[1], x[2]))
                }
                _ => each(&|x, _| builder.select(x[0], x[1], x[2])),
            },
            _ if model.is_cast() => each(&|x, ty| builder.cast(opcode, x[0], ty)),
            _ if opcode.is_division() => each(&|x, _| self.divide(opcode, x[0], x[1])),
            _ => each(&|x, _| builder.binary(opcode, x[0], x[1])),
        }
    }

    /// A `getelementptr` on operands that are scalars or vectors. The scalar terms go first, so that a gather gets a
    /// scalar base.
    pub(super) fn address(&self, gep: Value, operands: &[Value]) -> Value {
        let spacing = self.analysis.arrays.spacing(gep);
        let offsets = Offsets::of(gep, self.analysis.layout);
        let translated = |index: Value| operands[gep.operands().position(|own| own == index).expect("its operand")];
        let mut terms: Vec<_> = offsets.terms.into_iter().map(|(index, scale)| (translated(index), scale)).collect();
        terms.sort_by_key(|(index, _)| index.ty().lanes());
        let base = self.builder.offset(operands[0], Value::i64(offsets.constant.wrapping_mul(spacing.into())));
        let step = |scale: i64| Type::int(8).array(scale as u64 * u64::from(spacing));
        terms.into_iter().fold(base, |base, (index, scale)| self.builder.gep(step(scale), base, &[index]))
    }

    /// x86 has no vector division of integers, but a `double` holds the quotient of two 32-bit ones well enough to
    /// truncate it exactly, and a `float` that of 16-bit ones.
    fn divide(&self, opcode: Opcode, dividend: Value, divisor: Value) -> Value {
        let (builder, ty) = (self.builder, dividend.ty());
        let bits = ty.scalar().int_bits().expect("an integer");
        if divisor.is_constant() {
            return builder.binary(opcode, dividend, divisor);
        }
        if bits > 32 {
            let divisor = self.mask.map_or(divisor, |mask| self.blend(mask, divisor, ty.constant(1)));
            return builder.binary(opcode, dividend, divisor);
        }
        let real = ty.with_scalar(Type::float(if bits > 16 { 64 } else { 32 }));
        let signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
        let (to_real, back) = if signed { (Opcode::SIToFP, Opcode::FPToSI) } else { (Opcode::UIToFP, Opcode::FPToUI) };
        let [left, right] = [dividend, divisor].map(|operand| builder.cast(to_real, operand, real));
        let quotient = builder.cast(back, builder.binary(Opcode::FDiv, left, right), ty);
        if matches!(opcode, Opcode::SDiv | Opcode::UDiv) {
            quotient
        } else {
            builder.sub(dividend, builder.mul(quotient, divisor))
        }
    }

    fn intrinsic(&self, call: Value, spread: &[Vec<Value>], result: Type) -> Vec<Value> {
        let name = call.intrinsic().expect("only intrinsics are arithmetic");
        let ends_with_flag = Elementwise::named(&name).is_some_and(|intrinsic| intrinsic.ends_with_flag);
        let component = |i: usize| {
            let mut arguments: Vec<_> = spread.iter().map(|leaves| leaves[i.min(leaves.len() - 1)]).collect();
            if ends_with_flag {
                arguments[1] = call.operand(1);
            }
            self.call_elementwise(&name, result, &arguments)
        };
        let components: Vec<_> = (0..spread[0].len()).map(component).collect();
        if !matches!(call.ty().kind(), TypeKind::Struct { .. }) {
            return components;
        }
        (0..2).flat_map(|field| components.iter().map(move |&pair| self.builder.extract_value(pair, field))).collect()
    }

    pub(super) fn call_elementwise(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let mut arguments = arguments.to_vec();
        if matches!(name, "abs" | "ctlz" | "cttz") {
            // The promise that the flag makes does not cover inactive lanes.
            arguments[1] = Value::bool(false);
        }
        let types = match Elementwise::named(name).expect("an element-wise intrinsic").overload {
            Overload::Result => vec![result],
            Overload::Argument => vec![arguments[0].ty()],
            Overload::ResultAndArgument => vec![result, arguments[0].ty()],
            Overload::BothArguments => vec![arguments[0].ty(), arguments[1].ty()],
        };
        self.builder.intrinsic(name, &types, &arguments)
    }

    /// `None` if the call is not a reduction of a work-item's own vector.
    fn reduction(&self, call: Value, operands: &[Wide], leaves: &[Value]) -> Option<Vec<Value>> {
        let opcode = match call.intrinsic()?.strip_prefix("vector.reduce.")? {
            "add" => Opcode::Add,
            "mul" => Opcode::Mul,
            "and" => Opcode::And,
            "or" => Opcode::Or,
            "xor" => Opcode::Xor,
            _ => return Some(self.serially(call, operands).into_parts()),
        };
        Some(vec![leaves.iter().copied().reduce(|left, right| self.builder.binary(opcode, left, right))?])
    }

    /// The operations on components of a work-item's own vector.
    fn rearrange(&self, instruction: Value, spread: &[Vec<Value>]) -> Vec<Value> {
        let (builder, vector) = (self.builder, &spread[0]);
        if instruction.opcode() == Some(Opcode::ShuffleVector) {
            let both = [&vector[..], &spread[1]].concat();
            let pick = |pick: Option<u32>| pick.map_or(both[0].ty().poison(), |pick| both[pick as usize]);
            return instruction.shuffle_mask().into_iter().map(pick).collect();
        }
        let index = spread.last().expect("an index")[0];
        let if_chosen =
            |i: usize, chosen: Value, otherwise: Value| match instruction.operand(spread.len() as u32 - 1).as_int() {
                Some(constant) => [otherwise, chosen][usize::from(constant == i as i64)],
                None => {
                    let is_chosen = builder.compare(IntPredicate::LLVMIntEQ, index, index.ty().constant(i as i64));
                    builder.select(is_chosen, chosen, otherwise)
                }
            };
        if instruction.opcode() == Some(Opcode::InsertElement) {
            return vector.iter().enumerate().map(|(i, &old)| if_chosen(i, spread[1][0], old)).collect();
        }
        vec![vector.iter().enumerate().skip(1).fold(vector[0], |found, (i, &leaf)| if_chosen(i, leaf, found))]
    }

    /// The number of leaves before the member that an `extractvalue` or `insertvalue` names.
    fn first_leaf(&self, instruction: Value) -> usize {
        let (mut ty, mut before) = (instruction.operand(0).ty(), 0);
        for index in instruction.member_path().into_iter().map(|index| index as usize) {
            let members = match ty.kind() {
                TypeKind::Struct { fields } => fields,
                TypeKind::Array { element, .. } => vec![element; index + 1],
                _ => unreachable!("only aggregates have members"),
            };
            before += members[..index].iter().map(|&member| self.leaf_types(member).len()).sum::<usize>();
            ty = members[index];
        }
        before
    }

    /// The same bits in each lane, cut into scalars of other types.
    pub(super) fn reinterpret(&self, leaves: &[Value], types: &[Type]) -> Vec<Value> {
        let builder = self.builder;
        let bits = |ty: Type| self.analysis.layout.bits(ty.scalar()) as i64;
        let integer = |ty: Type| Type::int(bits(ty) as u32).vector(self.width);
        let is_pointer = |ty: Type| ty.scalar().address_space().is_some();
        let piece = |start: i64, ty: Type| {
            let (mut at, mut parts) = (-start, Vec::new());
            for &leaf in leaves {
                if at < bits(ty) && at + bits(leaf.ty()) > 0 {
                    let opcode = if is_pointer(leaf.ty()) { Opcode::PtrToInt } else { Opcode::BitCast };
                    let shift =
                        |opcode, x: Value, by| if by > 0 { builder.binary(opcode, x, x.ty().constant(by)) } else { x };
                    // A component that was never set must not poison its neighbours.
                    let leaf = if bits(leaf.ty()) < bits(ty) { builder.freeze(leaf) } else { leaf };
                    let part = shift(Opcode::LShr, builder.cast(opcode, leaf, integer(leaf.ty())), -at);
                    parts.push(shift(Opcode::Shl, builder.resize(part, integer(ty), false), at));
                }
                at += bits(leaf.ty());
            }
            let whole = parts.into_iter().reduce(|left, right| builder.or(left, right)).expect("equal sizes");
            builder.cast(if is_pointer(ty) { Opcode::IntToPtr } else { Opcode::BitCast }, whole, ty.vector(self.width))
        };
        if leaves.iter().map(|leaf| leaf.ty().scalar()).eq(types.iter().copied()) {
            return leaves.to_vec();
        }
        let starts = types.iter().scan(0, |start, &ty| Some(std::mem::replace(start, *start + bits(ty))));
        starts.zip(types).map(|(start, &ty)| piece(start, ty)).collect()
    }
}
