//! Makes the local id and the group id along x follow from the global id, so that a vector may span several groups.
//!
//! Needs: groups of one known size, which start at global id 0, and no barrier or local memory.

use std::collections::HashMap;

use amdocl_abi::variant::{Facts, ID_LIMIT};

use super::{describe_as_pure, item};
use crate::cpu::ir::Offsets;
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::{Builder, Layout, Module, Opcode, Type, Value};

pub fn groups(module: &Module, facts: &Facts) {
    let size = i64::from(facts.group_size.expect("merged groups have a known size")[0]);
    let global_id = module.declare("__amdocl_global_id_0", Type::function(Type::int(64), &[]));
    describe_as_pure(global_id);
    global_id.set_result_range(64, 0..facts.global_size[0].unwrap_or(ID_LIMIT));
    let first = item(module).instructions().next().expect("a function has instructions");
    let global_id = Builder::before(first).call(global_id, &[]);

    // Most kernels only put the global id together again. LLVM would not see that through a quotient and a remainder.
    let mut sums = Sums { factors: HashMap::new(), layout: module.layout(), global_id };
    for value in item(module).instructions().collect::<Vec<_>>() {
        match sums.factors_of(value) {
            [0, 0] => {}
            [group, local] if group == local.wrapping_mul(size) => {
                sums.factors.insert(value, [group, local]);
                value.replace_uses_with(sums.with_global_id(value, &Builder::before(value), &mut HashMap::new()));
            }
            factors => _ = sums.factors.insert(value, factors),
        }
    }
    for call in item(module).instructions() {
        let opcode = match Primitive::called_by(call) {
            Some(Primitive::Query(Query::LocalId, 0)) => Opcode::URem,
            Some(Primitive::Query(Query::GroupId, 0)) => Opcode::UDiv,
            _ => continue,
        };
        call.replace_uses_with(Builder::before(call).binary(opcode, global_id, Value::i64(size)));
        call.erase();
    }
}

struct Sums {
    /// How many times a value holds the group id and the local id, in wrapping arithmetic.
    factors: HashMap<Value, [i64; 2]>,
    layout: Layout,
    global_id: Value,
}

impl Sums {
    fn factors_of(&self, value: Value) -> [i64; 2] {
        let constant = value.is_binary_operator().then(|| value.operand(1).as_int()).flatten();
        let terms = match (Primitive::called_by(value), value.opcode(), constant) {
            (Some(Primitive::Query(Query::GroupId, 0)), ..) => return [1, 0],
            (Some(Primitive::Query(Query::LocalId, 0)), ..) => return [0, 1],
            _ if value.is_addition() => vec![(value.operand(0), 1), (value.operand(1), 1)],
            (_, Some(Opcode::Sub), _) => vec![(value.operand(0), 1), (value.operand(1), -1)],
            (_, Some(Opcode::Mul), Some(factor)) => vec![(value.operand(0), factor)],
            (_, Some(Opcode::Shl), Some(shift @ 0..32)) => vec![(value.operand(0), 1 << shift)],
            (_, Some(Opcode::Trunc), _) => vec![(value.operand(0), 1)],
            (_, Some(Opcode::Gep), _)
                if value.operands().skip(1).all(|it| it.is_constant() || it.ty() == Type::int(64)) =>
            {
                [Offsets::of(value, self.layout).terms, vec![(value.operand(0), 1)]].concat()
            }
            _ => Vec::new(),
        };
        let known = terms.iter().filter_map(|(term, scale)| Some((self.factors.get(term)?, *scale)));
        [0, 1].map(|id| {
            known.clone().fold(0i64, |sum, (factors, scale)| sum.wrapping_add(factors[id].wrapping_mul(scale)))
        })
    }

    /// The same sum with 0 for the group id and the global id for the local one. Its parts differ, so their flags go.
    fn with_global_id(&self, value: Value, builder: &Builder, made: &mut HashMap<Value, Value>) -> Value {
        if let Some(&known) = made.get(&value).or(Some(&value).filter(|value| !self.factors.contains_key(value))) {
            return known;
        }
        let operands: Vec<_> = value.operands().map(|operand| self.with_global_id(operand, builder, made)).collect();
        let new = match (Primitive::called_by(value), value.opcode().expect("an instruction")) {
            (Some(Primitive::Query(Query::GroupId, _)), _) => Value::i64(0),
            (Some(_), _) => self.global_id,
            (_, Opcode::Gep) => builder.gep(value.gep_type(), operands[0], &operands[1..]),
            (_, Opcode::Trunc) => builder.cast(Opcode::Trunc, operands[0], value.ty()),
            (_, Opcode::Or) => builder.add(operands[0], operands[1]),
            (_, opcode) => builder.binary(opcode, operands[0], operands[1]),
        };
        *made.entry(value).or_insert(new)
    }
}
