// Asynchronous copies and `prefetch`. The work-items share out a copy and do it at once, so waiting is a barrier.

#include "../work_group.h"

#define COPY(T, TO, FROM, TO_INDEX, FROM_INDEX)                                                               \
    BUILTIN event_t async_work_group_strided_copy(TO T *to, const FROM T *from, size_t count, size_t stride,  \
                                                  event_t event) {                                            \
        for (size_t i = get_local_linear_id(); i < count; i += group_size()) to[TO_INDEX] = from[FROM_INDEX]; \
        return event;                                                                                         \
    }                                                                                                         \
    BUILTIN event_t async_work_group_copy(TO T *to, const FROM T *from, size_t count, event_t event) {        \
        return async_work_group_strided_copy(to, from, count, 1, event);                                      \
    }

#define COPIES(N, T)                         \
    COPY(T##N, local, global, i, i * stride) \
    COPY(T##N, global, local, i * stride, i) \
    BUILTIN void prefetch(const global T##N *p, size_t count) {}

#define ALL_WIDTHS(T) COPIES(, T) EACH_WIDTH(COPIES, T)
EACH_TYPE(ALL_WIDTHS)

BUILTIN void wait_group_events(int count, private event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

BUILTIN void wait_group_events(int count, generic event_t *events) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
