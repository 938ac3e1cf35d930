// The memory in which a kernel leaves its children and its events. `abi/src/enqueue.rs` describes it.

#pragma once

#include "../atomic/atomic.h"

enum { ALIGNMENT = 4096, MAX_QUEUES = 256, MAX_EVENTS = 1 << 16 };

#define MARKER (~0u)

typedef struct {
    uint references;
    int status;
    uint is_listed, next_changed;
    global ulong *capture;
    ulong times[2];
} Event;

typedef struct {
    uint max_group_size, width, sub_group_size, literal_bytes;
    ulong local_bytes;
} Block;

typedef struct {
    uint bytes, parent;
    ulong queue;
    uint block, event, wait_count, dimensions;
    ulong offset[3], size[3], group_size[3];
    ulong words[];
} Record;

typedef struct {
    ulong default_queue, local_bytes, uniform_groups, capacity, used, taken_events;
    uint free_count, fresh_events, changed;
    ulong queued[MAX_QUEUES];
    uint free_events[MAX_EVENTS];
    Event events[MAX_EVENTS];
    Block blocks[];
} Nursery;

_Static_assert(sizeof(Nursery) == 2885696 && sizeof(Block) == 24 && sizeof(Record) == 104, "");

#define nursery ((global Nursery *)(__amdocl_nursery() & -ALIGNMENT))
#define own_ticket ((uint)__amdocl_nursery() % ALIGNMENT)

// Programs carry a `queue_t` and a `clk_event_t` as global pointers, which clang would not do here. So a function that
// takes one is given its mangled name by hand.
typedef global void *Handle;
#define NO_EVENT ((Handle)~0ul)

#ifdef __AMDGCN__
#define GENERIC_POINTER "P"
#else
#define GENERIC_POINTER "PU3AS4"
#endif

// Any handle leads to one of the events, so a bad one touches no other memory.
HELPER global Event *event_of(Handle handle) { return &nursery->events[((ulong)handle - 1) % MAX_EVENTS]; }

HELPER bool is_live(Handle handle) { return (ulong)handle - 1 < MAX_EVENTS & event_of(handle)->references != 0; }

// Has the host look at the event when the round is over.
HELPER void note_change(Handle handle) {
    global Event *event = event_of(handle);
    if (!UPDATE(exchange_n, &event->is_listed, 1)) {
        event->next_changed = UPDATE(exchange_n, &nursery->changed, (uint)(ulong)handle);
    }
}

HELPER Handle new_event(int status) {
    ulong turn = UPDATE(fetch_add, &nursery->taken_events, 1), free = nursery->free_count;
    ulong index = turn < free ? nursery->free_events[free - 1 - turn] : nursery->fresh_events + (turn - free);
    if (index >= MAX_EVENTS) return NO_EVENT;
    nursery->events[index] = (Event){.references = 1, .status = status};
    return (Handle)(index + 1);
}

HELPER void release(Handle handle) {
    if (UPDATE(fetch_add, &event_of(handle)->references, -1) == 1) note_change(handle);
}
