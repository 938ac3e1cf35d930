//! The records of `printf`, for all of the process's kernels on the CPU.
//!
//! A kernel calls [`reserve`] for each record. Sealed records are printed when a launch ends, and by a kernel's own
//! thread whenever many have gathered. Nobody waits for an unsealed one, which may belong to a lane of the same vector.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use amdocl_abi::printf::{CpuHeader, sealed_words};

use crate::printf::Printer;
use crate::process::PerProcess;
use crate::sync::Mutex;

const MOST_UNPRINTED_WORDS: usize = 16 << 10;

static HEADER: CpuHeader = CpuHeader { reserve, spare: AtomicU64::new(0) };
static UNPRINTED: PerProcess<Mutex<Unprinted>> = PerProcess::new(Mutex::default);

#[derive(Default)]
struct Unprinted {
    records: Vec<Vec<AtomicU64>>,
    words: usize,
}

pub fn header_address() -> u64 {
    std::ptr::from_ref(&HEADER) as u64
}

/// Prints every sealed record.
pub fn flush() {
    UNPRINTED.get().lock().print();
}

extern "C" fn reserve(words: u32) -> i64 {
    let mut record = Vec::new();
    if record.try_reserve_exact(words as usize).is_err() {
        return 0;
    }
    record.resize_with(words as usize, AtomicU64::default);
    let distance = (record.as_ptr() as i64 - header_address() as i64) / size_of::<u64>() as i64;
    let mut unprinted = UNPRINTED.get().lock();
    if unprinted.words > MOST_UNPRINTED_WORDS {
        unprinted.print();
    }
    unprinted.words += record.len();
    unprinted.records.push(record);
    distance
}

impl Unprinted {
    fn print(&mut self) {
        let mut printer = Printer::default();
        for record in self.records.extract_if(.., |record| sealed_words(record[0].load(Acquire)).is_some()) {
            printer.print(&record[1..]);
            self.words -= record.len();
        }
    }
}
