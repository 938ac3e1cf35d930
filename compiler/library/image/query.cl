// `get_image_*`.

#include "image.h"

#define SIZE(axis) unwrap(image)->levels[0].size[axis]
#define QUERY(IMAGE, T, NAME, ANSWER)                                     \
    BUILTIN T get_image_##NAME(read_only IMAGE image) { return ANSWER; }  \
    BUILTIN T get_image_##NAME(write_only IMAGE image) { return ANSWER; } \
    BUILTIN T get_image_##NAME(read_write IMAGE image) { return ANSWER; }

#define DIMENSIONS_LINE(IMAGE)
#define DIMENSIONS_PLANE(IMAGE) QUERY(IMAGE, int, height, SIZE(1)) QUERY(IMAGE, int2, dim, (int2)(SIZE(0), SIZE(1)))
#define DIMENSIONS_VOLUME(IMAGE)                                         \
    QUERY(IMAGE, int, height, SIZE(1)) QUERY(IMAGE, int, depth, SIZE(2)) \
    QUERY(IMAGE, int4, dim, (int4)(SIZE(0), SIZE(1), SIZE(2), 0))

#define QUERIES(IMAGE, SHAPE, N)                                      \
    QUERY(IMAGE, int, width, SIZE(0))                                 \
    DIMENSIONS_##SHAPE(IMAGE)                                         \
    QUERY(IMAGE, int, channel_order, unwrap(image)->channel_order)    \
    QUERY(IMAGE, int, channel_data_type, unwrap(image)->channel_type) \
    QUERY(IMAGE, int, num_mip_levels, unwrap(image)->level_count)
EACH_IMAGE(QUERIES)

QUERY(image1d_array_t, size_t, array_size, SIZE(2))
QUERY(image2d_array_t, size_t, array_size, SIZE(2))
QUERY(image2d_array_depth_t, size_t, array_size, SIZE(2))
