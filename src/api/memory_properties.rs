//! The list of properties that a memory object is created with.

use super::prelude::*;

#[derive(Default)]
pub struct MemoryProperties {
    /// As the application gave them, with the final 0.
    pub words: Vec<cl_mem_properties>,
}

impl MemoryProperties {
    pub unsafe fn read(list: *const cl_mem_properties) -> Result<MemoryProperties> {
        let words = super::pointers::properties(list, &[CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT], CL_INVALID_PROPERTY)?;
        ensure!(
            words.get(1).is_none_or(|&value| value <= 1),
            CL_INVALID_PROPERTY,
            "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is not a `cl_bool`"
        );
        Ok(MemoryProperties { words })
    }
}
