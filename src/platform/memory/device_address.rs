//! Buffers that kernels may be given by address (`cl_ext_buffer_device_address`).
//!
//! No replica ever moves, so all it takes is to make them at once and to know them again by address.

use std::sync::Arc;

use opencl_sys::*;

use super::Buffer;
use crate::platform::Result;

impl Buffer {
    /// Does nothing for a buffer whose properties do not ask for it.
    pub fn fix_addresses(self: &Arc<Self>) -> Result<()> {
        if !self.has_fixed_addresses() {
            return Ok(());
        }
        let context = self.context.clone();
        let domains = context.devices.iter().map(|device| context.domains.of_device(device));
        let places: Vec<_> = domains.zip(self.device_addresses()?).collect();
        context.pointers.fixed.lock().extend(places.iter().map(|&place| (place, (self.size(), Arc::downgrade(self)))));
        self.destructors.push(move || {
            let mut fixed = context.pointers.fixed.lock();
            // The memory is free by now, so a newer buffer may have taken a place.
            for place in places {
                if fixed.get(&place).is_some_and(|(_, buffer)| buffer.strong_count() == 0) {
                    fixed.remove(&place);
                }
            }
        });
        Ok(())
    }

    /// One for each of the context's devices.
    pub fn device_addresses(&self) -> Result<Vec<u64>> {
        ensure!(
            self.parent.as_deref().unwrap_or(self).has_fixed_addresses(),
            CL_INVALID_OPERATION,
            "`memobj` was not created with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
        );
        self.context.devices.iter().map(|device| self.address(self.context.domains.of_device(device))).collect()
    }

    /// No property is named 1, so a value cannot pass for this one's name.
    fn has_fixed_addresses(&self) -> bool {
        self.properties.windows(2).any(|pair| pair == [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into()])
    }
}
