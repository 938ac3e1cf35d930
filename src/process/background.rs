//! Threads that wait for the compiler, so that no call of the host does. They start with their first task and end after
//! their last.

use std::collections::VecDeque;

use super::{PerProcess, contain_panic, spawn_thread};
use crate::sync::Mutex;

type Task = Box<dyn FnOnce() + Send>;

pub struct Background {
    name: &'static str,
    queue: PerProcess<Mutex<Queue>>,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    threads: usize,
}

impl Background {
    pub const fn new(name: &'static str) -> Background {
        Background { name, queue: PerProcess::new(Default::default) }
    }

    /// Tasks start in order. If no thread can be started they are dropped, so nothing may depend on them.
    pub fn post(&'static self, most_threads: usize, task: impl FnOnce() + Send + 'static) {
        let queue = self.queue.get();
        let mut state = queue.lock();
        state.tasks.push_back(Box::new(task));
        if state.threads < most_threads && spawn_thread(self.name, || work_through(queue)).is_ok() {
            state.threads += 1;
        }
        if state.threads == 0 {
            state.tasks.clear();
        }
    }

    pub fn is_busy(&'static self) -> bool {
        self.queue.get().lock().threads > 0
    }
}

fn work_through(queue: &Mutex<Queue>) {
    let next = || {
        let mut state = queue.lock();
        let task = state.tasks.pop_front();
        state.threads -= usize::from(task.is_none());
        task
    };
    std::iter::from_fn(next).for_each(|task| _ = contain_panic(task));
}
