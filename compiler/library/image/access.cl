// Reading and writing at integer coordinates.

#include "pixel.h"

HELPER int index_of(constant Level *level, int x, int y, int z) {
    return level->first + z * level->pitch[2] + y * level->pitch[1] + x;
}

// Only an image with depth has a border in z: an array's layer is clamped.
int4 __amdocl_read_pixel(Image *image, Color color, Shape shape, uint sampler, int x, int y, int z) {
    constant Level *level = image->levels;
    int i = bounded(x, 0, level->size[0] - 1), j = bounded(y, 0, level->size[1] - 1);
    int k = bounded(z, 0, level->size[2] - 1);
    bool is_outside = i != x | j != y | (shape == VOLUME & k != z);
    bool is_border = is_outside && (sampler & ADDRESSING_BITS) == CLK_ADDRESS_CLAMP;
    return with_alpha(image, color, load(image, color, index_of(level, i, j, k), is_border));
}

// A write outside the image is dropped.
void __amdocl_write_pixel(Image *image, Color color, int number, int x, int y, int z, int4 value) {
    if (number != 0 && (uint)number >= image->level_count) return;
    constant Level *level = &image->levels[number];
    if ((uint)x < level->size[0] & (uint)y < level->size[1] & (uint)z < level->size[2]) {
        store(image, color, index_of(level, x, y, z), value);
    }
}
