//! What most tests need: one device, with a context and an in-order queue.

use super::{Argument, Buffer, Context, Device, Kernel, Plain, Program, Queue};

pub struct Session {
    pub device: Device,
    pub context: Context,
    pub queue: Queue,
}

impl Session {
    #[expect(clippy::new_without_default, reason = "it makes a context and a queue, which is no default value")]
    pub fn new() -> Session {
        Session::on(Device::under_test())
    }

    pub fn on(device: Device) -> Session {
        let context = Context::new(&[&device]);
        Session { queue: context.queue(&device, 0), context, device }
    }

    /// Panics with the log if the build fails.
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        self.context.build(source, options)
    }

    pub fn buffer<T: Plain>(&self, content: &[T]) -> Buffer<T> {
        self.context.buffer(content)
    }

    pub fn zeroed<T: Plain>(&self, len: usize) -> Buffer<T> {
        self.buffer(&vec![T::zeroed(); len])
    }

    /// Sets all the arguments, launches, and waits.
    #[track_caller]
    pub fn run(&self, kernel: &Kernel, arguments: &[&dyn Argument], global: &[usize], local: Option<&[usize]>) {
        kernel.set_all(arguments);
        self.queue.try_launch(kernel, None, global, local, &[]).expect("the launch").try_wait().expect("the kernel");
    }

    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.queue.read(buffer)
    }
}
