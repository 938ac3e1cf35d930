//! run --kernel contiguous --isa avx2 --print optimized
//! has load <8 x float>
//! lacks gather
//! lacks scatter
//! run --kernel contiguous --isa avx512 --print asm
//! has vaddps ... zmm
//! run --kernel contiguous --isa sse2 --print asm
//! has addps ... xmm
//! lacks ymm
kernel void contiguous(global float *a, global const float *b) {
    a[get_global_id(0)] += b[get_global_id(0)];
}

//! run --kernel interleaved --width 8 --isa avx2 --print optimized
//! has load <32 x float>
//! has fmul <8 x float>
//! lacks gather
kernel void interleaved(global float *out, global const float4 *in) {
    float4 v = in[get_global_id(0)];
    out[get_global_id(0)] = v.x * v.y * v.z * v.w;
}

//! run --kernel indirect --width 16 --isa avx512 --print optimized
//! has masked.gather.v16f32
kernel void indirect(global float *out, global const float *in, global const int *at) {
    out[get_global_id(0)] = in[at[get_global_id(0)]];
}

// One thread runs the whole group.
//! run --kernel counts --print asm
//! lacks lock
kernel void counts(global uint *out, local uint *bins) {
    out[get_global_id(0)] = atomic_inc(&bins[out[get_global_id(0)]]);
}
