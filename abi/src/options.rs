//! Build, compile and link options.

use serde::{Deserialize, Serialize};

/// The call that options were given to; each accepts a different set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub create_library: bool,
    pub kernel_arg_info: bool,
}
