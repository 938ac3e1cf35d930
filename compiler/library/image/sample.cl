// Reading at floating-point coordinates, by the addressing and filtering rules of the specification.
//
// One loop visits the 1, 2, 4 or 8 pixels of a sample, so a call site holds the code for loading a pixel only once.

#include "pixel.h"

// The two pixels on one axis that a coordinate lies between.
typedef struct {
    int offset;
    bool is_border;
    float weight;
} Tap;

typedef struct {
    Tap low, high;
} Axis;

// The last clamp is on integers, so that no coordinate, however absurd, leads outside the image.
HELPER Tap tap(int index, float weight, int size, int pitch, uint addressing) {
    if (addressing == CLK_ADDRESS_REPEAT) index += index < 0 ? size : index >= size ? -size : 0;
    int inside = bounded(index, 0, size - 1);
    return (Tap){inside * pitch, addressing == CLK_ADDRESS_CLAMP & inside != index, weight};
}

HELPER Axis locate(float at, int size, int pitch, uint sampler, bool is_linear) {
    uint addressing = sampler & ADDRESSING_BITS;
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) {
        if (addressing == CLK_ADDRESS_REPEAT) at -= floor(at);
        if (addressing == CLK_ADDRESS_MIRRORED_REPEAT) at = __builtin_fabsf(at - 2 * rint(0.5f * at));
        at *= size;
    }
    at = bounded(is_linear ? at - 0.5f : at, -2.0f, 0x1p20f);
    float whole = floor(at), fraction = is_linear ? at - whole : 0;
    return (Axis){tap((int)whole, 1 - fraction, size, pitch, addressing),
                  tap((int)whole + 1, fraction, size, pitch, addressing)};
}

HELPER Axis fixed(int offset) { return (Axis){{offset, false, 1}, {offset, false, 1}}; }

HELPER Tap pick(Axis axis, bool is_high) {
    return (Tap){is_high ? axis.high.offset : axis.low.offset, is_high ? axis.high.is_border : axis.low.is_border,
                 is_high ? axis.high.weight : axis.low.weight};
}

int4 __amdocl_sample(Image *image, Color color, Shape shape, uint sampler, int number, float x, float y, float z) {
    constant Level *level = &image->levels[number];
    bool is_linear = color == FLOATS && sampler & CLK_FILTER_LINEAR;
    Axis across = locate(x, level->size[0], 1, sampler, is_linear);
    Axis down = shape == LINE ? fixed(0) : locate(y, level->size[1], level->pitch[1], sampler, is_linear);
    Axis deep = shape == VOLUME
                    ? locate(z, level->size[2], level->pitch[2], sampler, is_linear)
                    : fixed(bounded((int)rint(bounded(z, 0.0f, 0x1p20f)), 0, level->size[2] - 1) * level->pitch[2]);
    int4 pixel;
    float4 sum = -0.0f;
    uint corner = 0;
#pragma nounroll
    do {
        Tap i = pick(across, corner & 1), j = pick(down, corner & 2), k = pick(deep, corner & 4);
        int index = level->first + k.offset + j.offset + i.offset;
        pixel = load(image, color, index, i.is_border | j.is_border | k.is_border);
        sum = weighted(sum, i.weight * j.weight * k.weight, pixel);
    } while (is_linear && ++corner < 1u << shape);
    return with_alpha(image, color, is_linear ? as_int4(sum) : pixel);
}
