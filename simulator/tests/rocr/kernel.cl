// Reverses each group's values through LDS, after passing them through a private array too large for registers.
kernel void shuffle(global uint *values, uint step) {
    local uint shared[64];
    volatile uint table[200];
    uint item = __builtin_amdgcn_workitem_id_x();
    uint index = __builtin_amdgcn_workgroup_id_x() * 64 + item;
    for (uint i = 0; i < 200; i++)
        table[i] = values[index] + i;
    shared[item] = table[item * step % 200];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    values[index] = shared[63 - item];
#ifdef MISHAP
    MISHAP;
#endif
}
