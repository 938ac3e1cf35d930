//! What the simulator says: messages on standard error, and records in the report file.

use std::fmt::Arguments;
use std::fs::OpenOptions;
use std::io::Write;

use serde_json::{Map, Value};

use crate::{counters, options};

pub fn note(message: Arguments<'_>) {
    // One write keeps the line whole, and a closed standard error is no reason to stop.
    let _ = std::io::stderr().write_all(format!("amdocl-sim: {message}\n").as_bytes());
}

/// Ends the process, for what the simulator does not know and for mistakes that a card would punish without a word.
macro_rules! stop {
    ($($message:tt)*) => {{
        $crate::report::note(format_args!($($message)*));
        std::process::abort()
    }};
}
pub(crate) use stop;

/// Appends a line to the report, if one was asked for.
pub fn record(line: impl FnOnce() -> Value) {
    let Some(path) = &options::get().report else { return };
    let file = OpenOptions::new().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(format!("{}\n", line()).as_bytes())) {
        stop!("cannot write {}: {error}", path.display());
    }
}

pub extern "C" fn record_counters() {
    record(|| {
        let mut line: Map<_, _> = counters::all().map(|(name, value)| (name, value.into())).collect();
        line.insert("record".into(), "counters".into());
        line.into()
    });
}
