//! A small KFD client that does what it is told, right or wrong. Its numbers are its own, not the simulator's.

mod aql;
mod sdma;

use std::ffi::{CString, c_char};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use object::{Object, ObjectSegment, ObjectSymbol};

pub use aql::{AGENT, Kernel, NONE, Packet, Queue, QueueRequest, SYSTEM};
pub use sdma::Sdma;

pub const WRITABLE: u32 = 1 << 31;
pub const EXECUTABLE: u32 = 1 << 30;
pub const PUBLIC: u32 = 1 << 29;
/// Kinds of memory, all writable and executable.
pub const VRAM: u32 = 0xc000_0001;
pub const CACHED: u32 = 0xc000_0002;
pub const COHERENT: u32 = 0xc600_0002;
pub const USER: u32 = 0xc600_0004;

/// The variable that names the code object to take kernels from.
pub const KERNELS: &str = "SIMULATED_KERNELS";
pub const TOPOLOGY: &str = "/sys/devices/virtual/kfd/kfd/topology";

/// The error is an `errno`.
pub type Result<T> = std::result::Result<T, i32>;

pub fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub fn peek<T>(address: u64) -> T {
    // SAFETY: the tests pass addresses that they have mapped, or mean to crash.
    unsafe { (address as *const T).read_volatile() }
}

pub fn poke<T>(address: u64, value: T) {
    // SAFETY: as for `peek`.
    unsafe { (address as *mut T).write_volatile(value) }
}

pub fn mmap(address: u64, size: u64, flags: i32, descriptor: i32, offset: u64) -> u64 {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a fixed address is one that the test has reserved.
    let start = unsafe { libc::mmap(address as _, size as usize, protection, flags, descriptor, offset as i64) };
    assert_ne!(start, libc::MAP_FAILED);
    start as u64
}

/// Fresh pages of the process, followed by a gap that no GPU allocation will get.
pub fn reserve(size: u64) -> u64 {
    // An overrun of several times the size must still find nothing, wherever the system puts other buffers.
    mmap(0, 8 * size + 4096, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)
}

pub fn counter(name: &str) -> u64 {
    // SAFETY: the simulator is loaded, and this is the type of its function.
    unsafe {
        let function = libc::dlsym(libc::RTLD_DEFAULT, c"amdocl_sim_counter".as_ptr());
        let function = std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn(*const c_char) -> u64>>(function);
        function.unwrap()(CString::new(name).unwrap().as_ptr())
    }
}

pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Long enough for an idle GPU to look at its queues several times.
pub fn linger() {
    std::thread::sleep(Duration::from_millis(100));
}

pub fn property(path: &str, name: &str) -> Option<u64> {
    let text = std::fs::read_to_string(format!("{TOPOLOGY}/{path}/properties")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub address: u64,
    pub handle: u64,
}

impl Buffer {
    pub fn get(self, index: u64) -> u32 {
        peek(self.address + index * 4)
    }

    pub fn set(self, index: u64, value: u32) {
        poke(self.address + index * 4, value);
    }
}

/// The address of an `amd_signal_t`.
#[derive(Clone, Copy)]
pub struct Signal(pub u64);

impl Signal {
    pub fn value(self) -> i64 {
        peek(self.0 + 8)
    }

    pub fn set(self, value: i64) {
        poke(self.0 + 8, value);
    }

    pub fn wait(self) {
        eventually(|| self.value() == 0);
    }
}

/// One record of WAIT_EVENTS.
pub type EventRecord = [u64; 6];

pub struct Gpu {
    pub kfd: File,
    pub id: u32,
    render: File,
}

impl Gpu {
    pub fn open() -> Self {
        Self::open_node(1).unwrap()
    }

    pub fn open_node(node: u32) -> Result<Self> {
        let open =
            |path: String| File::options().read(true).write(true).open(path).map_err(|e| e.raw_os_error().unwrap());
        let id = std::fs::read_to_string(format!("{TOPOLOGY}/nodes/{node}/gpu_id")).unwrap().trim().parse().unwrap();
        let minor = property(&format!("nodes/{node}"), "drm_render_minor").unwrap();
        let gpu = Self { kfd: open("/dev/kfd".into())?, id, render: open(format!("/dev/dri/renderD{minor}"))? };
        gpu.ioctl(0x15, [pair(gpu.render.as_raw_fd() as u32, id)])?;
        Ok(gpu)
    }

    pub fn ioctl<const N: usize>(&self, number: u64, mut block: [u64; N]) -> Result<[u64; N]> {
        let request = 3 << 30 | (N as u64 * 8) << 16 | u64::from(b'K') << 8 | number;
        // SAFETY: the request gives the block's size.
        match unsafe { libc::ioctl(self.kfd.as_raw_fd(), request, &raw mut block) } {
            0 => Ok(block),
            _ => Err(std::io::Error::last_os_error().raw_os_error().unwrap()),
        }
    }

    pub fn enable_runtime(&self) -> Result<()> {
        self.ioctl(0x25, [0, 1]).map(drop)
    }

    /// Allocates, and maps to the CPU only.
    pub fn allocate(&self, size: u64, flags: u32) -> Result<Buffer> {
        let address = reserve(size);
        let [_, _, handle, offset, _] = self.ioctl(0x16, [address, size, 0, address, pair(self.id, flags)])?;
        match flags & 0x1f {
            4 => {}
            16 => _ = mmap(address, size, libc::MAP_SHARED | libc::MAP_FIXED, self.kfd.as_raw_fd(), offset),
            _ => _ = mmap(address, size, libc::MAP_SHARED | libc::MAP_FIXED, self.render.as_raw_fd(), offset),
        }
        Ok(Buffer { address, handle })
    }

    pub fn map(&self, buffer: Buffer) -> Result<()> {
        self.ioctl(0x18, [buffer.handle, &raw const self.id as u64, 1]).map(drop)
    }

    pub fn unmap(&self, buffer: Buffer) -> Result<()> {
        self.ioctl(0x19, [buffer.handle, &raw const self.id as u64, 1]).map(drop)
    }

    pub fn free(&self, buffer: Buffer) -> Result<()> {
        self.ioctl(0x17, [buffer.handle]).map(drop)
    }

    pub fn buffer(&self, size: u64, flags: u32) -> Buffer {
        let buffer = self.allocate(size, flags).unwrap();
        self.map(buffer).unwrap();
        buffer
    }

    pub fn page(&self, flags: u32) -> Buffer {
        self.buffer(4096, flags)
    }

    /// A signal with the value 1 and no mailbox.
    pub fn signal(&self) -> Signal {
        let address = self.page(COHERENT).address;
        poke(address, [1_u64, 1]);
        Signal(address)
    }

    pub fn doorbell(&self, offset: u64) -> u64 {
        mmap(0, 0x2000, libc::MAP_SHARED, self.kfd.as_raw_fd(), offset & !0x1fff) + (offset & 0x1fff)
    }

    /// An auto-reset event's id. The first signal event needs the handle of a page.
    pub fn event(&self, kind: u32, page: u64) -> Result<u32> {
        self.ioctl(0x08, [page, pair(0, kind), 1, 0]).map(|block| block[3] as u32)
    }

    /// Makes the event page and a signal event, and returns its id and the address of its mailbox.
    pub fn first_signal_event(&self) -> (u32, u64) {
        let page = self.buffer(0x8000, COHERENT);
        let id = self.event(0, page.handle).unwrap();
        (id, page.address + 8 * u64::from(id))
    }

    /// The event's record, if it fired in time.
    pub fn wait(&self, event: u32, age: u64, milliseconds: u32) -> Result<Option<EventRecord>> {
        let mut record = [age, 0, 0, 0, 0, event.into()];
        let [.., result] = self.ioctl(0x0c, [&raw mut record as u64, 1, milliseconds.into()])?;
        Ok((result >> 32 == 0).then_some(record))
    }

    /// Does `mistake`, and returns the flags (not present, read-only, no-execute) and the page of its fault.
    pub fn fault_of(&self, mistake: impl FnOnce()) -> ([bool; 3], u64) {
        let event = self.event(8, 0).unwrap();
        mistake();
        let record = self.wait(event, 0, 60_000).unwrap().expect("no fault");
        assert_eq!(record[3] as u32, self.id);
        ([record[0] as u32 != 0, record[0] >> 32 != 0, record[1] as u32 != 0], record[2])
    }

    /// Loads the whole code object into new memory, and returns one of its kernels.
    pub fn load(&self, name: &str, flags: u32) -> Kernel {
        let bytes = std::fs::read(std::env::var_os(KERNELS).unwrap()).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let base = self.buffer(0x10000, flags).address;
        for segment in file.segments() {
            (base + segment.address()..).zip(segment.data().unwrap()).for_each(|(address, &byte)| poke(address, byte));
        }
        Kernel(base + file.symbol_by_name(&format!("{name}.kd")).unwrap().address())
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        self.load(name, COHERENT)
    }
}
