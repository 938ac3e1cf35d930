//! Alias scopes, by which an access promises LLVM that it never touches what certain other accesses do.

use llvm_sys::core::*;

use super::annotations::{metadata_kind, node};
use super::context::current;
use super::{Note, Value, ffi};

/// The metadata that lists the scopes which an access is in, and those which it stays out of.
const INSIDE: &str = "alias.scope";
const APART: &str = "noalias";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(Value);

impl Scope {
    /// Equal names give the same scope. All scopes made here are in one domain.
    pub fn named(name: &str) -> Scope {
        let scope = node(&[Note::Text(name.into()), Note::List(vec![Note::Text("objects".into())])]);
        Scope(Value(ffi!(LLVMMetadataAsValue(current(), scope))))
    }
}

/// What one access promises.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scopes {
    pub inside: Vec<Scope>,
    pub apart: Vec<Scope>,
}

impl Scopes {
    /// This is LLVM's own rule, for scopes of one domain.
    pub fn may_alias(&self, other: &Scopes) -> bool {
        self.inside.is_empty() || !self.inside.iter().all(|scope| other.apart.contains(scope))
    }
}

impl Value {
    pub fn scopes(self) -> Scopes {
        let list = |name| {
            let Some(list) = Value::maybe(ffi!(LLVMGetMetadata(self.of(LLVMIsAInstruction), metadata_kind(name))))
            else {
                return Vec::new();
            };
            let mut members = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(list.0)) as usize];
            ffi!(LLVMGetMDNodeOperands(list.0, members.as_mut_ptr()));
            members.into_iter().map(|member| Scope(Value(member))).collect()
        };
        Scopes { inside: list(INSIDE), apart: list(APART) }
    }

    /// Adds to the promises that an instruction makes already.
    pub fn add_scopes(self, new: &Scopes) {
        let old = self.scopes();
        for (name, old, new) in [(INSIDE, old.inside, &new.inside), (APART, old.apart, &new.apart)] {
            let all = old.iter().chain(new.iter().filter(|scope| !old.contains(scope)));
            let mut members: Vec<_> = all.map(|scope| ffi!(LLVMValueAsMetadata(scope.0.0))).collect();
            if !members.is_empty() {
                let list = ffi!(LLVMMDNodeInContext2(current(), members.as_mut_ptr(), members.len()));
                ffi!(LLVMSetMetadata(self.0, metadata_kind(name), LLVMMetadataAsValue(current(), list)));
            }
        }
    }
}
