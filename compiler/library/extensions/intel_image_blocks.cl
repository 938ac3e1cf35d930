// The block reads and writes of `cl_intel_subgroups` on images, which move words whatever the format.

#include "../image/pixel.h"

HELPER int last_word(Image *image) { return image->levels[0].size[0] * image->codec.pixel_bytes - 4; }

HELPER global Word *word_at(Image *image, int byte, int row) {
    return (global Word *)(image->pixels + (long)(row * image->levels[0].pitch[1]) * image->codec.pixel_bytes + byte);
}

HELPER uint read_word(Image *image, int2 at, uint rows_down) {
    if (last_word(image) < 0) return 0;
    int byte = at.x + 4 * __amdocl_lane(), row = at.y + rows_down;
    return *word_at(image, bounded(byte, 0, last_word(image)), bounded(row, 0, image->levels[0].size[1] - 1));
}

HELPER void write_word(Image *image, int2 at, uint rows_down, uint word) {
    int byte = at.x + 4 * __amdocl_lane(), row = at.y + rows_down;
    if (byte >= 0 & byte <= last_word(image) & (uint)row < image->levels[0].size[1]) *word_at(image, byte, row) = word;
}

#define READS(N, ACCESS)                                                                                  \
    BUILTIN uint##N intel_sub_group_block_read##N(ACCESS image2d_t image, int2 at) {                      \
        uint##N words;                                                                                    \
        for (uint i = 0; i < vec_step(words); i++) ((uint *)&words)[i] = read_word(unwrap(image), at, i); \
        return words;                                                                                     \
    }
#define WRITES(N, ACCESS)                                                                                 \
    BUILTIN void intel_sub_group_block_write##N(ACCESS image2d_t image, int2 at, uint##N words) {         \
        for (uint i = 0; i < vec_step(words); i++) write_word(unwrap(image), at, i, ((uint *)&words)[i]); \
    }
#define BLOCKS(N) READS(N, read_only) READS(N, read_write) WRITES(N, write_only) WRITES(N, read_write)
BLOCKS()
BLOCKS(2)
BLOCKS(4)
BLOCKS(8)
