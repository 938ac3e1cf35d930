// Each work-item passes its number through private and local memory, by indices that the compiler cannot foresee.
kernel void amdocl_memories(global uint *out, uint zero) {
    local uint shared[64];
    uint own[200];
    uint item = get_local_id(0);
#pragma nounroll
    for (uint i = 0; i < 200; i++)
        own[(i + zero) % 200] = get_global_id(0) + i;
    shared[item] = own[(item + zero) % 200] - item;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared[63 - item];
}

kernel void amdocl_debug_trap(global uint *out, uint zero) {
    __asm__ volatile("s_trap 3");
    out[get_global_id(0)] = (get_global_id(0) ^ 63) + zero;
}
