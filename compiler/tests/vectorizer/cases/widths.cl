//! run --kernel plain --isa sse2 --print width
//! has width 4:
//! run --kernel plain --isa avx2 --print width
//! has width 8:
//! run --kernel plain --isa avx512 --print width
//! has width 16:
//! run --kernel plain --isa avx512 --width 4 --print width
//! has width 4: it was asked for
kernel void plain(global float *a) {
    a[get_global_id(0)] = sqrt(a[get_global_id(0)]) * 3 + 1;
}

//! run --kernel chain --isa avx2 --print width
//! has width 64:
kernel void chain(global float *a, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < n; i++) x = x * x + 0.25f;
    a[get_global_id(0)] = x;
}

// The widest vector would wait for its slowest lane.
//! run --kernel escapes --isa avx512 --print width
//! has width 32:
kernel void escapes(global float *a) {
    float x = a[get_global_id(0)];
    while (x < 1000) x = x * x + 0.26f;
    a[get_global_id(0)] = x;
}

//! run --kernel chase --isa avx512 --print width
//! has width 1: ... as fast as width
kernel void chase(global int *end, global const int *next) {
    int at = get_global_id(0);
    while (next[at] >= 0) at = next[at];
    end[get_global_id(0)] = at;
}

//! run --kernel locked --width 16 --print width
//! has width 1: a loop waits on an atomic
kernel void locked(global int *lock, global int *sum) {
    while (atomic_xchg(lock, 1)) {}
    *sum += 1;
    atomic_xchg(lock, 0);
}

//! run --kernel prints --isa avx2 --print width
//! has width 8:
kernel void prints(global float *a) {
    size_t i = get_global_id(0);
    a[i] = a[i] * 3 + 1;
    printf("item %d has %f\n", (int)i, a[i]);
}

//! run --kernel eighths --isa avx512 --print width
//! has width 8: its sub-groups
kernel __attribute__((intel_reqd_sub_group_size(8))) void eighths(global int *a) {
    a[get_global_id(0)] = sub_group_reduce_add(a[get_global_id(0)]);
}

// This loop branches on an atomic, but ends whatever it finds.
//! run --kernel claims --width 16 --print width
//! has width 16:
kernel void claims(global int *claimed, global int *owners, int n) {
    for (int i = 0; i < n; i++)
        if (atomic_inc(&claimed[i]) == 0) owners[i] = get_global_id(0);
}

//! run --kernel retries --width 16 --print width
//! has width 1: a loop waits on an atomic
kernel void retries(global int *locks, int n) {
    for (int i = 0; i < n;)
        if (atomic_xchg(&locks[i], 1) == 0) i++;
}

//! run --kernel short_rows --isa avx512 --print width
//! has width 8:
kernel __attribute__((reqd_work_group_size(8, 8, 1))) void short_rows(global float *a) {
    a[get_global_id(1) * 1024 + get_global_id(0)] *= 3;
}

// Neighbours share cache lines, which pays for the atomics that they take in turn.
//! run --kernel counts --isa avx512 --print width
//! has width 16:
kernel void counts(local uint *bins, global const uchar *in, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[in[i]]);
}

// The sums and the counter take just over half of AVX2's registers.
//! run --kernel tiled --isa avx2 --print width
//! has width 1: ... its only plan
kernel void tiled(global float8 *c, global const float *a, global const float8 *b, int n) {
    int x = get_global_id(0), y = get_global_id(1) * 8;
    float8 sums[8] = {0};
    for (int k = 0; k < n; k++)
        for (int r = 0; r < 8; r++) sums[r] += a[(y + r) * n + k] * vload8(0, (global const float *)(b + k * n + x));
    for (int r = 0; r < 8; r++) c[(y + r) * n + x] = sums[r];
}

// The bound is loaded in each round, and the step is no constant, but neither hears of the atomic.
//! run --kernel collects --width 8 --print width
//! has width 8: it was asked for
kernel void collects(global const int *keys, global int *settings, global int *count, global int *found) {
    for (size_t i = get_global_id(0); i < settings[3]; i += get_global_size(0)) {
        if (keys[i] == 7 && atomic_inc(count) < 100) found[atomic_inc(count + 1)] = i;
    }
}

//! run --kernel waits_for_a_while --width 8 --print width
//! has width 1: a loop waits on an atomic
kernel void waits_for_a_while(global int *flag, global int *rounds) {
    int i = 0;
    while (i < 1000000 && !atomic_or(flag, 0)) i++;
    rounds[get_global_id(0)] = i;
}

// A compare-and-swap that adds to a float is an atomic addition, which any width can run.
//! run --kernel adds_floats --width 8 --print simplified,width
//! has atomicrmw fadd
//! has atomicrmw fsub
//! lacks cmpxchg
//! has width 8: it was asked for
kernel void adds_floats(volatile global uint *sums, global const int *places, float amount) {
    volatile global uint *sum = sums + places[get_global_id(0)];
    uint seen, guess;
    do seen = *sum;
    while (atomic_cmpxchg(sum, seen, as_uint(as_float(seen) + amount)) != seen);
    for (guess = sum[1]; (seen = atomic_cmpxchg(sum + 1, guess, as_uint(as_float(guess) - amount))) != guess;) guess = seen;
}

//! run --kernel doubles_a_float --width 8 --print width
//! has width 1: a loop waits on an atomic
kernel void doubles_a_float(volatile global uint *value) {
    uint seen;
    do seen = *value;
    while (atomic_cmpxchg(value, seen, as_uint(as_float(seen) + as_float(seen))) != seen);
}

// A reduction ends with one work-item of each group in such a loop, where no other lane gets in its way.
//! run --kernel one_finds_maximum --width 8 --print width
//! has width 8: it was asked for
kernel void one_finds_maximum(volatile global uint *most, global const float *values) {
    float own = values[get_global_id(0)];
    uint seen;
    if (get_local_id(0) == 0)
        do seen = *most;
        while (atomic_cmpxchg(most, seen, as_uint(fmax(as_float(seen), own))) != seen);
}

// The guess may be stale by the time of the swap, which then has to fail.
//! run --kernel guesses_early --width 8 --print simplified
//! has cmpxchg
kernel void guesses_early(volatile global uint *value, global uint *other, float amount) {
    uint seen = *value;
    *other = 7;
    atomic_cmpxchg(value, seen, as_uint(as_float(seen) + amount));
}

// The record of a `printf` ends with an atomic store, but the loop waits for nobody.
//! run --kernel complains --width 8 --print width
//! has width 8: it was asked for
kernel void complains(global int *next, global int *ends) {
    int at = get_global_id(0);
    for (; next[at] != 0; at = next[at]) {
        if (next[at] < 0) printf("broken at %d\n", at);
    }
    ends[get_global_id(0)] = at;
}

// The counters are narrower than their step, and behind a fence any load may bring news, but both loops only count.
//! run --kernel strides --width 8 --print width
//! has width 8: it was asked for
kernel void strides(global const int *keys, global int *counts, int n) {
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) {
        if (keys[i] > 0) atomic_inc(counts + keys[i]);
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    }
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        if (atomic_inc(counts + keys[i]) == 0) counts[n + i] = 1;
    }
}

//! run --kernel counts_when_told --width 8 --print width
//! has width 1: a loop waits on an atomic
kernel void counts_when_told(global int *flag, global int *rounds, int n) {
    for (int i = 0; i < n; rounds[i]++) i += atomic_or(flag, 0);
}
