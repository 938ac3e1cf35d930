//! Turns a compare-and-swap that adds to a float into the atomic addition that it stands for.
//!
//! OpenCL C long had no such addition, so programs spell it out: read the float, add, swap, and try again if someone was
//! faster. Lanes in lock step would make each other fail, so a kernel with such a loop would run one work-item at a time.
//! The addition gives the outcome in which the first try succeeds, and the code for further tries falls away.

use std::collections::HashMap;

use crate::cpu::ir::is_arithmetic;
use crate::llvm::{AtomicOp, Builder, IntPredicate, Opcode, Type, Value};

/// Returns whether it found any. It leaves constant branches and dead code behind.
pub fn recognize(function: Value) -> bool {
    let swaps: Vec<_> = function.instructions().filter(|it| it.opcode() == Some(Opcode::CmpXchg)).collect();
    let mut has_found = false;
    for addition in swaps.into_iter().filter_map(Addition::of) {
        addition.replace();
        has_found = true;
    }
    has_found
}

struct Addition {
    swap: Value,
    /// What the work-item believes the memory to hold: a load, or the phi of a loop of tries.
    guess: Value,
    operation: AtomicOp,
    amount: Value,
    /// What is computed from the guess before the swap, in order.
    derived: Vec<Value>,
}

impl Addition {
    fn of(swap: Value) -> Option<Addition> {
        let (guess, sum) = (without_casts(swap.operand(1)), without_casts(swap.operand(2)));
        let is_guess = |side: u32| without_casts(sum.operand(side)) == guess;
        let (operation, amount) = match sum.opcode()? {
            Opcode::FAdd if is_guess(0) != is_guess(1) => {
                (AtomicOp::LLVMAtomicRMWBinOpFAdd, sum.operand(is_guess(0).into()))
            }
            Opcode::FSub if is_guess(0) && !is_guess(1) => (AtomicOp::LLVMAtomicRMWBinOpFSub, sum.operand(1)),
            _ => return None,
        };
        let is_current = match guess.opcode()? {
            Opcode::Load => guess.operand(0) == swap.operand(0),
            Opcode::AtomicRmw => only_reads(guess) && guess.operand(0) == swap.operand(0),
            Opcode::Phi => only_retries(swap, guess),
            _ => false,
        };
        if !is_current || guess.block() != swap.block() || ![32, 64].map(Type::float).contains(&sum.ty()) {
            return None;
        }
        // The guess is going to be read where the swap is, so nothing in between may write memory or need it sooner.
        let mut derived = Vec::new();
        for between in
            std::iter::successors(guess.next_instruction(), |it| it.next_instruction()).take_while(|&it| it != swap)
        {
            let needs_guess = between.operands().any(|operand| operand == guess || derived.contains(&operand));
            if needs_guess && (between == sum || between.opcode() == Some(Opcode::BitCast)) {
                derived.push(between);
            } else if needs_guess || !has_no_effect(between) {
                return None;
            }
        }
        Some(Addition { swap, guess, operation, amount, derived })
    }

    fn replace(self) {
        let Addition { swap, guess, operation, amount, derived } = self;
        let builder = Builder::before(swap);
        let old = builder.atomic_update(operation, swap.operand(0), amount);
        let mut new = HashMap::from([(guess, builder.cast(Opcode::BitCast, old, guess.ty()))]);
        for &value in &derived {
            let operands: Vec<_> = value.operands().map(|it| new.get(&it).copied().unwrap_or(it)).collect();
            new.insert(value, builder.copy(value, &operands));
        }
        let found = builder.insert_value(swap.ty().poison(), new[&swap.operand(1)], 0);
        new.insert(swap, builder.insert_value(found, Value::bool(true), 1));
        for value in [swap].into_iter().chain(derived.into_iter().rev()).chain([guess]) {
            value.replace_uses_with(new[&value]);
            value.erase();
        }
    }
}

/// Whether the swap's block does nothing but repeat it until it succeeds, each time with what was last seen in memory.
fn only_retries(swap: Value, guess: Value) -> bool {
    let block = swap.block();
    let is_part = |value: Value, index: u32| {
        value.opcode() == Some(Opcode::ExtractValue) && value.operand(0) == swap && value.member_path() == [index]
    };
    let is_success = |test: Value| {
        let is_equality = test.opcode() == Some(Opcode::ICmp) && test.int_predicate() == IntPredicate::LLVMIntEQ;
        let compares = |side: u32| is_part(test.operand(side), 0) && test.operand(1 - side) == swap.operand(1);
        is_part(test, 1) || (is_equality && (compares(0) || compares(1)))
    };
    let was_found = |value: Value| {
        let keeps_on_success = value.opcode() == Some(Opcode::Select) && is_success(value.operand(0));
        is_part(without_casts(if keeps_on_success { value.operand(2) } else { value }), 0)
    };
    block.phis().eq([guess])
        && block.terminator().condition().is_some_and(is_success)
        && block.successors().map(|to| to == block).eq([false, true])
        && guess.incoming().all(|(value, from)| from != block || was_found(value))
        && block.instructions().all(|it| it == swap || it == guess || it.is_terminator() || has_no_effect(it))
}

/// Before OpenCL 2.0 an atomic load was written as adding 0, which LLVM turns into this.
fn only_reads(update: Value) -> bool {
    update.atomic_op() == AtomicOp::LLVMAtomicRMWBinOpOr && update.operand(1).as_int() == Some(0)
}

fn has_no_effect(instruction: Value) -> bool {
    let is_plain_load =
        instruction.opcode() == Some(Opcode::Load) && !instruction.is_volatile() && !instruction.is_atomic();
    is_arithmetic(instruction) || is_plain_load
}

fn without_casts(value: Value) -> Value {
    if value.opcode() == Some(Opcode::BitCast) { without_casts(value.operand(0)) } else { value }
}
