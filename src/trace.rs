//! The file that `AMDOCL_TRACE` names: a JSON array of Chrome's trace events, which Perfetto reads.
//!
//! The format lets the array stay open. So each event is appended with one write as soon as it is known: nothing is
//! lost in a crash, nothing is kept in memory, and any number of processes can share the file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::process::{Kept, PerProcess};
use crate::settings;

/// How the file starts.
const OPENING: &str = r#"[{"args":{"name":"#;

/// A row of the timeline. Threads have their own numbers, and [`Row::new`] takes ones that Linux never gives out.
#[derive(Clone, Copy)]
pub struct Row(u32);

pub fn is_on() -> bool {
    settings::get().trace_file.is_some()
}

impl Row {
    pub fn of_this_thread() -> Row {
        // SAFETY: the call has no preconditions. glibc has a function for it only from 2.30 on.
        Row(unsafe { libc::syscall(libc::SYS_gettid) } as u32)
    }

    pub fn new(name: &str) -> Row {
        static NEXT: AtomicU32 = AtomicU32::new(10_000_001);
        let row = Row(NEXT.fetch_add(1, Relaxed));
        row.append(json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
        row
    }

    /// Times are those of [`crate::process::now_ns`]. Spans in one row must nest or lie apart.
    pub fn span(self, category: &str, name: &str, [start, end]: [u64; 2], details: &Value) {
        let (ts, dur) = (microseconds(start), microseconds(end - start));
        self.append(json!({"ph": "X", "cat": category, "name": name, "ts": ts, "dur": dur, "args": details}));
    }

    pub fn instant(self, category: &str, name: &str, time: u64) {
        self.append(json!({"ph": "i", "cat": category, "name": name, "ts": microseconds(time)}));
    }

    fn append(self, mut event: Value) {
        static SINK: PerProcess<OnceLock<Option<Sink>>> = PerProcess::new(OnceLock::new);
        let Some(path) = &settings::get().trace_file else { return };
        let complain = |error| settings::print_line(format_args!("cannot trace to {}: {error}", path.display()));
        let sink = SINK.get().get_or_init(|| Sink::open(path).map_err(complain).ok());
        if let Some(sink) = sink.as_ref().filter(|sink| !sink.has_failed.load(Relaxed)) {
            (event["pid"], event["tid"]) = (sink.process.into(), self.0.into());
            if let Err(error) = sink.file.get().and_then(|mut file| file.write_all(format!(",\n{event}").as_bytes()))
                && !sink.has_failed.swap(true, Relaxed)
            {
                complain(error);
            }
        }
    }
}

pub fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

struct Sink {
    file: Kept<File>,
    process: u32,
    has_failed: AtomicBool,
}

impl Sink {
    fn open(path: &Path) -> io::Result<Sink> {
        let (mut file, process) =
            (File::options().read(true).append(true).create(true).open(path)?, std::process::id());
        let program = std::env::args_os().next().unwrap_or_default();
        let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
        let event = json!({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}});
        // Of processes that start together, only one may open the array. Some cluster file systems have no locks.
        let _ = file.lock();
        let mut start = [0; OPENING.len()];
        let written = match file.read_at(&mut start, 0) {
            Ok(0) => file.write_all(format!("[{event}").as_bytes()),
            Ok(_) if start == OPENING.as_bytes() => file.write_all(format!(",\n{event}").as_bytes()),
            Ok(_) => Err(io::Error::other("it holds something other than a trace")),
            Err(error) => Err(error),
        };
        let _ = file.unlock();
        written.map(|()| Sink { file: Kept::new(file), process, has_failed: false.into() })
    }
}
