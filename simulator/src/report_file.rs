//! The file that the `report` option names, which gets one JSON object on each line. `docs/simulator.md` lists them.

use std::fs::OpenOptions;
use std::io::Write;

use serde_json::{Map, Value};

use crate::report::stop;
use crate::{counters, options};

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
