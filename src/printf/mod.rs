//! Takes the records that kernels' calls of `printf` leave, formats them and writes them to standard output. Each
//! device collects its own records and hands them in here.

mod format;
mod stdout;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use amdocl_abi::printf::RING_WORDS;

/// What the devices report. It limits only the calls that one of a GPU's waves makes at once, not a launch.
pub const BUFFER_BYTES: usize = RING_WORDS * size_of::<u64>();

/// Text is written whenever there is this much.
const BATCH_BYTES: usize = 256 << 10;

/// Gathers the text of records. All of it is on standard output once this is dropped.
#[derive(Default)]
pub struct Printer {
    record: Vec<format::Word>,
    text: Vec<u8>,
}

impl Printer {
    /// `words` are those of one record, behind its seal.
    pub fn print<'a>(&mut self, words: impl IntoIterator<Item = &'a AtomicU64>) {
        self.record.clear();
        self.record.extend(words.into_iter().map(|word| word.load(Relaxed).to_le_bytes()));
        format::render_record(&self.record, &mut self.text);
        if self.text.len() >= BATCH_BYTES {
            stdout::write(&self.text);
            self.text.clear();
        }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        if !self.text.is_empty() {
            stdout::write(&self.text);
        }
    }
}
