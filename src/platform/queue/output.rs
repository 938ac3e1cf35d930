//! The buffers that a lane's kernels print to, and the way from there to standard output.

use std::collections::VecDeque;

use crate::device::{Allocation, Command, MemoryRequest, Placement};
use crate::platform::{Buffer, Device, Result};
use crate::printf;

/// Each launch that may print has a large buffer to itself, so further ones are held until an earlier one is finished.
const MAX_IN_USE: usize = 4;

#[derive(Default)]
pub struct Output {
    /// Each with the value that its launch reaches.
    in_use: VecDeque<(u64, PrintBuffer)>,
    spare: Vec<PrintBuffer>,
}

pub struct PrintBuffer(Box<dyn Allocation>);

impl Output {
    /// The value to wait for before another launch can print, if any.
    pub fn obstacle(&self) -> Option<u64> {
        self.in_use.front().map(|(value, _)| *value).filter(|_| self.in_use.len() >= MAX_IN_USE)
    }

    pub fn take_buffer(&mut self, device: &Device) -> Result<PrintBuffer> {
        let request =
            MemoryRequest { bytes: printf::BUFFER_BYTES, alignment: Buffer::ALIGNMENT, placement: Placement::Shared };
        self.spare.pop().map_or_else(|| Ok(PrintBuffer(device.backend.allocate(&request)?)), Ok)
    }

    pub fn print_at(&mut self, value: u64, buffer: PrintBuffer) {
        self.in_use.push_back((value, buffer));
    }

    /// Runs under the queue's lock, which keeps output in order and ahead of any sign that its kernel is complete.
    pub fn print_finished(&mut self, reached: u64) {
        while let Some((_, buffer)) = self.in_use.pop_front_if(|(value, _)| *value <= reached) {
            // SAFETY: the launch is finished.
            print(&unsafe { buffer.text() });
            self.spare.push(buffer);
        }
    }
}

impl PrintBuffer {
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// Empties the buffer. The device does this itself, so its caches need no word of what the host wrote.
    pub fn reset(&self) -> Command<'static> {
        Command::Fill { address: self.address(), bytes: printf::HEADER.len(), pattern: printf::HEADER }
    }

    /// # Safety
    /// No unfinished command uses the buffer.
    unsafe fn text(&self) -> Vec<u8> {
        let start = self.0.host_pointer().expect("shared memory is visible to the host");
        // SAFETY: neither the header nor what `used` returns is longer than the allocation.
        let bytes = |count| unsafe { std::slice::from_raw_parts(start.as_ptr(), count) };
        printf::render(bytes(printf::used(bytes(printf::HEADER.len()))))
    }
}

/// Through C's `stdout`, so that the text takes its place among what the application has printed.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if !text.is_empty() {
        // SAFETY: `text` has this length, and the C library locks the stream.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}
