//! run --kernel uniform --width 8 --print shapes
//! lacks divergent
//! has Uniform ... phi i32
//! run --kernel uniform --width 8 --isa avx2 --print widened
//! has block ... :
//! lacks skip
kernel void uniform(global float *out, global const float *in, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += in[i] * get_global_id(0);
    out[get_global_id(0)] = sum;
}

// The counter is the same in all lanes that are still in the loop, but not in all that have left it.
//! run --kernel uneven --width 8 --print shapes
//! has loop depth 1 ... divergent
//! has Uniform ... phi i32
//! has Varying ... phi i32
//! run --kernel uneven --width 8 --isa avx2 --print widened
//! has skip
kernel void uneven(global int *out, global const int *in) {
    int i = 0;
    while (in[i] != get_global_id(0)) i++;
    out[get_global_id(0)] = i;
}

// A uniform branch under a divergent one stays a branch, and what it merges stays uniform.
//! run --kernel nested --width 8 --print shapes
//! has Uniform ... phi i32
//! lacks Varying ... phi i32
kernel void nested(global int *out, global const int *in, int n) {
    if (out[get_global_id(0)] > 0) {
        int factor = 3;
        if (n > 0) factor = in[n];
        out[get_global_id(0)] *= factor;
    }
}

// A vector that lies wholly inside the bounds runs with no mask, and only the one across the edge takes the masked code.
//! run --kernel guarded --width 8 --isa avx2 --print optimized
//! has icmp eq i8 ... -1
//! has = load <8 x float>
//! has masked.load.v8f32
kernel void guarded(global float *a, int n) {
    if (get_global_id(0) < n) a[get_global_id(0)] *= 3;
}

// The addresses of all lanes are made only where the stride has turned out wrong.
//! run --kernel clamped --width 8 --isa avx2 --print optimized
//! has rare ... :
//! then getelementptr ... <8 x i64>
//! then masked.gather
kernel void clamped(global float *out, global const float *in, int n) {
    out[get_global_id(0)] = in[min((int)get_global_id(0), n)];
}
