//! Programs made from SPIR-V.

use std::collections::{BTreeMap, HashMap};

use amdocl_abi::il::SpirV;
use opencl_sys::*;

use crate::platform::{Result, require_room};
use crate::sync::Mutex;

/// A SPIR-V module, and the values given to its specialization constants so far.
pub struct Specializable {
    pub bytes: Vec<u8>,
    sizes: HashMap<u32, usize>,
    values: Mutex<BTreeMap<u32, Vec<u8>>>,
}

impl Specializable {
    pub fn new(bytes: &[u8]) -> Result<Specializable> {
        require_room("`il`", bytes.len())?;
        let sizes =
            SpirV::parse(bytes).map_err(|why| error!(CL_INVALID_VALUE, "`il` cannot be read: {why}"))?.constant_sizes();
        Ok(Specializable { bytes: bytes.to_vec(), sizes, values: Mutex::new(BTreeMap::new()) })
    }

    /// `value` is called once `size` is known to be right.
    pub fn set(&self, id: u32, size: usize, value: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let &expected = self
            .sizes
            .get(&id)
            .ok_or_else(|| error!(CL_INVALID_SPEC_ID, "`spec_id` is {id}, and no constant in `program` has it"))?;
        ensure!(size == expected, CL_INVALID_VALUE, "`spec_size` is {size}, and the constant has {expected} bytes");
        self.values.lock().insert(id, value()?);
        Ok(())
    }

    pub(super) fn values(&self) -> Vec<(u32, Vec<u8>)> {
        self.values.lock().clone().into_iter().collect()
    }
}
