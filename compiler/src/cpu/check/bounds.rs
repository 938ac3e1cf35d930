//! Puts a test before each access, so that one which would leave its object is reported to the driver and not made.

use std::mem::offset_of;

use amdocl_abi::check::{Deed, ObjectKind, Runtime};

use super::catalog::Numbering;
use super::insertion::{address, behind, unless};
use super::origins::Origin;
use super::runtime::Calls;
use super::touch::Touch;
use crate::cpu::ir::subroutine_called_by;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntULE};
use crate::llvm::{Builder, Module, Opcode, Place, Type, TypeKind, Value};

/// The alignment of `long16`, the largest type.
const STAND_IN_ALIGNMENT: u32 = 128;

pub struct Guards<'a> {
    pub module: &'a Module,
    pub calls: &'a Calls<'a>,
    pub numbering: &'a Numbering,
    /// A work-item that is refused goes on, unless the driver stops it: it reads zeros, and its writes are lost.
    pub may_go_on: bool,
}

impl Guards<'_> {
    /// Returns the object that the access then goes to.
    pub fn guard(&self, touch: &Touch, origin: Origin) -> Value {
        let (instruction, builder) = (touch.instruction, Builder::before(touch.instruction));
        let (address, bytes) = (address(&builder, touch.pointer), builder.resize(touch.bytes, Type::int(64), false));
        let fits = builder.and(
            builder.compare(LLVMIntULE, bytes, origin.bytes),
            builder.compare(LLVMIntULE, builder.sub(address, origin.start), builder.sub(origin.bytes, bytes)),
        );
        // An index that was never set must not make the branch undefined too.
        let is_allowed = builder.freeze(builder.or(fits, builder.compare(LLVMIntEQ, bytes, Value::i64(0))));
        let (allowed, builder) = unless(instruction, is_allowed);
        let site = self.numbering.site(touch.site.clone());
        let arguments = [site, address, bytes, origin.object, origin.start, origin.bytes];
        let stops = self.calls.ask(&builder, offset_of!(Runtime, refuse), Type::int(64), &arguments);
        if !self.may_go_on {
            stop(&builder);
            return origin.object;
        }
        let (operand, harmless) = match touch.bytes.as_int() {
            Some(bytes) => (touch.operand, self.stand_in(&builder, touch, bytes as u64)),
            // Only a copy or a fill has no fixed size, and that is its third operand.
            None => (2, touch.bytes.ty().zero()),
        };
        let (refused, stopped) = (builder.block(), instruction.block().function().append_block("stop"));
        builder.branch(builder.compare(LLVMIntEQ, stops, Value::i64(0)), instruction.block(), stopped);
        builder.move_to_end(stopped);
        stop(&builder);
        let either =
            |usual: Value, other| Builder::before(instruction).phi(usual.ty(), &[(usual, allowed), (other, refused)]);
        instruction.set_operand(operand, either(instruction.operand(operand), harmless));
        either(origin.object, self.numbering.object("nothing", ObjectKind::Trusted))
    }

    /// Memory for a refused access. What is only ever read stays zero.
    fn stand_in(&self, builder: &Builder, touch: &Touch, bytes: u64) -> Value {
        let name = format!("check.{}.{bytes}", if touch.site.deed == Deed::Read { "zeros" } else { "sink" });
        let variable = self.module.global(&name).unwrap_or_else(|| {
            let ty = Type::int(8).array(bytes);
            let variable = self.module.add_global(&name, ty, 0, Some(ty.zero()), false);
            variable.make_internal();
            variable.set_alignment(STAND_IN_ALIGNMENT);
            variable
        });
        builder.cast(Opcode::AddrSpaceCast, variable, touch.pointer.ty())
    }

    /// A stop in a subroutine ends its callers too, and nobody waits for ever for a work-item that was stopped.
    pub fn follow_stops(&self, instruction: Value) {
        let (builder, question) = if subroutine_called_by(instruction).is_some() {
            instruction.remove_attribute(Place::Function, "memory");
            (behind(instruction), offset_of!(Runtime, is_stopped))
        } else if instruction.is_atomic() || (instruction.is_volatile() && !instruction.ty().is_void()) {
            (Builder::before(instruction), offset_of!(Runtime, should_give_up))
        } else {
            return;
        };
        let goes_on = builder.compare(LLVMIntEQ, self.calls.ask(&builder, question, Type::int(64), &[]), Value::i64(0));
        stop(&unless(goes_on.next_instruction().expect("a terminator follows"), goes_on).1);
    }
}

fn stop(builder: &Builder) {
    let TypeKind::Function { result, .. } = builder.block().function().content_type().kind() else { unreachable!() };
    builder.ret((!result.is_void()).then(|| result.zero()));
}
