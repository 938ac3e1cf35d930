// Every kernel takes two pointers and a number, and runs in groups of one size given by the packet.
#define KERNEL(name) kernel void name(global uint *out, global uint *in, uint n)
#define ITEM __builtin_amdgcn_workitem_id_x()

KERNEL(fill) { out[ITEM] = n; }

// The same size as `fill`, so that one can be loaded over the other.
KERNEL(seven) { out[ITEM] = 7; }

KERNEL(add) { out[ITEM] = in[ITEM] + n; }

KERNEL(scatter) { out[ITEM * n] = 1; }

KERNEL(count) { __atomic_fetch_add(out, n, __ATOMIC_RELAXED); }

KERNEL(spin) {
    while (__atomic_load_n(in, __ATOMIC_RELAXED) == 0) {
    }
    out[ITEM] = n;
}

KERNEL(stack) {
    volatile uint table[64];
    for (uint i = 0; i < 64; i++)
        table[i] = i * ITEM;
    out[ITEM] = table[n];
}

KERNEL(unset_private) {
    volatile uint table[64];
    out[ITEM] = table[n];
}

KERNEL(unset_local) {
    local volatile uint table[64];
    out[ITEM] = table[ITEM];
}

KERNEL(unset_registers) {
    uint vector, scalar;
    __asm__ volatile("v_mov_b32 %0, v20" : "=v"(vector) : : "v20");
    __asm__ volatile("s_mov_b32 %0, s40" : "=s"(scalar) : : "s40");
    out[ITEM] = ITEM % 2 ? vector : scalar;
}

KERNEL(greedy) { __asm__ volatile("" : : : "v255"); }

KERNEL(reciprocal) { out[ITEM] = as_uint(__builtin_amdgcn_rcpf(as_float(in[ITEM]))); }

KERNEL(twice) { out[ITEM] = as_uint(as_float(in[ITEM]) * as_float(n)); }

KERNEL(abort) {
    if (ITEM == n)
        __builtin_trap();
}

KERNEL(illegal) { __asm__ volatile(".long 0xffffffff"); }

// An instruction that exists, for graphics.
KERNEL(graphics) { __asm__ volatile("image_get_resinfo v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D" : : : "v0"); }
