//! Stencils that read beyond the edge of their data, and drop what they read.

use crate::session;
use crate::support::cl::*;
use crate::support::isolated;

const STENCIL: &str = "kernel void neighbours(volatile global int *in, global int *out, int width) {
    int i = get_global_id(0), above = in[i - width], below = in[i + width];
    out[i] = (i < width ? 0 : above) + (i + width >= get_global_size(0) ? 0 : below);
}";

fn neighbours_of_ones(width: usize, rows: usize) -> Vec<i32> {
    [vec![1; width], vec![2; width * (rows - 2)], vec![1; width]].concat()
}

/// With this setting glibc maps each block by itself, so that little else lies next to it by luck.
const APART: [(&str, &str); 1] = [("MALLOC_MMAP_THRESHOLD_", "0")];

#[test]
fn a_row_before_and_behind_a_buffer_or_shared_memory_can_be_read() {
    isolated(&APART, || {
        let session = session();
        let kernel = session.build(STENCIL, "").kernel("neighbours");
        for (width, rows) in [(256, 2), (64, 64), (512, 512), (2048, 2048), (256 * 256, 8)] {
            let (count, expected) = (width * rows, neighbours_of_ones(width, rows));
            let (data, out) = (session.buffer(&vec![1i32; count]), session.zeroed::<i32>(count));
            session.run(&kernel, &[&data, &out, &(width as i32)], &[count], None);
            assert!(session.read(&out) == expected, "{width} by {rows}");

            session.queue.fill(&out, 0, &[]).wait();
            // SAFETY: the allocation has this many words, and is freed after the kernel's end.
            unsafe {
                let shared = clSVMAlloc(session.context.raw(), CL_MEM_SVM_FINE_GRAIN_BUFFER, 4 * count, 0);
                std::slice::from_raw_parts_mut(shared.cast::<i32>(), count).fill(1);
                assert_eq!(clSetKernelArgSVMPointer(kernel.raw(), 0, shared), CL_SUCCESS);
                session.queue.launch(&kernel, &[count], &[]).wait();
                clSVMFree(session.context.raw(), shared);
            }
            assert!(session.read(&out) == expected, "{width} by {rows}, shared");
        }
    });
}
