//! A kernel that is ready to run, and the groups that it can take.

use std::sync::Arc;

use amdocl_abi::check::Catalog;
use amdocl_abi::cpu::{Entry, Needs};
use amdocl_abi::kernel::KernelCode;

use super::code::Code;
use super::launch;
use super::variants::Tuner;
use crate::device::{DeviceInfo, Error, Executable, Result};
use crate::toolchain::Recipe;

/// For the frames below a kernel's, thread-local storage and signal handlers.
pub const STACK_MARGIN_BYTES: u64 = 128 << 10;

pub struct Kernel {
    pub entry: Entry,
    pub needs: Needs,
    pub max_group_size: usize,
    pub compute_units: usize,
    pub tuner: Option<Arc<Tuner>>,
    pub catalog: Option<Catalog>,
    pub _code: Option<Arc<Code>>,
}

impl Kernel {
    pub fn load(code: &KernelCode, recipe: Option<Recipe>, device: &DeviceInfo, stack_bytes: usize) -> Result<Kernel> {
        let failed = |why: String| Error::OutOfResources(format!("cannot load kernel {}: {why}", code.name));
        let needs = code.cpu.ok_or_else(|| failed("it is not code for a CPU".into()))?;
        let loaded = Code::load(code).map_err(|error| failed(error.source().unwrap_or(&*error).to_string()))?;
        let limit = device.max_group_size.min(code.max_group_size as usize);
        let max_group_size =
            if needs.stack_bytes.saturating_add(STACK_MARGIN_BYTES) > stack_bytes as u64 { 0 } else { limit };
        Ok(Kernel {
            entry: loaded.entry,
            needs,
            max_group_size,
            compute_units: device.compute_units as usize,
            tuner: recipe.and_then(|recipe| Tuner::new(code, &loaded, recipe, device.compute_units as usize)),
            catalog: code.catalog.clone(),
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
