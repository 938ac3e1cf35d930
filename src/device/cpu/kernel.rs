//! A kernel that is ready to run, and the groups that it can take.

use std::sync::Arc;

use amdocl_abi::cpu::{Entry, MAX_GROUP_PRIVATE_BYTES, Needs};
use amdocl_abi::kernel::KernelCode;

use super::code::Code;
use super::launch;
use crate::device::{DeviceInfo, Error, Executable, Result};

/// For the frames below a kernel's, thread-local storage and signal handlers.
pub const STACK_MARGIN_BYTES: u64 = 128 << 10;

pub struct Kernel {
    pub entry: Entry,
    pub needs: Needs,
    pub max_group_size: usize,
    pub compute_units: usize,
    pub _code: Option<Arc<Code>>,
}

impl Kernel {
    pub fn load(code: &KernelCode, device: &DeviceInfo, stack_bytes: usize) -> Result<Kernel> {
        let failed = |why: String| Error::OutOfResources(format!("cannot load kernel {}: {why}", code.name));
        let needs = code.cpu.ok_or_else(|| failed("it is not code for a CPU".into()))?;
        let loaded = Code::load(code).map_err(|error| failed(error.source().unwrap_or(&*error).to_string()))?;
        let limit = device.max_group_size.min(code.max_group_size as usize);
        let max_group_size = limit.min(largest_group(&needs, stack_bytes as u64));
        Ok(Kernel {
            entry: loaded.entry,
            needs,
            max_group_size,
            compute_units: device.compute_units as usize,
            _code: Some(loaded),
        })
    }
}

impl Executable for Kernel {
    fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    fn suggest_group_size(&self, global_size: [usize; 3], must_divide: bool) -> [usize; 3] {
        launch::suggest_group_size(self, global_size, must_divide)
    }
}

/// The largest group that fits whatever its shape. A column takes a whole vector for each work-item.
fn largest_group(needs: &Needs, stack_bytes: u64) -> usize {
    let vectors = MAX_GROUP_PRIVATE_BYTES / needs.vector_bytes.max(1);
    if vectors == 0 || needs.stack_bytes.saturating_add(STACK_MARGIN_BYTES) > stack_bytes {
        0
    } else if needs.has_barriers {
        1 << vectors.ilog2()
    } else {
        usize::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_memory_lowers_the_group_size_and_then_refuses_the_kernel() {
        let needs = Needs { width: 8, vector_bytes: 3 << 20, has_barriers: true, ..Needs::default() };
        assert_eq!(largest_group(&needs, 8 << 20), 16);
        assert!(needs.private_bytes([1, 4, 4]) <= MAX_GROUP_PRIVATE_BYTES);
        assert_eq!(largest_group(&Needs { has_barriers: false, ..needs }, 8 << 20), usize::MAX);
        assert_eq!(largest_group(&Needs { vector_bytes: 65 << 20, ..needs }, 8 << 20), 0);
        assert_eq!(largest_group(&Needs { stack_bytes: 8 << 20, ..needs }, 8 << 20), 0);
    }
}
