//! The trap handler in memory, and the source line at which it has stopped a wave.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};

use super::kernel::{self, Home, Kernel};
use super::kfd::{self, TRAP_RECORD_OFFSET};
use super::open::Gpu;
use crate::device::Result;
use crate::device::elf::Elf;

/// The handler interrupts first and writes its record second. A packet that firmware refused never gets one.
const RECORD_PATIENCE: Duration = Duration::from_millis(20);

pub struct TrapHandler(Kernel);

impl TrapHandler {
    pub fn load(gpu: &'static Gpu) -> Result<TrapHandler> {
        let [code] = kernel::build(gpu.node(), &gpu.adapter.trap_handler_source(), ["trap_handler"])?;
        Kernel::load(gpu, &code, Home::System).map(TrapHandler)
    }

    pub fn entry(&self) -> u64 {
        self.0.entry()
    }

    /// Where the wave that stopped last is, as `file:line`, if its kernel was built with `-g`.
    ///
    /// The record stays until [`TrapHandler::forget`], since the other waves of a faulty kernel may still be writing it.
    pub fn source_line(&self) -> Option<String> {
        let began = Instant::now();
        while self.record().load(Ordering::Acquire) == 0 && began.elapsed() < RECORD_PATIENCE {
            std::thread::sleep(RECORD_PATIENCE / 20);
        }
        let (file, offset) = kfd::code_object_at(self.record().load(Ordering::Acquire))?;
        line_at(&file, offset)
    }

    pub fn forget(&self) {
        self.record().store(0, Ordering::Release);
    }

    fn record(&self) -> &AtomicU64 {
        // SAFETY: the handler lies in the host's memory, and keeps an aligned word there that only waves also touch.
        unsafe { AtomicU64::from_ptr((self.entry() + TRAP_RECORD_OFFSET) as *mut u64) }
    }
}

fn line_at(file: &[u8], offset: u64) -> Option<String> {
    let file = Elf::parse(file).ok()?;
    let section = |name| file.section_by_name(name).map_or(Ok(&[][..]), |section| section.data());
    let dwarf = Dwarf::load(|id| section(id.name()).map(|bytes| EndianSlice::new(bytes, LittleEndian))).ok()?;
    let context = addr2line::Context::from_dwarf(dwarf).ok()?;
    // Line 0 marks code that stands for several lines, such as the one trap that all of a kernel's aborts share.
    let place = context.find_location(offset).ok()??;
    Some(format!("{}:{}", place.file?.trim_start_matches("./"), place.line?))
}
