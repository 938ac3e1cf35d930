// Descriptions of ranges. A local size of 0 leaves the choice to `enqueue_kernel`.

#include "../library.h"

BUILTIN ndrange_t ndrange_1D(size_t offset, size_t size, size_t group) {
    return (ndrange_t){1, {offset}, {size}, {group}};
}
BUILTIN ndrange_t ndrange_1D(size_t size, size_t group) { return ndrange_1D(0, size, group); }
BUILTIN ndrange_t ndrange_1D(size_t size) { return ndrange_1D(0, size, 0); }

#define FIRST_2(sizes) {sizes[0], sizes[1]}
#define FIRST_3(sizes) {sizes[0], sizes[1], sizes[2]}

#define NDRANGE(N)                                                                                          \
    BUILTIN ndrange_t ndrange_##N##D(const size_t offset[N], const size_t size[N], const size_t group[N]) { \
        return (ndrange_t){N, FIRST_##N(offset), FIRST_##N(size), FIRST_##N(group)};                        \
    }                                                                                                       \
    BUILTIN ndrange_t ndrange_##N##D(const size_t size[N], const size_t group[N]) {                         \
        return (ndrange_t){N, {0}, FIRST_##N(size), FIRST_##N(group)};                                      \
    }                                                                                                       \
    BUILTIN ndrange_t ndrange_##N##D(const size_t size[N]) { return (ndrange_t){N, {0}, FIRST_##N(size), {0}}; }
NDRANGE(2)
NDRANGE(3)
