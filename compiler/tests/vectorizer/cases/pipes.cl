// Pipes and enqueue leave a kernel in vectors, and the lanes share each locked instruction.

//! run --options=-cl-std=CL3.0 --isa avx2 --kernel relay --print width,optimized
//! has width 8
//! has atomicrmw usub_cond
//! lacks width 1:
kernel void relay(read_only pipe float in, write_only pipe float out) {
    float x;
    if (read_pipe(in, &x) != 0) return;
    x = x * x + 1;
    write_pipe(out, &x);
}

//! run --options=-cl-std=CL3.0 --isa avx2 --kernel count --print optimized
//! has atomicrmw add
//! lacks lanes.done
kernel void count(global float *a, global int *total) {
    float x = a[get_global_id(0)];
    a[get_global_id(0)] = x * x * x + atomic_add(total, x > 0);
}

//! run --options=-cl-std=CL3.0 --isa avx2 --kernel refine --print width
//! lacks width 1:
kernel void refine(global float *a) {
    size_t i = get_global_id(0);
    float x = a[i];
    for (int step = 0; step < 100; step++) x = x * x + 0.1f;
    if (x > 1) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(64), ^{ a[i] = x; });
}
