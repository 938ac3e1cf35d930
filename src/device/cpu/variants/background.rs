//! The thread that waits for the compiler, so that no launch does. It starts with its first task and ends after its last.

use std::collections::VecDeque;

use crate::device::cpu::affinity::Mask;
use crate::process::{self, PerProcess};
use crate::sync::Mutex;

type Task = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    has_thread: bool,
}

static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::new(Default::default);

/// If no thread can be started, the task is dropped: the kernel then keeps the code that it has.
pub fn post(task: impl FnOnce() + Send + 'static) {
    let queue = QUEUE.get();
    let mut state = queue.lock();
    state.tasks.push_back(Box::new(task));
    if !state.has_thread {
        state.has_thread = process::spawn_thread("amdocl-variants", || work_through(queue)).is_ok();
    }
    if !state.has_thread {
        state.tasks.clear();
    }
}

fn work_through(queue: &Mutex<Queue>) {
    // A pinned worker may have started this thread, whose one CPU the compiler would inherit in turn.
    Mask::of_process().inspect(|mask| mask.bind_this_thread());
    let next = || {
        let mut state = queue.lock();
        let task = state.tasks.pop_front();
        state.has_thread = task.is_some();
        task
    };
    std::iter::from_fn(next).for_each(|task| _ = process::contain_panic(task));
}
