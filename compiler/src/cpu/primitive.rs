//! The *primitives*: functions such as the ids, the barrier and the shuffle, which the built-in library calls but does
//! not define. This back end replaces each call with code.

use crate::llvm::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    LocalId,
    GroupId,
    GlobalId,
    LocalSize,
    EnqueuedLocalSize,
    NumGroups,
    GlobalSize,
    GlobalOffset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// A query and its dimension.
    Query(Query, usize),
    WorkDim,
    Variables,
    PrintfBuffer,
    Nursery,
    IsLocal,
    IsPrivate,
    Barrier,
    /// Where work-items that took different barriers wait for each other. The back end itself puts these in.
    Join,
    SubGroupSize,
    SubGroupId,
    Lane,
    Ballot,
    Shuffle,
    SubGroupBarrier,
}

impl Primitive {
    pub fn called_by(instruction: Value) -> Option<Primitive> {
        Primitive::of_function(instruction.callee()?)
    }

    pub fn of_function(function: Value) -> Option<Primitive> {
        let name = function.name();
        Some(match name.strip_prefix("__amdocl_")? {
            "work_dim" => Primitive::WorkDim,
            "variables" => Primitive::Variables,
            "printf_buffer" => Primitive::PrintfBuffer,
            "nursery" => Primitive::Nursery,
            "is_local" => Primitive::IsLocal,
            "is_private" => Primitive::IsPrivate,
            "barrier" => Primitive::Barrier,
            "join" => Primitive::Join,
            "sub_group_size" => Primitive::SubGroupSize,
            "sub_group_id" => Primitive::SubGroupId,
            "lane" => Primitive::Lane,
            "ballot" => Primitive::Ballot,
            "shuffle" => Primitive::Shuffle,
            "sub_group_barrier" => Primitive::SubGroupBarrier,
            name => {
                let (query, dimension) = name.rsplit_once('_')?;
                let query = match query {
                    "local_id" => Query::LocalId,
                    "group_id" => Query::GroupId,
                    "global_id" => Query::GlobalId,
                    "local_size" => Query::LocalSize,
                    "enqueued_local_size" => Query::EnqueuedLocalSize,
                    "num_groups" => Query::NumGroups,
                    "global_size" => Query::GlobalSize,
                    "global_offset" => Query::GlobalOffset,
                    _ => return None,
                };
                Primitive::Query(query, dimension.parse().ok().filter(|&dimension| dimension < 3)?)
            }
        })
    }

    /// Its result depends only on the work-item and its arguments, so it may be moved, repeated or dropped.
    pub fn is_pure(self) -> bool {
        !self.ends_region() && !matches!(self, Primitive::Ballot | Primitive::Shuffle | Primitive::SubGroupBarrier)
    }

    pub fn ends_region(self) -> bool {
        matches!(self, Primitive::Barrier | Primitive::Join)
    }

    pub fn needs_sub_groups(self) -> bool {
        use Primitive::*;
        matches!(self, SubGroupId | Lane | Ballot | Shuffle | SubGroupBarrier)
    }

    /// Whether a kernel that calls it can tell how its work-items are grouped.
    pub fn reveals_group(self) -> bool {
        match self {
            Primitive::Query(query, _) => !matches!(query, Query::GlobalId | Query::GlobalSize | Query::GlobalOffset),
            Primitive::Barrier => true,
            other => other.needs_sub_groups(),
        }
    }
}
