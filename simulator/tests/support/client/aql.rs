//! AQL queues and packets.

use super::{Buffer, COHERENT, Gpu, Result, Signal, VRAM, pair, peek, poke};

/// Fence scopes.
pub const NONE: u32 = 0;
pub const AGENT: u32 = 1;
pub const SYSTEM: u32 = 2;
/// The header's barrier bit.
const BARRIER: u32 = 1 << 8;

/// The address of a kernel descriptor.
#[derive(Clone, Copy)]
pub struct Kernel(pub u64);

impl Kernel {
    pub fn entry(self) -> u64 {
        self.0.wrapping_add(peek(self.0 + 16))
    }
}

/// Sixteen dwords. A new packet has the barrier bit and system scopes.
#[derive(Clone, Copy)]
pub struct Packet(pub [u32; 16]);

impl Packet {
    pub fn of_type(kind: u32) -> Self {
        Self([0; 16]).with(0, kind | BARRIER).fences(SYSTEM, SYSTEM)
    }

    /// One group of 32 work-items, with arguments in a page of their own.
    pub fn dispatch(gpu: &Gpu, kernel: Kernel, out: Buffer, input: Buffer, n: u32) -> Self {
        let arguments = gpu.page(COHERENT).address;
        poke(arguments, [out.address, input.address, n.into()]);
        let packet = Self::of_type(2 | 1 << 16).group(32).with(2, 1).with(4, 1).with(5, 1);
        packet.with(6, peek(kernel.0 + 4)).with(7, peek(kernel.0)).with_address(8, kernel.0).with_address(10, arguments)
    }

    pub fn wait_for(signal: Signal) -> Self {
        Self::of_type(3).with_address(2, signal.0)
    }

    /// Invalidates the instruction cache and the data caches, through a buffer with these flags.
    pub fn invalidate(gpu: &Gpu, flags: u32) -> Self {
        let commands = gpu.page(flags).address;
        poke(commands, [0xc006_5800_u32, 0, u32::MAX, 0xff, 0, 0, 0, 0x4381]);
        Self::of_type(1 << 16).with(1, 0xc002_3f00).with_address(2, commands).with(4, 0x80_0008).with(5, 10)
    }

    pub fn with(mut self, dword: usize, value: u32) -> Self {
        self.0[dword] = value;
        self
    }

    pub fn with_address(self, dword: usize, address: u64) -> Self {
        self.with(dword, address as u32).with(dword + 1, (address >> 32) as u32)
    }

    /// Makes the grid one group of this size.
    pub fn group(self, items: u32) -> Self {
        self.with(1, 1 << 16 | items).with(3, items)
    }

    pub fn fences(self, acquire: u32, release: u32) -> Self {
        self.with(0, self.0[0] & !(15 << 9) | acquire << 9 | release << 11)
    }

    pub fn unordered(self) -> Self {
        self.with(0, self.0[0] & !BARRIER)
    }

    pub fn arguments(self) -> u64 {
        pair(self.0[10], self.0[11])
    }
}

/// The arguments of CREATE_QUEUE.
#[derive(Clone, Copy)]
pub struct QueueRequest {
    pub ring: u64,
    pub ring_size: u32,
    /// The `amd_queue_t`.
    pub fields: u64,
    pub eop: u64,
    pub save_area: u64,
    pub save_area_size: u32,
    pub control_stack_size: u32,
}

impl QueueRequest {
    /// A ring of 64 packets on a gfx1100.
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            ring: gpu.page(COHERENT).address,
            ring_size: 4096,
            fields: gpu.page(COHERENT).address,
            eop: gpu.page(VRAM).address,
            save_area: gpu.buffer(0x2c0_2000, COHERENT).address,
            save_area_size: 0x2be_a000,
            control_stack_size: 0xa000,
        }
    }

    pub fn create(self, gpu: &Gpu) -> Result<Queue<'_>> {
        (0..u64::from(self.ring_size)).step_by(64).for_each(|offset| poke(self.ring + offset, 1_u32));
        let inactive = gpu.signal();
        inactive.set(0);
        poke(self.fields + 136, 128_u32);
        poke(self.fields + 180, 2_u32);
        poke(self.fields + 192, inactive.0);
        let block = [
            self.ring,
            self.fields + 56,
            self.fields + 128,
            0,
            pair(self.ring_size, gpu.id),
            pair(2, 100),
            7,
            self.eop,
            4096,
            self.save_area,
            pair(self.save_area_size, self.control_stack_size),
        ];
        let block = gpu.ioctl(0x02, block)?;
        Ok(Queue { gpu, request: self, id: block[6] >> 32, doorbell: gpu.doorbell(block[3]), inactive })
    }
}

pub struct Queue<'a> {
    gpu: &'a Gpu,
    pub request: QueueRequest,
    pub id: u64,
    doorbell: u64,
    pub inactive: Signal,
}

impl<'a> Queue<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        QueueRequest::new(gpu).create(gpu).unwrap()
    }

    pub fn read_index(&self) -> u64 {
        peek(self.request.fields + 128)
    }

    pub fn slot(&self, index: u64) -> u64 {
        self.request.ring + index * 64 % u64::from(self.request.ring_size)
    }

    /// Publishes `packet` without ringing or looking for room, and returns its index and a new completion signal.
    pub fn write(&self, packet: Packet) -> (u64, Signal) {
        let signal = match pair(packet.0[14], packet.0[15]) {
            0 => self.gpu.signal(),
            address => Signal(address),
        };
        let index: u64 = peek(self.request.fields + 56);
        poke(self.request.fields + 56, index + 1);
        for (dword, &value) in packet.with_address(14, signal.0).0.iter().enumerate().rev() {
            poke(self.slot(index) + dword as u64 * 4, value);
        }
        (index, signal)
    }

    pub fn ring(&self, index: u64) {
        poke(self.doorbell, index);
    }

    pub fn submit(&self, packet: Packet) -> Signal {
        let (index, signal) = self.write(packet);
        self.ring(index);
        signal
    }

    pub fn run(&self, packet: Packet) {
        self.submit(packet).wait();
    }

    /// Gives the queue scratch, with COMPUTE_TMPRING_SIZE made of `units` and `waves`.
    pub fn set_scratch(&self, backing: Buffer, units: u32, waves: u32) {
        poke(self.request.fields + 140, units << 12 | waves);
        poke(self.request.fields + 160, backing.address);
        poke(self.request.fields + 176, units * 4);
    }

    /// Names an error word and an event in the save area's header, and returns them.
    pub fn watch_errors(&self) -> (u64, u32) {
        let (word, (event, _)) = (super::reserve(8), self.gpu.first_signal_event());
        poke(self.request.save_area + 24, word);
        poke(self.request.save_area + 32, event);
        (word, event)
    }
}
