//! Atomics, fences and barriers. A scope or an order that is no constant is taken at its strongest.

use spirv::{MemorySemantics, Op, Scope};

use super::operation::{Instruction, Operation, Words};
use super::{Reader, Result};
use crate::il::space::Space;
use crate::llvm::{Type, Value};
use crate::program::type_name;

impl Reader<'_> {
    pub(super) fn atomic(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Option<Value>> {
        let (function, operand) = match op {
            Op::AtomicLoad => ("load", ""),
            Op::AtomicExchange => ("exchange", "a1, "),
            Op::AtomicIIncrement => ("fetch_add", "1, "),
            Op::AtomicIDecrement => ("fetch_sub", "1, "),
            Op::AtomicIAdd | Op::AtomicFAddEXT => ("fetch_add", "a1, "),
            Op::AtomicISub => ("fetch_sub", "a1, "),
            Op::AtomicSMin | Op::AtomicUMin | Op::AtomicFMinEXT => ("fetch_min", "a1, "),
            Op::AtomicSMax | Op::AtomicUMax | Op::AtomicFMaxEXT => ("fetch_max", "a1, "),
            Op::AtomicAnd => ("fetch_and", "a1, "),
            Op::AtomicOr => ("fetch_or", "a1, "),
            Op::AtomicXor => ("fetch_xor", "a1, "),
            Op::AtomicFlagTestAndSet => ("exchange", "1, "),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => ("compare_exchange_strong", ""),
            _ => return Ok(None),
        };
        let signed = matches!(op, Op::AtomicSMin | Op::AtomicSMax);
        let (object, scope, order) = self.atomic_access(operands, signed)?;
        let (expression, values) = if function == "compare_exchange_strong" {
            let rest = format!("{order}, {}, {scope}", self.order(operands, 3)?);
            // Whether or not the exchange happens, `a2` is left with what was found.
            (format!("(atomic_{function}_explicit({object}, &a2, a1, {rest}), a2)"), operands.skip(4))
        } else {
            (format!("atomic_{function}_explicit({object}, {operand}{order}, {scope})"), operands.skip(3))
        };
        self.in_c(op, &expression, &[&operands.0[..1], values.0].concat(), signed, ty.llvm).map(Some)
    }

    /// False if the instruction is none of the atomic stores, fences and barriers.
    pub(super) fn synchronize(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<bool> {
        let (statement, ids) = match op {
            Op::AtomicStore | Op::AtomicFlagClear => {
                let (object, scope, order) = self.atomic_access(operands, false)?;
                let value = if op == Op::AtomicStore { "a1" } else { "0" };
                let ids = [&operands.0[..1], operands.skip(3).0].concat();
                (format!("atomic_store_explicit({object}, {value}, {order}, {scope})"), ids)
            }
            Op::ControlBarrier => {
                let (group, scope, flags) = (self.group(operands)?, self.scope(operands, 1)?, self.flags(operands, 2)?);
                (format!("{group}_barrier({flags}, {scope})"), Vec::new())
            }
            Op::MemoryBarrier => {
                let (scope, flags, order) =
                    (self.scope(operands, 0)?, self.flags(operands, 1)?, self.order(operands, 1)?);
                (format!("atomic_work_item_fence({flags}, {order}, {scope})"), Vec::new())
            }
            // Copies are over before they return.
            Op::GroupWaitEvents => return Ok(true),
            _ => return Ok(false),
        };
        self.in_c(op, &statement, &ids, false, Type::void()).map(|_| true)
    }

    /// The object (made from `a0`), scope and order that every atomic instruction starts with.
    fn atomic_access(&mut self, operands: Words, signed: bool) -> Result<(String, &'static str, &'static str)> {
        let pointer = self.typed(operands.get(0)?)?.ty;
        let (space, content) = self.pointee(pointer)?;
        // C++ may put an atomic object anywhere, and OpenCL C reaches a private one only through a generic pointer.
        let space = if space == Space::Private { Space::Generic } else { space };
        let object = format!("(volatile {} atomic_{} *)a0", space.keyword(), type_name(content, signed));
        Ok((object, self.scope(operands, 1)?, self.order(operands, 2)?))
    }

    pub(super) fn known_scope(&mut self, operands: Words, index: usize) -> Result<Option<Scope>> {
        Ok(self.known(operands, index)?.and_then(|scope| Scope::from_u32(scope as u32)))
    }

    fn scope(&mut self, operands: Words, index: usize) -> Result<&'static str> {
        Ok(match self.known_scope(operands, index)? {
            Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation) => "memory_scope_work_group",
            Some(Scope::Device) => "memory_scope_device",
            _ => "memory_scope_all_devices",
        })
    }

    fn semantics(&mut self, operands: Words, index: usize) -> Result<MemorySemantics> {
        Ok(MemorySemantics::from_bits_truncate(self.known(operands, index)?.unwrap_or(-1) as u32))
    }

    fn order(&mut self, operands: Words, index: usize) -> Result<&'static str> {
        let semantics = self.semantics(operands, index)?;
        let orders = [
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, "memory_order_seq_cst"),
            (MemorySemantics::ACQUIRE_RELEASE, "memory_order_acq_rel"),
            (MemorySemantics::ACQUIRE, "memory_order_acquire"),
            (MemorySemantics::RELEASE, "memory_order_release"),
        ];
        Ok(orders.into_iter().find(|&(bit, _)| semantics.contains(bit)).map_or("memory_order_relaxed", |order| order.1))
    }

    /// OpenCL C's fence flags are the bits of the semantics, a byte lower.
    fn flags(&mut self, operands: Words, index: usize) -> Result<u32> {
        let memories = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        Ok((self.semantics(operands, index)? & memories).bits() >> 8)
    }
}
