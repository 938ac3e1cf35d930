// Work-item functions.

#include "library.h"

// The dimension is nearly always a constant, and then one query is all that remains.
#define BY_DIMENSION(QUERY, BEYOND)                  \
    BUILTIN size_t get_##QUERY(uint dimension) {     \
        size_t x = __amdocl_##QUERY##_0();           \
        size_t y = __amdocl_##QUERY##_1();           \
        size_t z = __amdocl_##QUERY##_2();           \
        size_t answer = dimension == 2 ? z : BEYOND; \
        answer = dimension == 1 ? y : answer;        \
        return dimension == 0 ? x : answer;          \
    }

BY_DIMENSION(local_id, 0)
BY_DIMENSION(group_id, 0)
BY_DIMENSION(global_id, 0)
BY_DIMENSION(global_offset, 0)
BY_DIMENSION(local_size, 1)
BY_DIMENSION(enqueued_local_size, 1)
BY_DIMENSION(num_groups, 1)
BY_DIMENSION(global_size, 1)

BUILTIN uint get_work_dim(void) { return __amdocl_work_dim(); }

BUILTIN size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

HELPER size_t position(uint dimension) { return get_global_id(dimension) - get_global_offset(dimension); }

BUILTIN size_t get_global_linear_id(void) {
    return (position(2) * get_global_size(1) + position(1)) * get_global_size(0) + position(0);
}
