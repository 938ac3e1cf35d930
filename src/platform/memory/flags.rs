//! The rules for `cl_mem_flags`.

use std::fmt;

use opencl_sys::*;

use super::Access;
use crate::platform::Result;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: cl_mem_flags {
        const READ_WRITE = CL_MEM_READ_WRITE;
        const WRITE_ONLY = CL_MEM_WRITE_ONLY;
        const READ_ONLY = CL_MEM_READ_ONLY;
        const USE_HOST_PTR = CL_MEM_USE_HOST_PTR;
        const ALLOC_HOST_PTR = CL_MEM_ALLOC_HOST_PTR;
        const COPY_HOST_PTR = CL_MEM_COPY_HOST_PTR;
        const HOST_WRITE_ONLY = CL_MEM_HOST_WRITE_ONLY;
        const HOST_READ_ONLY = CL_MEM_HOST_READ_ONLY;
        const HOST_NO_ACCESS = CL_MEM_HOST_NO_ACCESS;
        const IMMUTABLE = CL_MEM_IMMUTABLE_EXT;
    }
}

const KERNEL_ACCESS: Flags = Flags::READ_WRITE.union(Flags::WRITE_ONLY).union(Flags::READ_ONLY);
const HOST_ACCESS: Flags = Flags::HOST_WRITE_ONLY.union(Flags::HOST_READ_ONLY).union(Flags::HOST_NO_ACCESS);
const BACKING: Flags = Flags::USE_HOST_PTR.union(Flags::ALLOC_HOST_PTR).union(Flags::COPY_HOST_PTR);

/// As C spells them.
impl fmt::Display for Flags {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |(name, flag)| format!("CL_MEM_{name}{}", if flag == Flags::IMMUTABLE { "_EXT" } else { "" });
        out.write_str(&self.iter_names().map(spell).collect::<Vec<_>>().join(" | "))
    }
}

impl Flags {
    pub fn parse(bits: cl_mem_flags) -> Result<Flags> {
        let flags =
            Flags::from_bits(bits).ok_or_else(|| error!(CL_INVALID_VALUE, "`flags` {bits:#x} has unknown bits"))?;
        let use_and = |other| Flags::USE_HOST_PTR | other;
        for exclusive in [KERNEL_ACCESS, HOST_ACCESS, use_and(Flags::ALLOC_HOST_PTR), use_and(Flags::COPY_HOST_PTR)] {
            let given = flags & exclusive;
            ensure!(given.bits().count_ones() <= 1, CL_INVALID_VALUE, "`flags` has {given}, which exclude each other");
        }
        flags.check_immutable_with(flags)?;
        Ok(flags)
    }

    fn check_immutable_with(self, asked: Flags) -> Result<()> {
        let writing = asked & (Flags::READ_WRITE | Flags::WRITE_ONLY | Flags::HOST_WRITE_ONLY);
        ensure!(
            self.is_mutable() || writing.is_empty(),
            CL_INVALID_VALUE,
            "`flags` has {writing}, which immutable memory cannot be"
        );
        Ok(())
    }

    /// The flags of a view that asks for `self`: it may narrow its parent's access, and inherits the rest.
    pub(in crate::platform) fn within(self, parent: Flags) -> Result<Flags> {
        ensure!(
            !self.intersects(BACKING),
            CL_INVALID_VALUE,
            "`flags` has {}, which only the parent can say",
            self & BACKING
        );
        parent.check_immutable_with(self)?;
        let inherit = |group| if self.intersects(group) { self & group } else { parent & group };
        let flags = inherit(KERNEL_ACCESS) | inherit(HOST_ACCESS) | inherit(BACKING) | inherit(Flags::IMMUTABLE);
        let rights = [Flags::kernel_reads, Flags::kernel_writes, Flags::host_reads, Flags::host_writes];
        let widens = rights.iter().any(|has| has(flags) && !has(parent));
        ensure!(!widens, CL_INVALID_VALUE, "`flags` has {self}, which allows more than the parent's {parent}");
        Ok(flags)
    }

    pub fn check_has_no_backing(self) -> Result<()> {
        ensure!(
            !self.intersects(BACKING),
            CL_INVALID_VALUE,
            "`flags` has {}, which external memory cannot be",
            self & BACKING
        );
        Ok(())
    }

    pub fn takes_host_pointer(self) -> bool {
        self.intersects(Flags::USE_HOST_PTR | Flags::COPY_HOST_PTR)
    }

    pub fn kernel_reads(self) -> bool {
        !self.contains(Flags::WRITE_ONLY)
    }

    pub fn kernel_writes(self) -> bool {
        !self.intersects(Flags::READ_ONLY | Flags::IMMUTABLE)
    }

    /// What a kernel does to memory that it has a `global` pointer to. Writing to `CL_MEM_READ_ONLY` memory is a common
    /// mistake that other drivers forgive, so what the code shows counts for more than the flag.
    pub(in crate::platform) fn kernel_access(self, is_written: bool) -> Access {
        match (is_written && self.is_mutable(), self.kernel_writes()) {
            (true, _) => Access::Update,
            (false, true) => Access::LikelyRead,
            (false, false) => Access::Read,
        }
    }

    pub fn is_mutable(self) -> bool {
        !self.contains(Flags::IMMUTABLE)
    }

    pub fn host_reads(self) -> bool {
        !self.intersects(Flags::HOST_WRITE_ONLY | Flags::HOST_NO_ACCESS)
    }

    pub fn host_writes(self) -> bool {
        !self.intersects(Flags::HOST_READ_ONLY | Flags::HOST_NO_ACCESS | Flags::IMMUTABLE)
    }
}
