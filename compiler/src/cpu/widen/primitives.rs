//! Lowers the library's primitives.

use std::mem::offset_of;

use amdocl_abi::cpu::Launch;

use super::{Wide, Widener};
use crate::cpu::ir::GLOBAL_SPACE;
use crate::cpu::primitive::{Primitive, Query};
use crate::llvm::{IntPredicate, Opcode, Type, Value};

impl Widener<'_> {
    pub(super) fn primitive(&self, primitive: Primitive, operands: &[Wide]) -> Wide {
        let (builder, frame) = (self.builder, self.frame);
        let global_pointer =
            |field| builder.cast(Opcode::IntToPtr, frame.launch_field(field), Type::pointer(GLOBAL_SPACE));
        Wide::Uniform(match primitive {
            Primitive::Query(query, dimension) => return self.query(query, dimension),
            Primitive::WorkDim => {
                builder.resize(frame.launch_field(offset_of!(Launch, dimensions)), Type::int(32), false)
            }
            Primitive::Variables => global_pointer(offset_of!(Launch, variables)),
            Primitive::PrintfBuffer => global_pointer(offset_of!(Launch, printf_buffer)),
            Primitive::Nursery => frame.launch_field(offset_of!(Launch, nursery)),
            Primitive::IsLocal => {
                return self.lies_in(&operands[0], frame.local, frame.launch_field(offset_of!(Launch, local_bytes)));
            }
            Primitive::IsPrivate => {
                return self.lies_in(&operands[0], self.vector.record, Value::i64(self.analysis.arrays.bytes() as i64));
            }
            Primitive::SubGroupId => {
                let first = builder.resize(self.vector.first, Type::int(32), false);
                builder.binary(Opcode::UDiv, first, Value::i32(self.width as i32))
            }
            Primitive::Lane => return Wide::exact(Value::i32(0), 1),
            Primitive::Ballot => {
                builder.resize(self.bits(self.active_where(self.lanes(&operands[0]))), Type::int(64), false)
            }
            Primitive::Shuffle => return self.shuffle(&operands[0], &operands[1]),
            // A barrier is the end of its region, and the lanes of a sub-group run in step anyway.
            Primitive::Barrier | Primitive::Join | Primitive::SubGroupBarrier => Value::bool(false),
            Primitive::SubGroupSize => unreachable!("it has been made a constant"),
        })
    }

    fn query(&self, query: Query, dimension: usize) -> Wide {
        let (builder, local_id) = (self.builder, &self.vector.local_id[dimension]);
        let of_launch = |field: usize| self.frame.launch_field(field + dimension * size_of::<u64>());
        Wide::Uniform(match query {
            Query::LocalId => return local_id.clone(),
            Query::GlobalId => {
                let origin = self.group.origin[dimension];
                let (first, stride) = local_id.line();
                let first = builder.add(origin, first);
                let Wide::Likely { holds, lanes, .. } = *local_id else { return Wide::exact(first, stride) };
                return Wide::Likely {
                    first,
                    stride,
                    holds,
                    lanes: builder.add(builder.splat(origin, self.width), lanes),
                };
            }
            Query::GroupId => self.group.id[dimension],
            Query::LocalSize => self.group.size[dimension],
            Query::EnqueuedLocalSize => of_launch(offset_of!(Launch, group_size)),
            Query::NumGroups => of_launch(offset_of!(Launch, group_count)),
            Query::GlobalSize => of_launch(offset_of!(Launch, global_size)),
            Query::GlobalOffset => of_launch(offset_of!(Launch, global_offset)),
        })
    }

    fn lies_in(&self, pointer: &Wide, start: Value, bytes: Value) -> Wide {
        let builder = self.builder;
        let number = |pointer: Value| builder.cast(Opcode::PtrToInt, pointer, pointer.ty().with_scalar(Type::int(64)));
        let test = |pointer, start, bytes| {
            builder.compare(IntPredicate::LLVMIntULT, builder.sub(number(pointer), number(start)), bytes)
        };
        match *pointer {
            Wide::Uniform(pointer) => Wide::Uniform(test(pointer, start, bytes)),
            _ => Wide::Varying(vec![test(
                self.lanes(pointer),
                builder.splat(start, self.width),
                builder.splat(bytes, self.width),
            )]),
        }
    }

    /// The code generator turns a vector of extractions into one permutation.
    fn shuffle(&self, value: &Wide, source: &Wide) -> Wide {
        let builder = self.builder;
        if value.is_uniform() {
            return value.clone();
        }
        let lanes = builder.freeze(self.lanes(value));
        let wrapped = |source: Value| builder.and(source, source.ty().constant((self.width - 1).into()));
        if let Wide::Uniform(source) = *source {
            return Wide::Uniform(builder.extract_element(lanes, wrapped(source)));
        }
        let sources = wrapped(builder.freeze(self.lanes(source)));
        let fill = |result, lane| {
            builder.insert_element(result, builder.extract_element(lanes, builder.extract_element(sources, lane)), lane)
        };
        Wide::Varying(vec![(0..self.width as i32).map(Value::i32).fold(lanes.ty().poison(), fill)])
    }
}
