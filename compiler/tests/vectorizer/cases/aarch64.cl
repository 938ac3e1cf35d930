// Work-items fill NEON's registers, and a multiply-add is fused.
//! run --kernel saxpy --isa neon --print asm
//! has fmla ... .4s
kernel void saxpy(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}

// An atomic is a loop on Armv8.0, and one instruction with LSE.
//! run --kernel count --isa neon --print asm
//! has ldaxr
//! lacks ldadd
//! run --kernel count --isa neon-lse --print asm
//! has ldadd
kernel void count(global uint *bins, global const uchar *bytes) { atomic_inc(&bins[bytes[get_global_id(0)]]); }

// The data is stored before the flag, and loaded after it, though the kernel has no fence. x86 needs no instruction.
//! run --kernel pass_on --isa neon --width 1 --print simplified
//! has load volatile
//! then fence acq_rel
//! then store float
//! then fence acq_rel
//! then store volatile
//! run --kernel pass_on --isa neon --print asm
//! has dmb ... ish
//! run --kernel pass_on --isa avx2 --print simplified
//! lacks fence acq_rel
kernel void pass_on(global float *sums, volatile global int *ready) {
    size_t group = get_group_id(0);
    while (!ready[group]) {}
    sums[group + 1] += sums[group];
    ready[group + 1] = 1;
}

// `fmaxnm` would give NaN for a signalling NaN.
//! run --kernel rectify --isa neon --print asm
//! has fcmgt
//! lacks fmaxnm
kernel void rectify(global float *a) {
    float x = a[get_global_id(0)];
    a[get_global_id(0)] = x > 0 ? x : 0;
}
