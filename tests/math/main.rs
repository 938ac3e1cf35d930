//! The maths built-ins, run through the driver and compared with MPFR. `docs/math.md` describes the method.

mod accuracy;
mod catalog;
mod denormals;
mod exhaustive;
mod format;
mod forms;
mod inputs;
mod kernel;
mod mpfr;

use amdocl_test_support as support;
