//! Makes the vector overload of an element-wise function from its scalar definition.
//!
//! A scalar function that runs straight through, with nothing but arithmetic and calls, is repeated instruction by
//! instruction on vectors, so that hand-vectorized kernels get real vector code. Any other is called for each element.

use std::collections::HashMap;

use crate::llvm::{Block, Builder, Opcode, Type, TypeKind, Value};

/// Intrinsics whose operands all have the result's type.
const ELEMENT_WISE: &str = "fma fmuladd sqrt fabs copysign floor ceil trunc rint roundeven round minnum maxnum smin \
                            smax umin umax ctpop bitreverse bswap fshl fshr sadd.sat uadd.sat ssub.sat usub.sat";

/// Intrinsics with one operand, then a constant that stays scalar.
const WITH_CONSTANT: &str = "abs ctlz cttz is.fpclass";

/// Gives the declaration `overload` a body.
pub fn define(overload: Value, scalar: Value) -> Result<(), String> {
    let parameters = overload.parameters();
    let fits = |wide: &Value, narrow: &Value| wide.ty().scalar() == narrow.ty();
    let matching = parameters.len() == scalar.parameters().len()
        && parameters.iter().zip(&scalar.parameters()).all(|(wide, narrow)| fits(wide, narrow))
        && parameters.iter().all(|wide| wide.ty().lanes().is_none_or(|n| Some(n) == result_type(overload).lanes()))
        && result_type(overload).scalar() == result_type(scalar);
    let Some(width) = result_type(overload).lanes().filter(|_| matching) else {
        return Err(format!("{} is declared with other types than the built-in function", overload.name()));
    };
    let widener = Widener { builder: Builder::at_end(overload.append_block("")), width };
    let spread = |value: Value| if is_number(value.ty()) { widener.builder.splat(value, width) } else { value };
    let arguments: Vec<_> = parameters.into_iter().map(spread).collect();
    widener.builder.ret(Some(widener.call(scalar, &arguments)));
    Ok(())
}

struct Widener {
    builder: Builder,
    width: u32,
}

impl Widener {
    /// Applies the scalar `function` to vectors. A pointer argument points to a vector.
    fn call(&self, function: Value, arguments: &[Value]) -> Value {
        match straight_path(function) {
            Some(path) => self.repeat(function, &path, arguments),
            None => self.call_for_each_element(function, arguments),
        }
    }

    fn call_for_each_element(&self, function: Value, arguments: &[Value]) -> Value {
        let builder = &self.builder;
        (0..self.width as i32).map(Value::i32).fold(result_type(function).vector(self.width).poison(), |all, index| {
            let element = |&argument: &Value| match argument.ty().address_space() {
                Some(_) => builder.gep(output_type(function), argument, &[index]),
                None => builder.extract_element(argument, index),
            };
            let elements: Vec<_> = arguments.iter().map(element).collect();
            builder.insert_element(all, builder.call(function, &elements), index)
        })
    }

    fn repeat(&self, function: Value, path: &[Block], arguments: &[Value]) -> Value {
        let mut wide: HashMap<_, _> = function.parameters().into_iter().zip(arguments.iter().copied()).collect();
        let look_up = |wide: &HashMap<Value, Value>, value| match wide.get(&value) {
            Some(&vector) => vector,
            None => self.builder.splat(value, self.width),
        };
        for (position, block) in path.iter().enumerate() {
            for instruction in block.instructions().filter(|instruction| !instruction.is_terminator()) {
                let vector = if instruction.opcode() == Some(Opcode::Phi) {
                    let taken = instruction.incoming().find(|&(_, from)| from == path[position - 1]);
                    look_up(&wide, taken.expect("a value for each predecessor").0)
                } else {
                    let operands: Vec<_> = inputs(instruction).into_iter().map(|input| look_up(&wide, input)).collect();
                    self.instruction(instruction, &operands)
                };
                wide.insert(instruction, vector);
            }
        }
        look_up(&wide, path[path.len() - 1].terminator().operand(0))
    }

    fn instruction(&self, scalar: Value, operands: &[Value]) -> Value {
        let builder = &self.builder;
        if let Some(callee) = scalar.callee() {
            let name = scalar.intrinsic().unwrap_or_default();
            let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
            return if is_in(ELEMENT_WISE) {
                builder.intrinsic(&name, &[operands[0].ty()], operands)
            } else if is_in(WITH_CONSTANT) {
                builder.intrinsic(&name, &[operands[0].ty()], &[operands[0], scalar.operand(1)])
            } else if name == "ldexp" {
                builder.intrinsic(&name, &[operands[0].ty(), operands[1].ty()], operands)
            } else {
                self.call(callee, operands)
            };
        }
        match scalar.opcode().expect("an instruction") {
            Opcode::ICmp | Opcode::FCmp => builder.compare_like(scalar, operands[0], operands[1]),
            Opcode::Select => builder.select(operands[0], operands[1], operands[2]),
            Opcode::FNeg => builder.negate_float(operands[0]),
            Opcode::Freeze => builder.freeze(operands[0]),
            opcode if scalar.is_cast() => builder.cast(opcode, operands[0], scalar.ty().vector(self.width)),
            opcode => builder.binary(opcode, operands[0], operands[1]),
        }
    }
}

/// The blocks that every call of `function` runs, in order, if they hold only what can be widened.
fn straight_path(function: Value) -> Option<Vec<Block>> {
    let mut path = vec![function.blocks().next()?];
    loop {
        let block = path[path.len() - 1];
        if !block.instructions().all(|instruction| instruction.is_terminator() || can_widen(instruction)) {
            return None;
        }
        let end = block.terminator();
        let choice = match end.opcode()? {
            Opcode::Ret => return function.parameters().iter().all(|value| is_number(value.ty())).then_some(path),
            Opcode::Br => end.condition().map_or(Some(0), |condition| Some(usize::from(condition.as_int()? == 0)))?,
            _ => return None,
        };
        path.push(block.successors().nth(choice).filter(|next| !path.contains(next))?);
    }
}

fn can_widen(instruction: Value) -> bool {
    use Opcode::*;
    let known = matches!(instruction.opcode(), Some(ICmp | FCmp | Select | FNeg | Freeze | Phi))
        || instruction.is_binary_operator()
        || instruction.is_cast()
        || instruction.callee().is_some();
    known && is_number(instruction.ty()) && inputs(instruction).iter().all(|input| is_number(input.ty()))
}

fn inputs(instruction: Value) -> Vec<Value> {
    if instruction.callee().is_some() { instruction.arguments() } else { instruction.operands().collect() }
}

fn is_number(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Int { .. } | TypeKind::Float { .. })
}

fn result_type(function: Value) -> Type {
    let TypeKind::Function { result, .. } = function.content_type().kind() else { unreachable!("a function's type") };
    result
}

/// What a built-in's last parameter points to: an `int`, or else a second result.
fn output_type(function: Value) -> Type {
    if function.name().ends_with('i') { Type::int(32) } else { result_type(function) }
}
