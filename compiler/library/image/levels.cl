// Reading at a level of detail. This is a piece of its own so that sampling is inlined only once its modes are known.

#include "pixel.h"

HELPER float from_fixed_point(ushort bound) { return bound / 4096.0f; }

int4 __amdocl_sample_levels(Image *image, Color color, Shape shape, ulong sampler, float detail, float x, float y,
                            float z) {
    detail = bounded(detail, from_fixed_point(sampler >> 32), from_fixed_point(~sampler >> 48));
    bool blends = color == FLOATS && sampler & BLENDS_LEVELS;
    float finer = blends ? floor(detail) : ceil(detail - 0.5f), fraction = detail - finer;
    int4 pixel;
    float4 sum = -0.0f;
    uint step = 0;
#pragma nounroll
    do {
        int level = bounded((int)finer + (int)step, 0, image->level_count - 1);
        pixel = __amdocl_sample(image, color, shape, sampler, level, x, y, z);
        sum = weighted(sum, step ? fraction : 1 - fraction, pixel);
    } while (blends && ++step < 2);
    return blends ? with_alpha(image, color, as_int4(sum)) : pixel;
}
