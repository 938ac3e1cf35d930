// The reads and writes of `cl_khr_mipmap_image` and `cl_khr_mipmap_image_writes`.

#include "overloads.h"

#define GRADIENT_LINE float
#define GRADIENT_PLANE float2
#define GRADIENT_VOLUME float4

// The square of the distance in pixels that a gradient spans.
HELPER float span(constant int *size, float x) { return x * size[0] * (x * size[0]); }
HELPER float span(constant int *size, float2 step) { return span(size, step.x) + span(size + 1, step.y); }
HELPER float span(constant int *size, float4 step) { return span(size, step.xy) + span(size + 2, step.z); }

#define AT_LEVEL(ACCESS, IMAGE, SHAPE, N, SUFFIX, T, COLOR)                                                      \
    BUILTIN T read_image##SUFFIX(ACCESS IMAGE image, sampler_t sampler, float##N at, float detail) {             \
        return FROM_BITS(T, __amdocl_sample_levels(unwrap(image), COLOR, SHAPE, modes(sampler), detail,          \
                                                   XYZ(SHAPE, N, at)));                                          \
    }                                                                                                            \
    BUILTIN T read_image##SUFFIX(ACCESS IMAGE image, sampler_t sampler, float##N at, GRADIENT_##SHAPE along_x,   \
                                 GRADIENT_##SHAPE along_y) {                                                     \
        constant int *size = unwrap(image)->levels[0].size;                                                      \
        return read_image##SUFFIX(image, sampler, at, log2(fmax(span(size, along_x), span(size, along_y))) / 2); \
    }
#define READS(...) AT_LEVEL(read_only, __VA_ARGS__) AT_LEVEL(read_write, __VA_ARGS__)
EACH_SAMPLED_FORM(READS)

#define WRITE(ACCESS, IMAGE, SHAPE, N, SUFFIX, T, COLOR)                                         \
    BUILTIN void write_image##SUFFIX(ACCESS IMAGE image, int##N at, int level, T value) {        \
        __amdocl_write_pixel(unwrap(image), COLOR, level, XYZ(SHAPE, N, at), TO_BITS(T, value)); \
    }
#define WRITES(...) WRITE(write_only, __VA_ARGS__) WRITE(read_write, __VA_ARGS__)
EACH_SAMPLED_FORM(WRITES)
