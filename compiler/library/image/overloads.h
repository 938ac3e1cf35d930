// The colour types of the read and write functions.

#pragma once

#include "image.h"

// Each has the suffix of its functions' names, its type, and its `Color`.
#define EACH_COLOR(IMAGE, SHAPE, N, M)                                         \
    M(IMAGE, SHAPE, N, f, float4, FLOATS) M(IMAGE, SHAPE, N, h, half4, FLOATS) \
    M(IMAGE, SHAPE, N, i, int4, INTEGERS) M(IMAGE, SHAPE, N, ui, uint4, INTEGERS)
#define DEPTH_COLOR(IMAGE, SHAPE, N, M) M(IMAGE, SHAPE, N, f, float, FLOATS)

#define EACH_SAMPLED_FORM(M) EACH_COLOR_IMAGE(EACH_COLOR, M) EACH_DEPTH_IMAGE(DEPTH_COLOR, M)
#define EACH_FORM(M) EACH_SAMPLED_FORM(M) BUFFER_IMAGE(EACH_COLOR, M)

#define FROM_BITS(T, bits) from_bits_##T((bits))
#define from_bits_float4 as_float4
#define from_bits_half4(bits) convert_half4(as_float4(bits))
#define from_bits_int4
#define from_bits_uint4 as_uint4
#define from_bits_float(bits) as_float4(bits).x

#define TO_BITS(T, value) to_bits_##T(value)
#define to_bits_float4 as_int4
#define to_bits_half4(value) as_int4(convert_float4(value))
#define to_bits_int4
#define to_bits_uint4 as_int4
#define to_bits_float(value) as_int4((float4)(value, 0, 0, 0))
