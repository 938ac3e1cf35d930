//! Commands that a device has worked out once, to run many times.

use std::any::Any;
use std::sync::Arc;

use super::{Grid, Times};

/// The most kernels that the report of a fault lists.
const MOST_NAMES: usize = 8;

/// What a backend made of one command. A backend is only ever given its own.
pub type Plan = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub struct Prepared {
    pub plan: Plan,
    /// The name, if the command is a launch.
    pub kernel: Option<Arc<str>>,
    /// Of the kernel, if there is a trace.
    pub program_id: Option<Arc<str>>,
    pub grid: Option<Grid>,
}

pub struct Replay {
    pub commands: Vec<Prepared>,
    /// Stands for a kernel's name where it is not known which one is running.
    pub kernels: Option<Arc<str>>,
}

impl Replay {
    pub fn new(commands: Vec<Prepared>) -> Replay {
        let mut names = Vec::new();
        for name in commands.iter().filter_map(|command| command.kernel.as_deref()) {
            if names.len() <= MOST_NAMES && !names.contains(&name) {
                names.push(if names.len() < MOST_NAMES { name } else { "another" });
            }
        }
        let kernels = (!names.is_empty()).then(|| format!("{} of a command buffer", names.join(" or ")).into());
        Replay { commands, kernels }
    }
}

/// Tells when one kernel of a profiled command buffer ran. The API has only one event for them all.
pub fn note_kernel_times(name: &str, [start, end]: [u64; 2]) {
    crate::log!("command buffer: kernel {name} started at {start} and took {} ns", end.saturating_sub(start));
}

impl Times {
    /// As [`note_kernel_times`], for the next kernel of the replay that these are the times of.
    pub fn note_kernel(&self, name: &str, span: [u64; 2]) {
        note_kernel_times(name, span);
        self.kernels.lock().extend(crate::trace::is_on().then_some(span));
    }
}
