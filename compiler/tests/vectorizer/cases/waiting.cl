// Atomics that have no say in when a loop ends leave it free to run in vectors.
//! run --kernel records_on_the_way --width 8 --print width
//! has width 8: it was asked for
kernel void records_on_the_way(global const int *next, global int *visits, global int *firsts) {
    for (int at = get_global_id(0); at >= 0; at = next[at])
        if (atomic_xchg(visits + at, 1) == 0) firsts[at] = get_global_id(0);
}

// So does a counter that only rises.
//! run --kernel shares_a_queue --width 8 --print width
//! has width 8: it was asked for
kernel void shares_a_queue(global float *entries, int n) {
    local int next;
    if (get_local_id(0) == 0) next = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int entry; (entry = atomic_inc(&next)) < n;) entries[entry] *= 2;
}

// One that is also lowered or reset may be a lock.
//! run --kernel takes_a_semaphore --width 8 --print width
//! has width 1: a loop waits on an atomic
kernel void takes_a_semaphore(global int *free, global int *sum) {
    while (atomic_dec(free) <= 0) atomic_inc(free);
    *sum += 1;
}

//! run --kernel resets_its_lock --width 8 --print width
//! has width 1: a loop waits on an atomic
kernel void resets_its_lock(global int *lock, global int *sum) {
    while (atomic_inc(lock) != 0) {}
    *sum += 1;
    *lock = 0;
}
