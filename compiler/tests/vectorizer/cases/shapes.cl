//! run --kernel exact --width 8 --print shapes
//! has Strided(1) ... global_id_0
//! has Uniform ... global_id_1
//! has Strided(12) ... getelementptr
//! has Strided(-4) ... getelementptr
//! has Varying ... load float
kernel void exact(global float *out, global const float *in, ulong n) {
    size_t x = get_global_id(0);
    out[n - x] = in[3 * x + get_global_id(1)];
}

// A 32-bit index could wrap between two lanes, and a clamp could bite.
//! run --kernel guessed --width 8 --print shapes
//! has Likely(1) ... smin
//! has Likely(4) ... getelementptr
//! lacks Varying ... getelementptr
kernel void guessed(global float *out, global const float *in, int n) {
    int x = get_global_id(0);
    out[x] = in[clamp(x - 1, 0, n)];
}

// No address is made from this minimum, so it is not worth a test.
//! run --kernel unneeded --width 8 --print shapes
//! has Varying ... smin
kernel void unneeded(global int *out, int n) {
    out[get_global_id(0)] = min((int)get_global_id(0), n);
}

// An index into local memory is small, and so are those of neighbours a short stride away: none can wrap.
//! run --kernel small --width 8 --print shapes
//! has Strided(4) ... getelementptr ... addrspace(3)
//! lacks Likely
kernel void small(local float *tile, uint shift) {
    tile[(uint)get_local_id(0) + shift] = 1;
}

//! run --kernel kept_volatile --width 8 --print shapes
//! has Strided(4) ... getelementptr
//! lacks volatile i
kernel void kept_volatile(global float *out) {
    volatile size_t id = get_global_id(0);
    out[id] = 1;
}

//! run --kernel delays --width 8 --print shapes
//! has store volatile
kernel void delays(int n) {
    for (volatile int i = 0; i < n; i++) {}
}

// Only groups of one column can run this without a race, so lanes lie along y.
//! run --kernel column --width 8 --print shapes
//! has Strided(1) ... local_id_1
//! has Uniform ... global_id_0
kernel void column(global float *a, local float *line) {
    line[get_local_id(1)] = a[get_global_id(1) * 64 + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[get_global_id(1) * 64 + get_global_id(0)] = line[get_local_id(1) ^ 1];
}

// A remainder by a power of two has become a mask, and the first work-item's neighbour is the last.
//! run --kernel periodic --width 8 --print shapes
//! has Likely(0) ... and
//! has Likely(1) ... select
//! lacks Varying ... getelementptr
kernel void periodic(global float *out, global const float *in) {
    uint i = get_global_id(0), x = i % 256, row = i / 256 * 256;
    out[i] = in[row + (x + 1) % 256] + in[i == 0 ? 4095 : i - 1];
}

// Neighbours mostly fall on one side of a threshold, and then all read the same element in the loop.
//! run --kernel picks_a_table --width 8 --print shapes
//! has Likely(0) ... select
//! lacks Varying ... getelementptr
kernel void picks_a_table(global float *a, global const float *tables, int n) {
    float x = a[get_global_id(0)], sum = 0;
    global const float *table = tables + (x < 1 ? 0 : 100);
    for (int i = 0; i < n; i++) sum = sum * x + table[i];
    a[get_global_id(0)] = sum;
}

//! run --kernel picks_by_equality --width 8 --print shapes
//! lacks Likely(0)
kernel void picks_by_equality(global int *a, global const int *tables, int n) {
    int x = a[get_global_id(0)], sum = 0;
    global const int *table = tables + (x == 3 ? 0 : 100);
    for (int i = 0; i < n; i++) sum = sum * x + table[i];
    a[get_global_id(0)] = sum;
}
