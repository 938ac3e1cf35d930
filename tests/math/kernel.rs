//! Evaluates OpenCL C on the device.

use crate::format::Format;
use crate::inputs::Operands;
use crate::support::Session;

/// The value of `expression` for each of `operands`. It may use `second` and `integer` for a function's other result.
pub fn evaluate(session: &Session, format: Format, expression: &str, options: &str, operands: &[Operands]) -> Vec<f64> {
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void evaluate(global double *out, global const double4 *in) {{
            size_t i = get_global_id(0);
            {real} x = in[i].x, y = in[i].y, z = in[i].z, second;
            int n = in[i].w, integer;
            out[i] = {expression};
        }}",
        real = format.name()
    );
    let kernel = session.build(source, options).kernel("evaluate");
    let rows: Vec<_> = operands.iter().map(|o| [o.x, o.y, o.z, o.n.into()]).collect();
    let out = session.zeroed::<f64>(rows.len());
    session.run(&kernel, &[&out, &session.buffer(&rows)], &[rows.len()], None);
    session.read(&out)
}
