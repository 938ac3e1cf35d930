// `cl_khr_extended_async_copies` and `cl_khr_async_work_group_copy_fence`. Offsets and pitches count elements.

#include "../library.h"

#define COPIES(TO, FROM)                                                                                             \
    BUILTIN event_t async_work_group_copy_3D3D(TO void *to, size_t to_offset, const FROM void *from,                 \
                                               size_t from_offset, size_t element_bytes, size_t width, size_t lines, \
                                               size_t planes, size_t from_line, size_t from_plane, size_t to_line,   \
                                               size_t to_plane, event_t event) {                                     \
        for (size_t z = 0; z < planes; z++) {                                                                        \
            for (size_t y = 0; y < lines; y++) {                                                                     \
                size_t to_start = (to_offset + z * to_plane + y * to_line) * element_bytes;                          \
                size_t from_start = (from_offset + z * from_plane + y * from_line) * element_bytes;                  \
                async_work_group_copy((TO uchar *)to + to_start, (const FROM uchar *)from + from_start,              \
                                      width * element_bytes, event);                                                 \
            }                                                                                                        \
        }                                                                                                            \
        return event;                                                                                                \
    }                                                                                                                \
    BUILTIN event_t async_work_group_copy_2D2D(TO void *to, size_t to_offset, const FROM void *from,                 \
                                               size_t from_offset, size_t element_bytes, size_t width, size_t lines, \
                                               size_t from_line, size_t to_line, event_t event) {                    \
        return async_work_group_copy_3D3D(to, to_offset, from, from_offset, element_bytes, width, lines, 1,          \
                                          from_line, 0, to_line, 0, event);                                          \
    }
COPIES(local, global)
COPIES(global, local)

BUILTIN void async_work_group_copy_fence(cl_mem_fence_flags flags) { barrier(flags); }
