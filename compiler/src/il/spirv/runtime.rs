//! Pipes and device events, as calls of the functions that clang would call. All their handles are global pointers.

use spirv::Op;

use super::operation::{Instruction, Operation, Words, require, typed_as};
use super::{Reader, Result};
use crate::il::space::Space;
use crate::llvm::{Opcode, Type, Value};

/// What a function takes an operand as.
#[derive(Clone, Copy)]
pub enum Operand {
    Handle,
    Int,
    Pointer(Space),
}

use Operand::{Handle, Int};

pub const GENERIC: Operand = Operand::Pointer(Space::Generic);

pub fn global_handle() -> Type {
    Type::pointer(Space::Global as u32)
}

impl Reader<'_> {
    pub(super) fn runtime_value(&mut self, Operation { op, operands, .. }: Operation) -> Result<Option<Value>> {
        let (int, handle, truth) = (Type::int(32), global_handle(), Type::int(1));
        let (name, result, kinds): (_, _, &[_]) = match op {
            Op::ReadPipe => ("__read_pipe_2", int, &[Handle, GENERIC, Int, Int]),
            Op::WritePipe => ("__write_pipe_2", int, &[Handle, GENERIC, Int, Int]),
            Op::ReservedReadPipe => ("__read_pipe_4", int, &[Handle, Handle, Int, GENERIC, Int, Int]),
            Op::ReservedWritePipe => ("__write_pipe_4", int, &[Handle, Handle, Int, GENERIC, Int, Int]),
            Op::ReserveReadPipePackets => ("__reserve_read_pipe", handle, &[Handle, Int, Int, Int]),
            Op::ReserveWritePipePackets => ("__reserve_write_pipe", handle, &[Handle, Int, Int, Int]),
            Op::GroupReserveReadPipePackets | Op::GroupReserveWritePipePackets => {
                let end = if op == Op::GroupReserveReadPipePackets { "read" } else { "write" };
                let name = format!("__{}_reserve_{end}_pipe", self.group(operands)?);
                return self.call_with(&name, handle, operands.skip(1), &[Handle, Int, Int, Int]).map(Some);
            }
            Op::IsValidReserveId => ("_Z19is_valid_reserve_id13ocl_reserveid", truth, &[Handle]),
            // Both ends get the same answers.
            Op::GetNumPipePackets => ("__get_pipe_num_packets_ro", int, &[Handle, Int, Int]),
            Op::GetMaxPipePackets => ("__get_pipe_max_packets_ro", int, &[Handle, Int, Int]),
            Op::GetDefaultQueue => ("_Z17get_default_queuev", handle, &[]),
            Op::CreateUserEvent => ("_Z17create_user_eventv", handle, &[]),
            Op::IsValidEvent => ("_Z14is_valid_event12ocl_clkevent", truth, &[Handle]),
            Op::EnqueueMarker => {
                let pointer = if Space::Generic.number(self.target) == 0 { "P" } else { "PU3AS4" };
                let name = format!("_Z14enqueue_marker9ocl_queuej{pointer}K12ocl_clkevent{pointer}S0_");
                return self.call_with(&name, int, operands, &[Handle, Int, GENERIC, GENERIC]).map(Some);
            }
            _ => return Ok(None),
        };
        self.call_with(name, result, operands, kinds).map(Some)
    }

    /// False if the instruction is not one of these, which have no result.
    pub(super) fn runtime_effect(&mut self, Instruction { op, mut operands, .. }: Instruction) -> Result<bool> {
        const COMMIT: &[Operand] = &[Handle, Handle, Int, Int];
        let (name, kinds): (String, &[_]) = match op {
            Op::CommitReadPipe => ("__commit_read_pipe".into(), COMMIT),
            Op::CommitWritePipe => ("__commit_write_pipe".into(), COMMIT),
            Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                let (group, end) =
                    (self.group(operands)?, if op == Op::GroupCommitReadPipe { "read" } else { "write" });
                operands = operands.skip(1);
                (format!("__{group}_commit_{end}_pipe"), COMMIT)
            }
            Op::RetainEvent => ("_Z12retain_event12ocl_clkevent".into(), &[Handle]),
            Op::ReleaseEvent => ("_Z13release_event12ocl_clkevent".into(), &[Handle]),
            Op::SetUserEventStatus => ("_Z21set_user_event_status12ocl_clkeventi".into(), &[Handle, Int]),
            Op::CaptureEventProfilingInfo => (
                "_Z28capture_event_profiling_info12ocl_clkeventiPU3AS1v".into(),
                &[Handle, Int, Operand::Pointer(Space::Global)],
            ),
            _ => return Ok(false),
        };
        self.call_with(&name, Type::void(), operands, kinds).map(|_| true)
    }

    fn call_with(&mut self, name: &str, result: Type, operands: Words, kinds: &[Operand]) -> Result<Value> {
        let arguments = self.operands_as(operands, kinds)?;
        self.call_runtime(name, result, &arguments)
    }

    /// The first operands, one for each of `kinds`.
    pub(super) fn operands_as(&mut self, operands: Words, kinds: &[Operand]) -> Result<Vec<Value>> {
        let convert = |(index, &kind)| match kind {
            Handle => typed_as(self.operand(operands, index)?, global_handle()),
            Int => self.scalar_integer(operands, index).map(|value| self.builder.resize(value, Type::int(32), false)),
            Operand::Pointer(space) => {
                let pointer = self.typed(operands.get(index)?)?;
                let given = self.pointee(pointer.ty)?.0;
                require(given == space || space == Space::Generic, || format!("expected a {space:?} pointer"))?;
                Ok(self.builder.cast(Opcode::AddrSpaceCast, pointer.value, Type::pointer(space.number(self.target))))
            }
        };
        kinds.iter().enumerate().map(convert).collect()
    }

    pub(super) fn call_runtime(&self, name: &str, result: Type, arguments: &[Value]) -> Result<Value> {
        let ty = Type::function(result, &arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
        let function = self.module.declare(name, ty);
        require(function.content_type() == ty, || format!("the module has its own '{name}'"))?;
        function.set_calling_convention(crate::il::convention(self.target));
        function.add_attribute(crate::llvm::Place::Function, "convergent", 0);
        Ok(self.builder.call(function, arguments))
    }
}
