//! Branches and phis. Each SPIR-V block is one LLVM block.

use std::collections::HashSet;

use spirv::Op;

use super::operation::{Instruction, Words, typed_as};
use super::{Id, Reader, Result};
use crate::llvm::{Block, Type, Value};

impl Reader<'_> {
    fn block(&self, id: Id) -> Result<Block> {
        self.body.blocks.get(&id).copied().ok_or_else(|| format!("%{id} is not a block of this function"))
    }

    pub(super) fn end_block(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<()> {
        match op {
            Op::Branch => self.builder.jump(self.block(operands.get(0)?)?),
            Op::BranchConditional => {
                let condition = typed_as(self.operand(operands, 0)?, Type::int(1))?;
                self.builder.branch(condition, self.block(operands.get(1)?)?, self.block(operands.get(2)?)?);
            }
            Op::Switch => {
                let selector = self.scalar_integer(operands, 0)?;
                let bits = selector.ty().int_bits().expect("a scalar integer");
                let literal_words = bits.div_ceil(32) as usize;
                let case = |words| {
                    let label = selector.ty().constant(Words(words).number(bits)? as i64);
                    Ok((label, self.block(Words(words).get(literal_words)?)?))
                };
                let cases: Vec<_> = operands.skip(2).0.chunks(literal_words + 1).map(case).collect::<Result<_>>()?;
                self.builder.switch(selector, self.block(operands.get(1)?)?, &cases);
            }
            Op::Return => self.builder.ret(None),
            Op::ReturnValue => {
                let value = self.operand(operands, 0)?;
                self.builder.ret(Some(value));
            }
            Op::Unreachable => self.builder.unreachable(),
            _ => return Err("it cannot end a block".into()),
        }
        Ok(())
    }

    /// SPIR-V has an input for each predecessor, and LLVM one for each edge.
    pub(super) fn fill_phi(&mut self, phi: Value, inputs: Words) -> Result<()> {
        let mut seen = HashSet::new();
        for input in inputs.0.chunks(2).map(Words) {
            let (value, from) = (typed_as(self.operand(input, 0)?, phi.ty())?, self.block(input.get(1)?)?);
            if seen.insert(from) {
                from.successors().filter(|&to| to == phi.block()).for_each(|_| phi.add_incoming(value, from));
            }
        }
        Ok(())
    }
}
