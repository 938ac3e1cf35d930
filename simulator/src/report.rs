//! The simulator's messages on standard error.

use std::fmt::Arguments;
use std::io::Write;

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
