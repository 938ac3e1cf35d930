// Enqueueing blocks and markers, and asking about blocks, under the names that clang gives these functions.
//
// A command is checked here, where a failure can still be returned, and becomes a record for the host. The compiler has
// replaced the address of each block's kernel by its number.

#include "nursery.h"

// The size of a group that the caller leaves open.
enum { USUAL_GROUP_SIZE = 256, LOCAL_ALIGNMENT = 128 };

// Whether the program was built with `-g`, which alone allows errors to be told apart. The linker makes it a constant.
PURE bool __amdocl_is_debug(void);

HELPER int outcome(int status) { return status == CLK_SUCCESS || __amdocl_is_debug() ? status : CLK_ENQUEUE_FAILURE; }

typedef generic void *BlockNumber;

HELPER global const Block *block_of(BlockNumber number) { return &nursery->blocks[(ulong)number]; }

typedef struct {
    uint dimensions;
    ulong offset[3], size[3], group_size[3];
} Grid;

// Gives unused dimensions a size of 1, and chooses the group's size if need be.
HELPER Grid grid_of(ndrange_t range, global const Block *block) {
    Grid grid = {range.workDimension};
    uint room = clamp(block->max_group_size, 1u, (uint)USUAL_GROUP_SIZE);
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        bool is_used = axis < range.workDimension;
        ulong size = grid.size[axis] = is_used ? range.globalWorkSize[axis] : 1;
        grid.offset[axis] = is_used ? range.globalWorkOffset[axis] : 0;
        if (range.localWorkSize[0] != 0) {
            grid.group_size[axis] = is_used ? range.localWorkSize[axis] : 1;
            continue;
        }
        uint most = nursery->uniform_groups ? min(size & -size, 1ul << (31 - clz(room))) : room;
        uint extent = size <= room ? max((uint)size, 1u) : most;
        grid.group_size[axis] = extent;
        room /= extent;
    }
    return grid;
}

HELPER bool is_valid(Grid grid, global const Block *block) {
    bool is_bad = grid.dimensions - 1 >= 3;
    ulong items = 1, group_items = 1;
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        ulong size = grid.size[axis], group = grid.group_size[axis];
        is_bad |= mul_hi(items, size) != 0 | grid.offset[axis] + size < size | group - 1 >= block->max_group_size;
        if (nursery->uniform_groups) is_bad |= size % max(group, 1ul) != 0;
        items *= size;
        group_items *= group;
    }
    return !is_bad && group_items <= block->max_group_size;
}

// Null if the queue is full.
HELPER global Record *reserve(ulong queue, ulong bytes) {
    global ulong *queued = &nursery->queued[queue % MAX_QUEUES];
    if (UPDATE(fetch_add, queued, bytes) + bytes <= queue >> 32) {
        ulong start = UPDATE(fetch_add, &nursery->used, bytes);
        global Record *record = (global Record *)((global char *)nursery->blocks + start);
        if (start + bytes <= nursery->capacity) return record;
        if (start < nursery->capacity) record->bytes = 0;
    }
    UPDATE(fetch_add, queued, -bytes);
    return 0;
}

// Writes all of the record but the block's arguments, which take `argument_bytes`.
HELPER int append(ulong queue, uint block, Grid grid, ulong argument_bytes, uint wait_count,
                  generic const Handle *waits, generic Handle *result, private ulong *arguments) {
    if (queue == 0) return CLK_INVALID_QUEUE;
    if ((wait_count == 0) != (waits == 0)) return CLK_INVALID_EVENT_WAIT_LIST;
    bool are_live = true;
    for (uint i = 0; i < wait_count; i++) are_live &= is_live(waits[i]);
    if (!are_live) return CLK_INVALID_EVENT_WAIT_LIST;

    Handle event = result ? new_event(CL_QUEUED) : 0;
    if (event == NO_EVENT) return CLK_EVENT_ALLOCATION_FAILURE;
    ulong bytes = (sizeof(Record) + 8ul * wait_count + argument_bytes + 7) & -8;
    global Record *record = reserve(queue, bytes);
    if (!record) {
        if (event) release(event);
        return CLK_DEVICE_QUEUE_FULL;
    }
    record->bytes = bytes;
    record->parent = own_ticket;
    record->queue = queue;
    record->block = block;
    record->event = (ulong)event;
    record->wait_count = wait_count;
    record->dimensions = grid.dimensions;
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        record->offset[axis] = grid.offset[axis];
        record->size[axis] = grid.size[axis];
        record->group_size[axis] = grid.group_size[axis];
    }
    for (uint i = 0; i < wait_count; i++) record->words[i] = (ulong)waits[i];
    // Last, because the result may take the place of an event in the wait list.
    if (result) *result = event;
    *arguments = (ulong)&record->words[wait_count];
    return CLK_SUCCESS;
}

// A child starts only when its parent has ended, which meets all three `flags`.
int __enqueue_kernel_events_varargs(Handle queue, int flags, private ndrange_t *range, uint wait_count,
                                    generic const Handle *waits, generic Handle *result, BlockNumber number,
                                    generic void *literal, uint local_count, private const ulong *local_sizes) {
    global const Block *block = block_of(number);
    ulong local_bytes = block->local_bytes, literal_bytes = block->literal_bytes;
    for (uint i = 0; i < local_count; i++) {
        if (local_sizes[i] == 0) return outcome(CLK_INVALID_ARG_SIZE);
        local_bytes = ((local_bytes + LOCAL_ALIGNMENT - 1) & -LOCAL_ALIGNMENT) + min(local_sizes[i], 1ul << 32);
    }
    if (local_bytes > nursery->local_bytes || block->max_group_size == 0) return outcome(CLK_OUT_OF_RESOURCES);
    Grid grid = grid_of(*range, block);
    if (!is_valid(grid, block)) return outcome(CLK_INVALID_NDRANGE);

    ulong address, argument_bytes = 8ul * local_count + literal_bytes;
    int status = append((ulong)queue, (ulong)number, grid, argument_bytes, wait_count, waits, result, &address);
    if (status != CLK_SUCCESS) return outcome(status);
    global ulong *arguments = (global ulong *)address;
    for (uint i = 0; i < local_count; i++) arguments[i] = local_sizes[i];
    __builtin_memcpy(&arguments[local_count], literal, literal_bytes);
    return CLK_SUCCESS;
}

int __enqueue_kernel_basic_events(Handle queue, int flags, private ndrange_t *range, uint wait_count,
                                  generic const Handle *waits, generic Handle *result, BlockNumber number,
                                  generic void *literal) {
    return __enqueue_kernel_events_varargs(queue, flags, range, wait_count, waits, result, number, literal, 0, 0);
}

int __enqueue_kernel_varargs(Handle queue, int flags, private ndrange_t *range, BlockNumber number,
                             generic void *literal, uint local_count, private const ulong *local_sizes) {
    return __enqueue_kernel_events_varargs(queue, flags, range, 0, 0, 0, number, literal, local_count, local_sizes);
}

int __enqueue_kernel_basic(Handle queue, int flags, private ndrange_t *range, BlockNumber number,
                           generic void *literal) {
    return __enqueue_kernel_events_varargs(queue, flags, range, 0, 0, 0, number, literal, 0, 0);
}

int marker(Handle queue, uint wait_count, generic const Handle *waits, generic Handle *result)
    __asm("_Z14enqueue_marker9ocl_queuej" GENERIC_POINTER "K12ocl_clkevent" GENERIC_POINTER "S0_");
int marker(Handle queue, uint wait_count, generic const Handle *waits, generic Handle *result) {
    if (queue && !waits) return outcome(CLK_INVALID_EVENT_WAIT_LIST);
    ulong unused;
    return outcome(append((ulong)queue, MARKER, (Grid){}, 0, wait_count, waits, result, &unused));
}

Handle default_queue(void) __asm("_Z17get_default_queuev");
Handle default_queue(void) { return (Handle)nursery->default_queue; }

uint __get_kernel_work_group_size_impl(BlockNumber number, generic void *literal) {
    return block_of(number)->max_group_size;
}

uint __get_kernel_preferred_work_group_size_multiple_impl(BlockNumber number, generic void *literal) {
    return block_of(number)->width;
}

// Clang passes the range to the last two in each target's address space 0.
#ifdef __AMDGCN__
typedef generic ndrange_t *Range;
#else
typedef private ndrange_t *Range;
#endif

uint __get_kernel_max_sub_group_size_for_ndrange_impl(Range range, BlockNumber number, generic void *literal) {
    return block_of(number)->sub_group_size;
}

uint __get_kernel_sub_group_count_for_ndrange_impl(Range range, BlockNumber number, generic void *literal) {
    global const Block *block = block_of(number);
    Grid grid = grid_of(*range, block);
    uint items = grid.group_size[0] * grid.group_size[1] * grid.group_size[2];
    return (items + block->sub_group_size - 1) / block->sub_group_size;
}
