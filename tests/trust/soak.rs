//! A mixed load on the CPU and a simulated GPU, under which nothing may grow.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::support::cl::*;
use crate::support::*;
use crate::{assert_folds, compiler_ids, cpu_seconds, entries, fold_source, in_own_folder, kernel_for};
use crate::{kibibytes, kibibytes_if_alive, mappings};

const WORDS: usize = 256;

/// What lives through the whole run, where a leak would gather.
struct Resident {
    session: Session,
    unordered: Queue,
    step: Kernel,
    data: Buffer<u32>,
    value: u32,
}

impl Resident {
    fn on(device: &Device, context: &Context) -> Resident {
        let session = Session { queue: context.queue(device, 0), context: context.clone(), device: device.clone() };
        let unordered = context.queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
        Resident { step: kernel_for(&session, 1), data: session.zeroed(WORDS), value: 0, unordered, session }
    }

    fn round(&mut self, number: u32) {
        self.launches();
        self.failed_event();
        self.memory(number);
        self.replay();
        assert_eq!(self.session.read(&self.data), [self.value; WORDS]);
    }

    fn launch(&mut self, queue: &Queue, after: &[&Event]) -> Event {
        self.step.set_all(&[&self.data]);
        self.value = fold(self.value, 1);
        queue.launch(&self.step, &[WORDS], after)
    }

    /// A chain across two queues, held by a user event and ending in a callback.
    fn launches(&mut self) {
        extern "C" fn tell(_: cl_event, status: cl_int, sender: *mut c_void) {
            unsafe { Box::from_raw(sender.cast::<mpsc::Sender<cl_int>>()) }.send(status).unwrap();
        }
        let (gate, queues) = (self.session.context.user_event(), [self.session.queue.clone(), self.unordered.clone()]);
        let last = (0..20).fold(gate.clone(), |last, index| self.launch(&queues[index / 3 % 2], &[&last]));
        let (sender, receiver) = mpsc::channel::<cl_int>();
        let sender = Box::into_raw(Box::new(sender)).cast();
        check(unsafe { clSetEventCallback(last.raw(), CL_COMPLETE, Some(tell), sender) }).unwrap();
        gate.try_set_status(CL_COMPLETE).unwrap();
        assert_eq!(receiver.recv(), Ok(CL_COMPLETE));
    }

    fn failed_event(&self) {
        let gate = self.session.context.user_event();
        let doomed = self.unordered.fill(&self.data, 0, &[&gate]);
        gate.try_set_status(-1).unwrap();
        assert!(doomed.try_wait().is_err());
    }

    fn memory(&self, number: u32) {
        let Session { context, queue, .. } = &self.session;
        let large = context.try_buffer::<u32>(0, 1 << (10 + number % 11)).unwrap();
        let part = large.try_part(WORDS..2 * WORDS, 0).unwrap();
        queue.copy(&self.data, &part, &[]);
        queue.mapped(&part, CL_MAP_READ, |words| assert_eq!(words, [self.value; WORDS]));

        let image = context.image([CL_R, CL_UNSIGNED_INT32], Shape::of([4, 4, 0, 0]), &[number; 16]);
        assert_eq!(queue.read_image::<u32>(&image), [number; 16]);

        let (shared, mut word) = (unsafe { clSVMAlloc(context.raw(), CL_MEM_READ_WRITE, 4096, 0) }, 0u32);
        for (to, from) in [(shared, (&raw const number).cast()), ((&raw mut word).cast(), shared.cast_const())] {
            check(unsafe { clEnqueueSVMMemcpy(queue.raw(), CL_TRUE, to, from, 4, 0, null(), null_mut()) }).unwrap();
        }
        unsafe { clSVMFree(context.raw(), shared) };
        assert_eq!(word, number);
    }

    fn replay(&mut self) {
        let queue = &self.session.queue;
        let buffer = CommandBuffer::of(queue, |buffer| _ = buffer.launch(&self.step, WORDS));
        for _ in 0..2 {
            buffer.enqueue(queue).wait();
            self.value = fold(self.value, 1);
        }
    }
}

/// A context of its own on a thread of its own: a program from the cache, its binary, and now and then a new program
/// and one that does not compile.
fn visit(device: Device, number: u32) {
    let session = Session::on(device);
    let data = session.buffer(&[number; WORDS]);
    let k = if number.is_multiple_of(8) { number } else { 2 };
    assert_folds(&session, &data, number, k);
    let binary = session.build(fold_source(k), "").binary();
    let program = session.context.try_program_from_binary(&session.device, &binary).unwrap();
    program.try_build("").unwrap();
    session.run(&program.kernel("fold"), &[&data], &[WORDS], None);
    assert_eq!(session.read(&data), [fold(fold(number, k), k); WORDS]);
    if k == number {
        assert_eq!(session.context.program(format!("error {k}")).try_build(""), Err(CL_BUILD_PROGRAM_FAILURE));
    }
}

struct Load {
    cpu: Resident,
    gpu: Resident,
    rounds: u32,
}

impl Load {
    fn new() -> Load {
        let (cpu, gpu) = (Device::cpu(), Device::gpu());
        let context = Context::new(&[&cpu, &gpu]);
        Load { cpu: Resident::on(&cpu, &context), gpu: Resident::on(&gpu, &context), rounds: 0 }
    }

    fn round(&mut self) {
        let (number, cpu) = (self.rounds, self.cpu.session.device.clone());
        let guest = match number % 3 {
            0 => cpu,
            1 => cpu.try_partition(&[CL_DEVICE_PARTITION_EQUALLY as isize, 2]).unwrap().remove(0),
            _ => self.gpu.session.device.clone(),
        };
        thread::scope(|scope| {
            scope.spawn(|| visit(guest, number));
            self.cpu.round(number);
            self.gpu.round(number);
        });
        // The two change places, so each buffer moves to the other device.
        std::mem::swap(&mut self.cpu.data, &mut self.gpu.data);
        std::mem::swap(&mut self.cpu.value, &mut self.gpu.value);
        self.rounds += 1;
    }
}

/// A name, how much the figure may wander, and how to read it.
type Gauge = (&'static str, usize, fn() -> usize);

const GAUGES: [Gauge; 7] = [
    ("heap KiB", 512, || unsafe { (libc::mallinfo2().uordblks + libc::mallinfo2().hblkhd) >> 10 }),
    ("resident KiB", 16 << 10, || kibibytes("self", "VmRSS")),
    ("compiler KiB", 16 << 10, || {
        compiler_ids().iter().filter_map(|id| kibibytes_if_alive(id, "VmRSS")).max().unwrap()
    }),
    ("cache files", 16, || entries("cache")),
    ("mappings", 32, mappings),
    ("threads", 4, || entries("/proc/self/task")),
    ("descriptors", 2, || entries("/proc/self/fd")),
];

/// Runs periods of rounds for as long as `goes_on` says, which is asked after each round. A period's figure is the
/// least of its readings, since threads and commands end a little after their round.
fn soak(periods: usize, mut goes_on: impl FnMut(u32) -> bool) {
    let simulator = tree().join("lib/libamdocl_sim.so");
    let machine = [("LD_PRELOAD", simulator.to_str().unwrap()), ("AMDOCL_SIM", "gfx1100")];
    let settings = [("AMDOCL_CPU_COMPUTE_UNITS", "4"), ("AMDOCL_CACHE_SIZE", "128K")];
    let output = in_own_folder(&[machine, settings].concat(), || {
        let (mut load, mut history) = (Load::new(), Vec::new());
        println!("\n{:>14}{}", "rounds", GAUGES.map(|(name, ..)| format!("{name:>14}")).concat());
        for _ in 0..periods {
            let mut least = [usize::MAX; GAUGES.len()];
            loop {
                load.round();
                least = std::array::from_fn(|index| least[index].min(GAUGES[index].2()));
                if !goes_on(load.rounds) {
                    break;
                }
            }
            println!("{:14}{}", load.rounds, least.map(|figure| format!("{figure:14}")).concat());
            history.push(least);
        }
        // The first periods fill caches and pools.
        let (warm, last) = (history[2], history[periods - 1]);
        for (index, (name, slack, _)) in GAUGES.into_iter().enumerate() {
            assert!(last[index] <= warm[index] + slack, "{name} grew");
        }
    });
    output.into_iter().for_each(|output| print!("{}", String::from_utf8_lossy(&output.stdout)));
}

#[test]
fn nothing_grows_in_a_few_hundred_rounds() {
    soak(6, |rounds| !rounds.is_multiple_of(33));
}

#[test]
#[ignore = "takes half an hour, on a tenth of a core"]
fn nothing_grows_in_half_an_hour() {
    let (start, mut minutes) = (Instant::now(), 0);
    soak(30, |_| {
        // The compiler takes about as much again.
        let is_ahead = |used: f64| start.elapsed().as_secs_f64() < used * 15.0;
        thread::sleep(Duration::from_millis(if is_ahead(cpu_seconds()) { 500 } else { 50 }));
        let before = std::mem::replace(&mut minutes, start.elapsed().as_secs() / 60);
        minutes == before
    });
}
