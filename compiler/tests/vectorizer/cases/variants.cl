// With separate buffers the sum stays in a register, and with the size known nothing is left of the bounds check.
//! run --kernel column_sums --isa avx2 --print simplified
//! has phi float
//! then store float
//! then br i1
//! run --kernel column_sums --isa avx2 --launch grid=1024,n=1024 --plan width=32 --print optimized
//! has phi <32 x float>
//! then fadd <32 x float>
//! then br i1
//! then store <32 x float>
//! lacks masked.load
//! lacks gather
kernel void column_sums(global float *sums, global const float *table, int n) {
    int column = get_global_id(0);
    if (column >= n) return;
    for (int row = 0; row < n; row++) sums[column] += table[row * n + column];
}

// Memory is contiguous along y, so that is where lanes lie.
//! run --kernel rows_along_x --isa avx2 --launch grid=512x512,n=512 --print plan
//! has chosen ... along y
//! then timed
//! run --kernel rows_along_x --isa avx2 --launch grid=512x512,n=512 --print optimized
//! lacks gather
//! lacks insertelement <8 x float> %
kernel void rows_along_x(global float *a, int n) {
    a[get_global_id(0) * n + get_global_id(1)] *= 2;
}

// Four elements of each lane's own row come in one load, and are transposed.
//! run --kernel row_sums --isa avx2 --launch grid=1024,n=1024 --print plan
//! has chosen ... blocks of
//! run --kernel row_sums --isa avx2 --launch grid=1024,n=1024 --plan width=8,unroll=4 --print optimized
//! has load <4 x float>
//! then shufflevector <8 x float> ... <i32 0, i32 8, i32 1, i32 9, i32 4, i32 12, i32 5, i32 13>
//! then fadd <8 x float>
//! lacks gather
kernel void row_sums(global float *sums, global const float *table, int n) {
    int row = get_global_id(0);
    for (int column = 0; column < n; column++) sums[row] += table[row * n + column];
}

// One load of `b` serves the sums of both rows.
//! run --kernel product --isa avx2 --launch grid=512x512,n=512 --print plan
//! has chosen ... rows jammed
//! run --kernel product --isa avx2 --launch grid=512x512,n=512 --plan width=8,jam=2 --print shapes
//! has Uniform ... load float
//! then Uniform ... load float
//! then Varying ... load float
//! then Varying ... llvm.fma
//! then Varying ... llvm.fma
//! then store float
//! then store float
kernel void product(global float *c, global const float *a, global const float *b, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

// Groups of two would leave most lanes idle, so a vector runs on into the next groups.
//! run --kernel pairs --isa avx2 --launch grid=65536,group=2 --print plan,optimized
//! has chosen ... groups merged
//! lacks gather
kernel void pairs(global float *a) {
    size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
    a[i] = sqrt(a[i]);
}

// Two work-items with long loops have no neighbours to fill a vector with.
//! run --kernel halves --isa avx2 --launch grid=2,n=100000 --print plan,optimized
//! has chosen ... loops vectorized
//! then fmul <8 x float>
kernel void halves(global float *a, int n) {
    for (int i = 0; i < n; i++) a[get_global_id(0) * n + i] *= 0.5f;
}

// An index into a small buffer cannot wrap, and a division by a known number is a multiplication.
//! run --kernel shifted --isa avx2 --print shapes
//! has Likely(4) ... getelementptr
//! run --kernel shifted --isa avx2 --launch grid=4096,divisor=7 --print shapes,asm
//! lacks Likely
//! lacks vdiv
kernel void shifted(global int *a, int shift, int divisor) {
    int i = get_global_id(0);
    a[i + shift] /= divisor;
}

// Fast maths is settled before any fact is known, so no width or variant can round otherwise.
//! run --kernel relaxed --isa avx2 --options=-cl-fast-relaxed-math --print simplified
//! has call float @llvm.fma
//! lacks contract
//! lacks reassoc
kernel void relaxed(global float *a, float b) {
    a[get_global_id(0)] = b - a[get_global_id(0)] * a[get_global_id(0) + 64];
}
