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
//! has load <4 x float>
//! then shufflevector <8 x float>
//! then fmul <8 x float>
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

// The fields of a struct come in one load for each lane.
//! run --kernel fields --width 8 --isa avx2 --print optimized
//! has load <4 x float>
//! lacks gather
typedef struct { float mass, x, y, z; int tag; } Body;
kernel void fields(global float *out, global const Body *bodies, global const int *at) {
    global const Body *body = bodies + at[get_global_id(0)];
    out[get_global_id(0)] = body->mass * body->x + body->y * body->z;
}

//! run --kernel pixels --width 8 --isa avx2 --print optimized
//! has load <24 x i8>
kernel void pixels(global uchar *grey, global const uchar *rgb) {
    size_t i = get_global_id(0);
    grey[i] = (rgb[3 * i] + rgb[3 * i + 1] + rgb[3 * i + 2]) / 3;
}

// No other thread has this local memory, so idle lanes' elements are read and written back.
//! run --kernel halving --width 8 --isa avx2 --print optimized
//! has select <8 x i1>
//! then store <8 x float>
//! lacks masked.store
kernel void halving(local float *part, int half_size) {
    int me = get_local_id(0);
    if (me < half_size) part[me] += part[me + half_size];
}

//! run --kernel halves --isa avx2 --print asm
//! has vcvtph2ps ... ymm
//! lacks call
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void halves(global half *a, half b) {
    a[get_global_id(0)] = a[get_global_id(0)] * b + b;
}

// A line of a buffer that is accessed under a mask is prefetched, and local memory is not.
//! run --kernel streams --isa avx512 --width 16 --print optimized
//! has call void @llvm.prefetch.p1
//! then call ... @llvm.masked.load
//! then call void @llvm.prefetch.p1
//! then call void @llvm.masked.store
//! lacks @llvm.prefetch.p3
//! run --kernel streams --isa avx512 --launch grid=1024,group=64,n=1024 --print optimized
//! lacks @llvm.prefetch
kernel void streams(global float *out, global const float *in, local float *near, int n) {
    size_t i = get_global_id(0);
    if (i < n) out[i] = in[i] + near[get_local_id(0)];
}
