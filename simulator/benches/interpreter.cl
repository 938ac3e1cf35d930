// Each kernel takes three arrays of 2^18 words and runs 2^18 work-items.

kernel void triad(global float *a, global float *b, global float *c) { c[ID] = a[ID] + 3 * b[ID]; }

kernel void polynomial(global float *a, global float *b, global float *c) {
    float x = a[ID], y = b[ID];
    for (int i = 0; i < 64; i++) x = x * y + 0.25f, y = y * y - x * 0.5f;
    c[ID] = x + y;
}

kernel void hash(global uint *a, global uint *b, global uint *c) {
    uint x = a[ID], y = b[ID];
    for (int i = 0; i < 64; i++) x = (x << 5 | x >> 27) + y, y = (y ^ x) * 0x9e3779b9 + i;
    c[ID] = x ^ y;
}

kernel void divergent(global uint *a, global uint *b, global uint *c) {
    uint steps = 0;
    for (uint n = ID % 100 + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
    c[ID] = steps;
}

kernel void divide(global float *a, global float *b, global float *c) {
    c[ID] = __builtin_sqrt((double)a[ID]) / b[ID];
}

kernel void reduce(global float *a, global float *b, global float *c) {
    local float sums[64];
    sums[LOCAL_ID] = a[ID];
    for (uint step = 32; step != 0; step /= 2) {
        BARRIER;
        if (LOCAL_ID < step) sums[LOCAL_ID] += sums[LOCAL_ID + step];
    }
    if (LOCAL_ID == 0) c[GROUP_ID] = sums[0];
}

kernel void gather(global float *a, global float *b, global float *c) {
    float sum = 0;
    for (uint i = 0; i < 8; i++) sum += a[(ID * 4099 + i * 77) % (1 << 18)];
    c[ID] = sum;
}

kernel void spill(global uint *a, global uint *b, global uint *c) {
    volatile uint own[32];
    uint sum = a[ID];
    for (uint i = 0; i < 32; i++)
        own[i] = sum + i;
    for (uint i = 0; i < 8; i++)
        sum += own[i] * own[(ID + i) % 32];
    c[ID] = sum;
}
