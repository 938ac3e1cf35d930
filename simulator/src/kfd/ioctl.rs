//! From an ioctl's number and bytes to the function that serves it, and the ioctls too small for a file of their own.

use std::ffi::{c_int, c_void};

use rustix::time::ClockId;

use super::abi::{self, Plain};
use super::{EBUSY, EINVAL, Errno, Process, RenderFile, Result, require};
use crate::gpu::{LDS_APERTURE, SCRATCH_APERTURE, VIRTUAL_ADDRESSES};
use crate::options::Failure;
use crate::{clock, counters, debugger, isa, options, quirks, report, topology};

const EFAULT: Errno = Errno(libc::EFAULT);
const ENOTTY: Errno = Errno(libc::ENOTTY);

/// The client's argument block.
struct Block {
    bytes: *mut u8,
    size: usize,
    copy_back: bool,
}

impl Block {
    /// Serves the call. As in the kernel, a short block is extended with zeros, and is copied back even on failure.
    fn with<T: Plain>(self, serve: impl FnOnce(&mut T) -> Result) -> Result {
        require(!self.bytes.is_null(), EFAULT)?;
        let (mut arguments, size) = (T::default(), self.size.min(size_of::<T>()));
        // SAFETY: the client's block has at least `size` bytes, and any bytes are a `T`.
        unsafe { self.bytes.copy_to((&raw mut arguments).cast(), size) };
        let result = serve(&mut arguments);
        if self.copy_back {
            // SAFETY: as above.
            unsafe { self.bytes.copy_from((&raw const arguments).cast(), size) };
        }
        result
    }
}

/// # Safety
/// `address` is null or points to `count` values that nothing else uses during the call.
unsafe fn client_array<'a, T: Plain>(address: u64, count: u32) -> Result<&'a mut [T]> {
    require(address != 0 && (address as *const T).is_aligned(), EFAULT)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(address as *mut T, count as usize) })
}

impl Process {
    /// # Safety
    /// `argument`, and the arrays that it points to, are what `request` calls for.
    pub unsafe fn ioctl(
        &self,
        request: u32,
        argument: *mut c_void,
        render_file: impl Fn(c_int) -> Option<RenderFile>,
    ) -> Result {
        counters::IOCTLS.count();
        require(!Failure::Interrupted.strikes(), Errno(libc::EINTR))?;
        let abi = options::get().abi;
        let size = (request >> 16 & 0x3fff) as usize;
        let block = Block { bytes: argument.cast(), size, copy_back: request >> 31 != 0 };
        match request as u8 {
            0x01 => block.with(|version: &mut abi::Version| {
                *version = abi::Version { major: 1, minor: abi };
                Ok(())
            }),
            0x02 => block.with(|arguments| self.create_queue(arguments)),
            0x03 => block.with(|queue: &mut abi::Id| self.destroy_queue(queue.id)),
            0x04 => block.with(|policy: &mut abi::MemoryPolicy| {
                require(policy.default_policy <= 1 && policy.alternate_policy <= 1, EINVAL)?;
                self.bound_gpu(&self.state(), policy.gpu_id).map(drop)
            }),
            0x05 => block.with(|clocks| self.read_clocks(clocks)),
            0x07 => block.with(|arguments| self.update_queue(arguments)),
            0x08 => block.with(|arguments| self.create_event(arguments)),
            0x09 => block.with(|event: &mut abi::Id| self.events.destroy(event.id)),
            0x0a => block.with(|event: &mut abi::Id| {
                self.wake_gpus();
                self.events.set(event.id)
            }),
            0x0b => block.with(|event: &mut abi::Id| self.events.reset(event.id)),
            0x0c => block.with(|wait: &mut abi::WaitEvents| {
                self.wake_gpus();
                // SAFETY: the caller's promise.
                self.events.wait(unsafe { client_array(wait.records, wait.count) }?, wait)
            }),
            // Since gfx9 a queue names its scratch by a whole address, so the base that this sets is not used.
            0x11 => block.with(|base: &mut abi::GpuValue| self.bound_gpu(&self.state(), base.gpu_id).map(drop)),
            0x12 => block.with(|tiles: &mut abi::TileConfig| {
                (tiles.tile_count, tiles.macro_tile_count, tiles.address_config) = (0, 0, 0x545);
                self.gpu(tiles.gpu_id).map(drop)
            }),
            0x13 => block.with(|handler: &mut abi::TrapHandler| {
                let abi::TrapHandler { code, memory, gpu_id, .. } = *handler;
                let gpu = self.bound_gpu(&self.state(), gpu_id)?;
                let (is_first_level, has_debugger) = (!options::get().cwsr, options::get().debugger);
                gpu.set_trap_handler((code != 0).then_some(isa::TrapHandler {
                    code,
                    memory,
                    is_first_level,
                    has_debugger,
                }));
                Ok(())
            }),
            0x14 => block.with(|list: &mut abi::GetApertures| {
                let records = match list.count {
                    0 => &mut [],
                    // SAFETY: the caller's promise.
                    count => unsafe { client_array(list.records, count) }?,
                };
                list.count = self.list_apertures(records);
                Ok(())
            }),
            0x15 => block.with(|vm: &mut abi::AcquireVm| self.acquire_vm(vm.gpu_id, render_file(vm.render_descriptor))),
            0x16 => block.with(|arguments| self.allocate(arguments)),
            0x17 => block.with(|buffer: &mut abi::Free| self.free(buffer.handle)),
            // SAFETY: the caller's promise.
            0x18 => block.with(|map: &mut abi::Map| self.map(unsafe { client_array(map.gpu_ids, map.count) }?, map)),
            // SAFETY: the caller's promise.
            0x19 => block.with(|map: &mut abi::Map| self.unmap(unsafe { client_array(map.gpu_ids, map.count) }?, map)),
            0x1a => block.with(|mask: &mut abi::CuMask| self.check_cu_mask(mask)),
            0x1d => block.with(|arguments| self.import(arguments)),
            // The topology does not offer SVM ranges.
            0x20 => Err(Errno(libc::EPERM)),
            0x21 => block.with(|xnack: &mut abi::XnackMode| {
                require(xnack.enabled <= 0, Errno(libc::EPERM))?;
                xnack.enabled = 0;
                Ok(())
            }),
            0x23 if abi >= 9 => block.with(|memory: &mut abi::GpuValue| {
                memory.value = self.state().buffers.available(self.gpu(memory.gpu_id)?);
                Ok(())
            }),
            0x24 if abi >= 12 => block.with(|arguments| self.export(arguments)),
            0x25 if abi >= 13 => block.with(|runtime: &mut abi::RuntimeEnable| self.enable_runtime(runtime)),
            0x23..=0x25 | 0x27.. => Err(ENOTTY),
            number => {
                report::note(format_args!("KFD ioctl {number:#04x} is not simulated"));
                Err(ENOTTY)
            }
        }
    }

    /// A client that waits has rung a doorbell, which an idle GPU would otherwise be slow to notice.
    fn wake_gpus(&self) {
        self.gpus.iter().for_each(|gpu| gpu.wake());
    }

    fn read_clocks(&self, clocks: &mut abi::Clocks) -> Result {
        clocks.gpu = self.gpu(clocks.gpu_id).map_or(0, |_| clock::ticks());
        clocks.raw = clock::host_nanoseconds(ClockId::MonotonicRaw);
        clocks.boot = clock::host_nanoseconds(ClockId::Boottime);
        clocks.frequency = 1_000_000_000;
        Ok(())
    }

    /// Returns how many records were filled or, when given none, how many there are.
    fn list_apertures(&self, records: &mut [abi::Apertures]) -> u32 {
        let usable: Vec<_> = (0..self.gpus.len()).filter(|&gpu| !Failure::Render.strikes_gpu(gpu)).collect();
        let aperture = |upper: u32| [u64::from(upper) << 32, u64::from(upper) << 32 | 0xffff_ffff];
        for (record, &gpu) in records.iter_mut().zip(&usable) {
            *record = abi::Apertures {
                lds: aperture(LDS_APERTURE),
                scratch: aperture(SCRATCH_APERTURE),
                virtual_memory: [VIRTUAL_ADDRESSES.start, VIRTUAL_ADDRESSES.end - 1],
                gpu_id: topology::gpu_id(gpu),
                pad: 0,
            };
        }
        (if records.is_empty() { usable.len() } else { usable.len().min(records.len()) }) as u32
    }

    fn acquire_vm(&self, gpu_id: u32, file: Option<RenderFile>) -> Result {
        let gpu = self.gpu(gpu_id)?.index;
        let file = file.filter(|file| file.gpu == gpu).ok_or(EINVAL)?;
        require(!Failure::Busy.strikes(), EBUSY)?;
        require(*self.state().render_files[gpu].get_or_insert(file) == file, EBUSY)
    }

    fn enable_runtime(&self, request: &abi::RuntimeEnable) -> Result {
        let (state, enable) = (self.state(), request.mode & 1 != 0);
        if enable {
            require(!self.events.has_runtime(), EBUSY)?;
            require(state.queues.is_empty(), Errno(libc::EEXIST))?;
            let usable = self.gpus.iter().filter(|gpu| !Failure::Render.strikes_gpu(gpu.index));
            for gpu in usable.filter(|gpu| state.render_files[gpu.index].is_none()) {
                if quirks::sleeps_through_runtime_enable(gpu.chip) {
                    report::note(format_args!("MES failed to respond: GPU {} is suspended", gpu.index));
                }
            }
        }
        debugger::set_r_debug(request.debug);
        self.events.set_runtime_enabled(enable);
        Ok(())
    }

    fn create_event(&self, arguments: &mut abi::CreateEvent) -> Result {
        if arguments.page != 0 {
            self.events.set_page(self.state().buffers.get(arguments.page).ok_or(EINVAL)?.clone())?;
        }
        self.events.create(arguments)
    }
}
