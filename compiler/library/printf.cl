// What the linker builds each call of `printf` from. `abi/src/printf.rs` describes the records and where they go.
//
// A record is named by a number, which is 0 if it has no room. On the CPU the linker asks the driver for it.

#include "library.h"

enum { SPARE = 1 };

#define SEAL_TAG 0xf0c15ea1ul
#define header ((global ulong *)__amdocl_printf_buffer())

#ifdef __AMDGCN__

enum { RESERVED = 0, RING = 2, RING_WORDS = 2 << 20 };

typedef struct {
    ulong emptied;
    ulong words[RING_WORDS];
} Ring;

#define ring ((global Ring *)header[RING])

// The lanes of a wave reserve and wait together. If one waited while another held room, the host could never empty the
// ring past that room, since lanes run in lock step.
long __amdocl_printf_reserve(uint words) {
    ulong lanes = __amdocl_ballot(true);
    uint total = 0, offset = RING_WORDS;
    for (ulong rest = lanes; rest != 0; rest &= rest - 1) {
        uint lane = __builtin_ctzl(rest), wanted = __builtin_amdgcn_readlane(words, lane);
        if (wanted > RING_WORDS - total) continue;
        if (lane == __amdocl_lane()) offset = total;
        total += wanted;
    }
    uint leader = __builtin_ctzl(lanes);
    ulong start = 0;
    if (leader == __amdocl_lane()) start = atom_add(&header[RESERVED], total);
    start = upsample((uint)__builtin_amdgcn_readlane(start >> 32, leader), (uint)__builtin_amdgcn_readlane(start, leader));
    while (start + total > __scoped_atomic_load_n(&ring->emptied, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM) + RING_WORDS) {
        __builtin_amdgcn_s_sleep(127);
    }
    return offset == RING_WORDS ? 0 : 1 + start + offset;
}

HELPER global ulong *word_of(long record, uint offset) {
    return record ? &ring->words[(ulong)(record - 1 + offset) % RING_WORDS] : &header[SPARE];
}

HELPER void publish(global ulong *word, ulong value) {
    __scoped_atomic_store_n(word, value, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
    // Keeps the optimizer from merging the seals of two branches, which would let a wave wait while it holds room.
    __amdocl_sub_group_barrier();
}

#else

HELPER global ulong *word_of(long record, uint offset) { return &header[record ? record + offset : SPARE]; }

HELPER void publish(global ulong *word, ulong value) { __atomic_store_n(word, value, __ATOMIC_RELEASE); }

#endif

void __amdocl_printf_put(long record, uint offset, ulong word) { *word_of(record, offset) = word; }

// Returns the result of `printf`.
int __amdocl_printf_seal(long record, uint words) {
    publish(word_of(record, 0), SEAL_TAG << 32 | words);
    return record ? 0 : -1;
}

uint __amdocl_printf_text_length(generic const char *text) {
    uint length = 0;
    while (text && text[length]) length++;
    return length;
}

void __amdocl_printf_put_text(long record, uint offset, generic const char *text, uint length) {
    *word_of(record, offset) = length;
    for (uint i = 0; i < length; i++) ((global char *)word_of(record, offset + 1 + i / 8))[i % 8] = text[i];
}
