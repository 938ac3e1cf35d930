// `write_image*`.

#include "overloads.h"

#define WRITE(ACCESS, IMAGE, SHAPE, N, SUFFIX, T, COLOR)                                     \
    BUILTIN void write_image##SUFFIX(ACCESS IMAGE image, int##N at, T value) {               \
        __amdocl_write_pixel(unwrap(image), COLOR, 0, XYZ(SHAPE, N, at), TO_BITS(T, value)); \
    }
#define WRITES(...) WRITE(write_only, __VA_ARGS__) WRITE(read_write, __VA_ARGS__)
EACH_FORM(WRITES)
