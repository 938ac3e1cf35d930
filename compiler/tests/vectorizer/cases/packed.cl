// Element-wise work on whole vectors needs no shuffle.
//! run --kernel scales --isa avx512 --print width,shapes
//! lacks along x, vectors split is an
//! has Packed ... fmul <4 x float>
//! run --kernel scales --isa avx2 --width 4 --print optimized
//! has load <16 x float>
//! has fmul <16 x float>
//! lacks shufflevector
kernel void scales(global float4 *a, global const float4 *b) {
    a[get_global_id(0)] *= b[get_global_id(0)];
}

// A few work-items together hide the latency of one long chain.
//! run --kernel chain --isa avx512 --print width
//! has width 8: width 8 along x is
kernel void chain(global float16 *a, int n) {
    float16 x = a[get_global_id(0)];
    for (int i = 0; i < n; i++) x = (x * x + 0.25f) * x - 1;
    a[get_global_id(0)] = x;
}

// Each lane's vector is fetched by one load, not by a gather for each component.
//! run --kernel fetches --isa avx512 --width 16 --print optimized
//! has load <4 x float>
//! lacks gather
kernel void fetches(global float *out, global const float4 *in, global const int *at) {
    out[get_global_id(0)] = length(in[at[get_global_id(0)]]);
}

//! run --kernel spelled_out --isa avx2 --width 1 --print shapes
//! has icmp eq <8 x i32>
kernel void spelled_out(global int *out, global const int8 *a, global const int8 *b) {
    int8 x = a[get_global_id(0)] * 3, y = b[get_global_id(0)] * 5;
    out[get_global_id(0)] = x.s0 == y.s0 || x.s1 == y.s1 || x.s2 == y.s2 || x.s3 == y.s3 || x.s4 == y.s4 || x.s5 == y.s5 ||
                            x.s6 == y.s6 || x.s7 == y.s7;
}

// Without an instruction that rotates, a rotation by bytes is one shuffle, and is kept from being split in two.
//! run --kernel quarter --isa avx2 --width 8 --print optimized
//! has xor <8 x i32>
//! then call <8 x float> @llvm.arithmetic.fence
//! then @llvm.fshl.v8i32
kernel void quarter(global uint *a, global const uint *b) {
    size_t i = get_global_id(0);
    a[i] = rotate(a[i] ^ b[i], 16u);
}
