//! Exporting and importing buffers.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::client::*;
use crate::harness::{passes, stops};

fn export(gpu: &Gpu, buffer: Buffer) -> Result<File> {
    let [_, reply] = gpu.ioctl(0x24, [buffer.handle, libc::O_CLOEXEC as u64])?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { File::from_raw_fd((reply >> 32) as i32) })
}

fn import(gpu: &Gpu, descriptor: i32) -> Result<Buffer> {
    let address = reserve(4096);
    let [_, handle, _] = gpu.ioctl(0x1d, [address, 0, pair(gpu.id, descriptor as u32)])?;
    gpu.map(Buffer { address, handle }).map(|()| Buffer { address, handle })
}

#[test]
fn an_import_sees_what_was_released_and_outlives_the_export() {
    passes("gfx1100,gfx1100", || {
        let (first, second) = (Gpu::open(), Gpu::open_node(2).unwrap());
        let (own, writer, reader) = (first.page(VRAM), Queue::new(&first), Queue::new(&second));
        let imported = import(&second, export(&first, own).unwrap().as_raw_fd()).unwrap();
        let out = second.page(COHERENT);
        let look = |acquire| {
            reader.run(Packet::dispatch(&second, second.kernel("add"), out, imported, 0).fences(acquire, SYSTEM));
            out.get(0)
        };
        writer.run(Packet::dispatch(&first, first.kernel("fill"), own, own, 5).fences(SYSTEM, AGENT));
        assert_eq!(look(SYSTEM), 0xa5a5_a5a5);
        writer.run(Packet::of_type(3).fences(NONE, SYSTEM));
        first.unmap(own).and_then(|()| first.free(own)).unwrap();
        assert_eq!([look(AGENT), look(SYSTEM)], [0xa5a5_a5a5, 5]);
    });
}

#[test]
fn only_the_kernels_own_buffers_cross() {
    passes("", || {
        let gpu = Gpu::open();
        assert_eq!(export(&gpu, gpu.page(USER)).unwrap_err(), libc::EPERM);
        assert_eq!(export(&gpu, Buffer { address: 0, handle: 1 }).unwrap_err(), libc::EINVAL);
        assert_eq!(
            [gpu.kfd.as_raw_fd(), -1].map(|other| import(&gpu, other).unwrap_err()),
            [libc::EINVAL, libc::EBADF]
        );
    });
    passes("abi=11", || {
        let gpu = Gpu::open();
        assert_eq!(export(&gpu, gpu.page(VRAM)).unwrap_err(), libc::ENOTTY);
    });
    stops("", "is not simulated", || {
        let gpu = Gpu::open();
        _ = export(&gpu, gpu.page(COHERENT));
    });
}
