//! From an address that the application gives to the memory behind it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::storage::Storage;
use super::{Buffer, Shared};
use crate::platform::Result;
use crate::platform::domain::{DomainId, HOST};
use crate::sync::Mutex;

/// A context's memory that is known by address.
#[derive(Default)]
pub struct Pointers {
    /// An allocation keeps its context alive until it is freed, as a buffer does.
    pub(super) shared: Mutex<BTreeMap<u64, Arc<Shared>>>,
    /// Buffers with a fixed address in each domain.
    pub(super) fixed: Mutex<BTreeMap<(DomainId, u64), Fixed>>,
}

/// The size comes apart, because a buffer that was upgraded only to be measured might end under a lock.
type Fixed = (usize, Weak<Buffer>);

impl Pointers {
    pub fn find(&self, address: u64) -> Option<Arc<Shared>> {
        self.nearest(address).filter(|shared| address < shared.end())
    }

    fn nearest(&self, address: u64) -> Option<Arc<Shared>> {
        self.shared.lock().range(..=address).next_back().map(|(_, shared)| shared.clone())
    }

    /// What a kernel in `domain` reaches from an address. As in C, that may be just past the end.
    pub(in crate::platform) fn reach(&self, domain: DomainId, address: u64) -> Option<Arc<Buffer>> {
        let shared = self.nearest(address).filter(|shared| address <= shared.end() && shared.is_visible_in(domain));
        shared.map(|shared| shared.buffer.clone()).or_else(|| {
            let fixed = self.fixed.lock();
            // A buffer's entry outlasts its memory by a moment, and may then lie inside a newer buffer.
            let mut below = fixed.range((domain, 0)..=(domain, address)).rev();
            let (&(_, start), (bytes, buffer)) = below.find(|(_, (_, buffer))| buffer.strong_count() > 0)?;
            (address - start <= *bytes as u64).then(|| buffer.upgrade())?
        })
    }

    /// The bytes at a new buffer's `host_ptr`, if they are shared virtual memory.
    pub(super) fn storage_for_buffer(&self, host: u64, size: usize) -> Result<Option<(Arc<Storage>, Range<usize>)>> {
        let Some(shared) = (host != 0).then(|| self.find(host)).flatten() else { return Ok(None) };
        ensure!(
            shared.is_visible_in(HOST),
            CL_INVALID_HOST_PTR,
            "`host_ptr` is device memory, which the host cannot use"
        );
        let range = shared.range("host_ptr", host, size).map_err(|error| error.with_code(CL_INVALID_BUFFER_SIZE))?;
        Ok(Some((shared.buffer.storage.clone(), range)))
    }
}
