//! Copies, including those to and from memory that the GPU cannot reach.
//!
//! | Host side | Path |
//! |---|---|
//! | The GPU's own system memory | Used where it is |
//! | Large and linear | Pinned for the length of the copy |
//! | A small upload | Carried in the constant ring |
//! | Anything else | Staged through two buffers, so that the host copies one piece while the GPU moves another |
//!
//! The GPU's part is done by SDMA if it is linear and large, and otherwise by a blit kernel. Packets that the host has to
//! follow up raise an interrupt.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::batch::Batch;
use super::blit::Blit;
use super::copier::Copier;
use super::heap::Region;
use super::kfd::{Memory, Scope, Transfer};
use super::launch::Launcher;
use super::open::Gpu;
use super::rect::Rect;
use super::sentence;
use super::staging::STAGING_BYTES;
use super::step::Step;
use crate::device::{Place, Result};
use crate::{log, settings};

pub const CARRIED_BYTES: usize = 16 << 10;

/// Below this, starting an SDMA engine and flushing the cache for it costs more than the copy.
const SDMA_BYTES: usize = 512 << 10;

/// Counts in [`Gpu::downloads`] while it lives.
struct Download(&'static Gpu);

impl Download {
    fn begin(gpu: &'static Gpu) -> Download {
        gpu.downloads.fetch_add(1, Ordering::SeqCst);
        Download(gpu)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.0.downloads.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Batch<'_> {
    /// # Safety
    /// Both sides stay valid until the submission is done.
    pub unsafe fn copy(&mut self, from: Place, to: Place, extent: [usize; 3]) -> Result<()> {
        let (gpu, copy) = (self.gpu(), Rect::new(from, to, extent));
        if copy.bytes() == 0 {
            return Ok(());
        }
        if to.on_host {
            self.release = Scope::System;
        }
        let region = |place: Place| gpu.heap.region_of(place.address, copy.span(place));
        if from.on_host && region(copy.from) == Some(Region::Shared) {
            gpu.rings.note_outside_write();
        }
        let is_foreign = |place: Place| place.on_host && region(place).is_none();
        match (is_foreign(copy.from), is_foreign(copy.to)) {
            (false, false) if from.on_host || to.on_host => self.direct(copy).map(drop),
            (false, false) => self.blit(copy.from, copy.to, copy.extent).map(drop),
            (true, true) => {
                self.notice.interrupt = true;
                let earlier = self.barrier(Scope::Agent, Scope::System)?;
                // SAFETY: the caller keeps both sides valid.
                self.finish_on_host(earlier, Some(Download::begin(gpu)), move || unsafe { copy.run_on_host() })
            }
            (upload, _) => match pin(gpu, &copy, if upload { from } else { to }) {
                Some((pages, address)) => self.pinned(copy, upload, pages, address),
                None if upload => self.upload(copy),
                None => self.download(copy),
            },
        }
    }

    /// The SDMA queue for this copy, if it should use one.
    fn copier_for(&mut self, copy: &Rect) -> Option<&'static Copier> {
        let gpu = self.gpu();
        // An APU's kernels reach host memory as fast as its own.
        let pays = copy.bytes() >= SDMA_BYTES && !gpu.node().integrated;
        let is_wanted = copy.is_linear() && settings::get().gpu_sdma.unwrap_or(pays) && !self.stream.lacks_sdma;
        let copier = if copy.to.on_host { &gpu.copiers.download } else { &gpu.copiers.upload };
        let copier = copier.as_ref().filter(|_| is_wanted)?;
        if let Err(error) = copier.open(gpu) {
            log!("a queue does without SDMA: {}", sentence(error));
            self.stream.lacks_sdma = true;
            return None;
        }
        Some(copier)
    }

    /// Both sides are on the GPU's map.
    fn direct(&mut self, copy: Rect) -> Result<Arc<Step>> {
        let Some(copier) = self.copier_for(&copy) else { return self.blit(copy.from, copy.to, copy.extent) };
        let mut last = self.flush_for_sdma()?;
        for piece in copy.pieces(Transfer::MAX_BYTES as usize) {
            last = self.sdma(copier, piece.from.address, piece.to.address, piece.bytes() as u64, &[last])?;
        }
        self.return_from_sdma(last)
    }

    /// SDMA reads and writes memory behind the cache of kernels, those of other streams too.
    fn flush_for_sdma(&mut self) -> Result<Arc<Step>> {
        self.notice.interrupt = true;
        self.barrier(Scope::Agent, Scope::System)
    }

    /// Balances `flush_for_sdma` when SDMA has written what kernels may have cached.
    fn return_from_sdma(&mut self, last: Arc<Step>) -> Result<Arc<Step>> {
        self.wait_for(last);
        self.barrier(Scope::System, Scope::Agent)
    }

    fn pinned(&mut self, mut copy: Rect, upload: bool, pages: Memory, address: u64) -> Result<()> {
        // The submission has a share of the pages only if it fails part of the way. Otherwise they are unpinned
        // before it counts as done, since the program may unmap them the moment that it is.
        let (pages, download) = (Arc::new(pages), (!upload).then(|| Download::begin(self.gpu())));
        self.notice.interrupt = true;
        if upload {
            copy.from.address = address
        } else {
            copy.to.address = address
        }
        let copied = self.direct(copy).and_then(|last| {
            let pages = pages.clone();
            self.finish_on_host(last, download, move || drop(pages))
        });
        copied.inspect_err(|_| self.hold(pages))
    }

    fn upload(&mut self, copy: Rect) -> Result<()> {
        // The source can be read ahead of its turn, unless an earlier transfer may be about to write it.
        let source_is_final = self.gpu().downloads.load(Ordering::SeqCst) == 0;
        let copier = self.copier_for(&copy);
        if source_is_final && copier.is_none() && copy.bytes() <= CARRIED_BYTES {
            let (inward, onward) = copy.through(self.constant_buffer(copy.bytes() as u64)?.address());
            // SAFETY: the caller of `copy` vouches for the source, and the buffer is ours.
            unsafe { inward.run_on_host() };
            return self.blit(onward.from, onward.to, onward.extent).map(drop);
        }
        self.notice.interrupt = true;
        let mut earlier = match copier {
            Some(_) => Some(self.flush_for_sdma()?),
            None if source_is_final => None,
            None => Some(self.barrier(Scope::Agent, Scope::Agent)?),
        };
        if !source_is_final {
            // The host's work runs in order, so this piece holds back the rest.
            self.on_host(earlier.clone(), || ())?;
        }
        let mut last = None;
        for piece in copy.pieces(STAGING_BYTES) {
            let (slot, address) = self.next_staging_buffer()?;
            let (inward, onward) = piece.through(address);
            // SAFETY: the caller of `copy` vouches for the source, and the buffer's last user is done by then.
            let fill = move || unsafe { inward.run_on_host() };
            let filled = self.on_host(self.stream.staging.users[slot].clone(), fill)?;
            last = Some(self.move_piece(copier, onward, [Some(filled), earlier.take()])?);
            self.stream.staging.users[slot] = last.clone();
        }
        copier.and(last).map_or(Ok(()), |last| self.return_from_sdma(last).map(drop))
    }

    fn download(&mut self, copy: Rect) -> Result<()> {
        let copier = self.copier_for(&copy);
        self.notice.interrupt = true;
        let mut earlier = copier.map(|_| self.flush_for_sdma()).transpose()?;
        let mut last = None;
        for piece in copy.pieces(STAGING_BYTES) {
            let (slot, address) = self.next_staging_buffer()?;
            let (inward, onward) = piece.through(address);
            let filled = self.move_piece(copier, inward, [self.stream.staging.users[slot].clone(), earlier.take()])?;
            self.stream.staging.users[slot] = Some(filled.clone());
            let download = Download::begin(self.gpu());
            last = Some(self.on_host(Some(filled), move || {
                // SAFETY: the caller of `copy` vouches for the target, and the buffer's next user waits for this.
                unsafe { onward.run_on_host() };
                drop(download);
            })?);
            self.stream.staging.users[slot] = last.clone();
        }
        self.stream.awaited.extend(last);
        Ok(())
    }

    /// The GPU's half of a staged piece.
    fn move_piece(
        &mut self,
        copier: Option<&'static Copier>,
        piece: Rect,
        after: [Option<Arc<Step>>; 2],
    ) -> Result<Arc<Step>> {
        let after = after.into_iter().flatten();
        match copier {
            Some(copier) => {
                self.sdma(copier, piece.from.address, piece.to.address, piece.bytes() as u64, &Vec::from_iter(after))
            }
            None => {
                after.for_each(|step| self.wait_for(step));
                self.blit(piece.from, piece.to, piece.extent)
            }
        }
    }

    /// Ends the command with host work, which later commands wait for.
    fn finish_on_host(
        &mut self,
        after: Arc<Step>,
        download: Option<Download>,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let step = self.on_host(Some(after), move || {
            work();
            drop(download);
        })?;
        self.wait_for(step);
        Ok(())
    }

    /// Its slot and address.
    fn next_staging_buffer(&mut self) -> Result<(usize, u64)> {
        let (slot, buffer) = self.stream.staging.next(self.stream.gpu)?;
        let address = buffer.address();
        self.hold(buffer);
        Ok((slot, address))
    }
}

/// The host's pages and the address of `place` on the GPU, if pinning pays and the kernel allows it. It refuses
/// read-only and file-backed pages, for one.
fn pin(gpu: &Gpu, copy: &Rect, place: Place) -> Option<(Memory, u64)> {
    let bytes =
        Some(copy.bytes() as u64).filter(|&bytes| copy.is_linear() && bytes >= settings::get().gpu_pin_bytes)?;
    // SAFETY: the memory is valid until the submission is done, and the pin ends before that.
    let pinned = unsafe { gpu.adapter.pin(place.address, bytes, false) };
    pinned.inspect_err(|error| log!("{bytes} bytes are staged instead of pinned: {error}")).ok()
}
