//! What compute and copy queues share: being known to the kernel, and a doorbell.

use std::io;

use super::memory::Memory;
use super::{Adapter, ioctl};

/// Room for 1,024 doorbells. The kernel maps exactly this much, rounded up to the host's page as every `Memory` is.
const DOORBELL_BYTES: u64 = 0x2000;

/// The kernel refuses to unmap a live queue's buffers, so this must be dropped before them.
pub struct UserQueue {
    adapter: &'static Adapter,
    /// The arguments of its creation, as the kernel answered them.
    created: ioctl::CreateQueue,
    doorbell: u64,
}

impl UserQueue {
    /// # Safety
    /// The buffers that `request` names outlive the result.
    pub unsafe fn create(adapter: &'static Adapter, request: ioctl::CreateQueue) -> io::Result<UserQueue> {
        let request = ioctl::CreateQueue { gpu_id: adapter.space.gpu_id, percentage: 100, ..request };
        // SAFETY: passed on to the caller.
        let reply = unsafe { ioctl::call(adapter.space.kfd, request) }?;
        let queue = UserQueue { adapter, created: reply, doorbell: reply.doorbell_offset % DOORBELL_BYTES };
        let mut doorbells = adapter.doorbells.lock();
        if doorbells.is_none() {
            let offset = reply.doorbell_offset - queue.doorbell;
            *doorbells = Some(Memory::doorbells(adapter.space, offset, DOORBELL_BYTES)?);
        }
        Ok(queue)
    }

    /// Takes the queue off the hardware and puts it back, so that firmware reads its descriptor again.
    pub fn remap(&self) -> io::Result<()> {
        let ioctl::CreateQueue { ring, queue_id, ring_bytes, percentage, priority, .. } = self.created;
        ioctl::ask(self.adapter.space.kfd, ioctl::UpdateQueue { ring, queue_id, ring_bytes, percentage, priority })
            .map(drop)
    }

    pub fn ring(&self, value: u64) {
        self.adapter.doorbells.lock().as_ref().expect("the first queue mapped them").ring(self.doorbell, value);
    }
}

impl Drop for UserQueue {
    fn drop(&mut self) {
        if let Err(error) =
            ioctl::ask(self.adapter.space.kfd, ioctl::DestroyQueue { queue_id: self.created.queue_id, pad: 0 })
        {
            crate::log!("{error}");
        }
    }
}
