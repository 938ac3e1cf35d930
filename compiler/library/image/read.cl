// `read_image*`, with and without a sampler.

#include "overloads.h"

#define WITH_SAMPLER(IMAGE, SHAPE, N, SUFFIX, T, COLOR)                                                           \
    BUILTIN T read_image##SUFFIX(read_only IMAGE image, sampler_t sampler, int##N at) {                           \
        return FROM_BITS(T, __amdocl_read_pixel(unwrap(image), COLOR, SHAPE, modes(sampler), XYZ(SHAPE, N, at))); \
    }                                                                                                             \
    BUILTIN T read_image##SUFFIX(read_only IMAGE image, sampler_t sampler, float##N at) {                         \
        return FROM_BITS(T, __amdocl_sample(unwrap(image), COLOR, SHAPE, modes(sampler), 0, XYZ(SHAPE, N, at)));  \
    }
EACH_SAMPLED_FORM(WITH_SAMPLER)

#define PLAIN_READ(ACCESS, IMAGE, SHAPE, N, SUFFIX, T, COLOR)                                        \
    BUILTIN T read_image##SUFFIX(ACCESS IMAGE image, int##N at) {                                    \
        return FROM_BITS(T, __amdocl_read_pixel(unwrap(image), COLOR, SHAPE, 0, XYZ(SHAPE, N, at))); \
    }
#define WITHOUT_SAMPLER(...) PLAIN_READ(read_only, __VA_ARGS__) PLAIN_READ(read_write, __VA_ARGS__)
EACH_FORM(WITHOUT_SAMPLER)
