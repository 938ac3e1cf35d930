// Pipes, under the names that clang gives their functions. `abi/src/pipe.rs` describes the header.
//
// Nothing here waits for another work-item, so lanes in lock step may share a pipe. A reservation takes from its end's
// `available` count, and then its place from `reserved`. Commits come in any order, so they are passed on to the other
// end only by one that leaves no reservation open.

#include "../atomic/atomic.h"

typedef struct __attribute__((aligned(64))) {
    long available;
    ulong reserved, committed, published;
} End;

enum { WRITERS, READERS };

typedef struct {
    End ends[2];
    uint max_packets, packet_bytes;
    char packets[] __attribute__((aligned(128)));
} Pipe;

_Static_assert(sizeof(Pipe) == 256, "");

// The number of packets in the high half, and the first one's place in the ring in the low half.
typedef global void *Reservation;
#define NO_RESERVATION ((Reservation)~0ul)

#define LOAD(p) ATOMIC(load_n, memory_scope_device, p, LOAD_ORDER)

#ifdef __AMDGCN__
// Takes all of `count` or nothing. The count goes below zero for a moment only when nothing was left for others.
HELPER bool take(global long *available, long count) {
    if (count == 1) {
        if (UPDATE(fetch_add, available, -1) > 0) return true;
        UPDATE(fetch_add, available, 1);
        return false;
    }
    for (long old = LOAD(available); old >= count;) {
        if (ATOMIC(compare_exchange_n, memory_scope_device, available, &old, old - count, true, __ATOMIC_RELAXED,
                   __ATOMIC_RELAXED))
            return true;
    }
    return false;
}
#else
// Returns the old value. The linker makes it one instruction, where a loop would keep the kernel from being vectorized.
long __amdocl_subtract_if_enough(global long *p, long amount);

HELPER bool take(global long *available, long count) { return __amdocl_subtract_if_enough(available, count) >= count; }
#endif

HELPER uint count_of(Reservation id) { return id == NO_RESERVATION ? 0 : (ulong)id >> 32; }

HELPER Reservation reserve(global Pipe *p, int side, uint count, uint bytes) {
    global End *end = &p->ends[side];
    if (count == 0 || bytes > p->packet_bytes || !take(&end->available, count)) return NO_RESERVATION;
    ulong first = UPDATE(fetch_add, &end->reserved, count);
    after_atomic(memory_order_acquire, memory_scope_device);
    return (Reservation)((ulong)count << 32 | first % p->max_packets);
}

HELPER void commit(global Pipe *p, int side, ulong count) {
    global End *end = &p->ends[side];
    before_atomic(memory_order_release, memory_scope_device);
    ulong done = UPDATE(fetch_add, &end->committed, count) + count;
    after_atomic(memory_order_acquire, memory_scope_device);
    if (done != LOAD(&end->reserved)) return;
    ulong published = UPDATE(fetch_max, &end->published, done);
    before_atomic(memory_order_release, memory_scope_device);
    if (published < done) UPDATE(fetch_add, &p->ends[1 - side].available, done - published);
}

// Null unless the packet is part of the reservation.
HELPER global char *packet(global Pipe *p, Reservation id, uint index, uint bytes) {
    ulong place = (ulong)(uint)(ulong)id + index;
    if (place >= p->max_packets) place -= p->max_packets;
    bool is_inside = index < count_of(id) && place < p->max_packets && bytes <= p->packet_bytes;
    return is_inside ? p->packets + place * p->packet_bytes : 0;
}

bool is_valid(Reservation id) __asm("_Z19is_valid_reserve_id13ocl_reserveid");
bool is_valid(Reservation id) { return count_of(id) != 0; }

// Clang adds the size and alignment of the packet's type to every call.
#define TYPE uint bytes, uint alignment

#define END(NAME, SIDE, ACCESS, TO, FROM)                                                                \
    int __##NAME##_pipe_4(global Pipe *p, Reservation id, uint index, generic void *data, TYPE) {        \
        global char *place = packet(p, id, index, bytes);                                                \
        if (!place) return -1;                                                                           \
        __builtin_memcpy(TO, FROM, bytes);                                                               \
        return 0;                                                                                        \
    }                                                                                                    \
    int __##NAME##_pipe_2(global Pipe *p, generic void *data, TYPE) {                                    \
        Reservation id = reserve(p, SIDE, 1, bytes);                                                     \
        if (id == NO_RESERVATION) return -1;                                                             \
        global char *place = p->packets + (ulong)(uint)(ulong)id * p->packet_bytes;                      \
        __builtin_memcpy(TO, FROM, bytes);                                                               \
        commit(p, SIDE, 1);                                                                              \
        return 0;                                                                                        \
    }                                                                                                    \
    Reservation __reserve_##NAME##_pipe(global Pipe *p, uint count, TYPE) {                              \
        return reserve(p, SIDE, count, bytes);                                                           \
    }                                                                                                    \
    void __commit_##NAME##_pipe(global Pipe *p, Reservation id, TYPE) { commit(p, SIDE, count_of(id)); } \
    Reservation __work_group_reserve_##NAME##_pipe(global Pipe *p, uint count, TYPE) {                   \
        Reservation id = get_local_linear_id() == 0 ? reserve(p, SIDE, count, bytes) : 0;                \
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_work_group);     \
        id = (Reservation)work_group_broadcast((ulong)id, 0);                                            \
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_work_group);     \
        return id;                                                                                       \
    }                                                                                                    \
    void __work_group_commit_##NAME##_pipe(global Pipe *p, Reservation id, TYPE) {                       \
        barrier(CLK_GLOBAL_MEM_FENCE);                                                                   \
        if (get_local_linear_id() == 0) commit(p, SIDE, count_of(id));                                   \
    }                                                                                                    \
    Reservation __sub_group_reserve_##NAME##_pipe(global Pipe *p, uint count, TYPE) {                    \
        Reservation id = get_sub_group_local_id() == 0 ? reserve(p, SIDE, count, bytes) : 0;             \
        return (Reservation)sub_group_broadcast((ulong)id, 0u);                                          \
    }                                                                                                    \
    void __sub_group_commit_##NAME##_pipe(global Pipe *p, Reservation id, TYPE) {                        \
        sub_group_barrier(CLK_GLOBAL_MEM_FENCE);                                                         \
        if (get_sub_group_local_id() == 0) commit(p, SIDE, count_of(id));                                \
    }                                                                                                    \
    uint __get_pipe_num_packets_##ACCESS(global Pipe *p, TYPE) {                                         \
        return __builtin_elementwise_max(LOAD(&p->ends[READERS].available), 0l);                         \
    }                                                                                                    \
    uint __get_pipe_max_packets_##ACCESS(global Pipe *p, TYPE) { return p->max_packets; }

END(read, READERS, ro, data, place)
END(write, WRITERS, wo, place, data)
