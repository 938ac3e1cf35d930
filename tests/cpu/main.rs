//! The CPU device, its settings and its compiler processes, as a program sees them.

mod compilers;
mod device;
mod first_start;
mod opencl_vectors;
mod scheduling;
mod slack;
mod synchronization;
mod variants;
mod vectorizer;

use amdocl_test_support as support;
use support::{Device, Session};

fn session() -> Session {
    Session::on(Device::cpu())
}

/// The value of an expression in a kernel built with `prefix` before it.
fn evaluate(session: &Session, prefix: &str, expression: &str, options: &str) -> u32 {
    let source = format!("{prefix}\nkernel void k(global uint *out) {{ *out = {expression}; }}");
    let out = session.zeroed::<u32>(1);
    session.run(&session.build(source, options).kernel("k"), &[&out], &[1], None);
    session.read(&out)[0]
}
