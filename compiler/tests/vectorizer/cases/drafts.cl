// A draft has one version, and takes its buffers to be small. The general code tests each index for wrapping.
//! run --kernel neighbours --isa avx2 --draft --print optimized
//! has masked.load.v8f32
//! lacks gather
//! lacks load <8 x float>
//! run --kernel neighbours --isa avx2 --print optimized
//! has load <8 x float>
//! has masked.gather.v8f32
kernel void neighbours(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && x < n - 1) out[y * n + x] = in[y * n + x - 1] + in[y * n + x + 1] + in[x];
}

// LLVM extends an id plus a constant with a pair of shifts, and that keeps its stride too.
//! run --kernel next --draft --print shapes
//! has Strided(4) ... ashr
//! lacks Likely
kernel void next(global float *a) {
    int i = get_global_id(0);
    a[i] = a[i + 2];
}

// A built-in with several calls exists once in a draft, in a wide form, and is inlined in better code.
//! run --kernel series --isa avx2 --draft --print optimized
//! has call { <8 x double> } @_Z3sind(<8 x i1>
//! then call { <8 x double> } @_Z3sind(<8 x i1>
//! then define internal { <8 x double> } @_Z3sind(
//! run --kernel series --isa avx2 --launch grid=1024 --print optimized
//! lacks @_Z3sind(
//! has define internal ... reduce_huge
kernel void series(global double *a) {
    double x = a[get_global_id(0)];
    a[get_global_id(0)] = sin(x) + sin(2 * x) / 2 + sin(3 * x) / 3;
}

// Arrays stay interleaved across a call, and a parameter that is uniform in every call stays a scalar.
//! run --kernel rounds --isa avx2 --width 8 --draft --print shapes,optimized
//! has subroutine stir
//! then Strided(4) ... getelementptr
//! has define internal {} @stir(<8 x i1> ... ptr ... ptr ... i32 ... <8 x i32>
//! lacks gather
__attribute__((noinline)) void stir(private uint *state, uint at, uint key) { state[at] = state[at] * 5 + key; }

kernel void rounds(global uint *a, uint at) {
    uint left[4] = {1, 2, 3, 4}, right[4] = {5, 6, 7, 8};
    stir(left, at, a[get_global_id(0)]);
    stir(right, 1, left[0]);
    a[get_global_id(0)] = left[at] + right[at];
}

// A row of barriers that can each be skipped gets a stop now and then, so that no region holds all the later tests.
//! run --kernel stages --print shapes
//! has @__amdocl_join()
#define STAGE(N) if (n & 1 << N) { tile[me] = x; barrier(CLK_LOCAL_MEM_FENCE); x += tile[me ^ N]; }
kernel void stages(global uint *a, local uint *tile, uint n) {
    uint me = get_local_id(0), x = a[me];
    STAGE(1) STAGE(2) STAGE(3) STAGE(4) STAGE(5) STAGE(6) STAGE(7)
    a[me] = x;
}

// Splitting makes this kernel eight times as long, but it is still small, and has twice as many chains in flight.
//! run --kernel long_chain --isa avx512 --draft --print width
//! has width 16:
#define FOUR_TIMES(step) step step step step
kernel void long_chain(global uint *results, uint seed, int rounds) {
    uint8 state = seed + (uint8)(0, 1, 2, 3, 4, 5, 6, 7) * (uint)get_global_id(0), other = state + 1;
    for (int round = 0; round < rounds; round++) { FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(state = state * other + other; other += state;))) }
    results[get_global_id(0)] = state.s0 ^ state.s1 ^ state.s2 ^ state.s3 ^ state.s4 ^ state.s5 ^ state.s6 ^ state.s7;
}
