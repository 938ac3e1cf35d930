// Copies and fills. A work-item moves 16 bytes at a time, and the end of a row in words and then bytes. The hardware
// takes any alignment. The grid is bounded, so every dimension strides.

typedef struct __attribute__((packed)) { uint4 bits; } Chunk;
typedef struct __attribute__((packed)) { uint bits; } Word;

#define EACH(index, dimension, count) \
    for (ulong index = get_global_id(dimension); index < (count); index += get_global_size(dimension))

static void move(global uchar *to, global const uchar *from, ulong left) {
    if (left >= 16) {
        ((global Chunk *)to)->bits = ((global const Chunk *)from)->bits;
        return;
    }
    uint done = 0;
#pragma nounroll
    for (; done + 4 <= left; done += 4)
        ((global Word *)(to + done))->bits = ((global const Word *)(from + done))->bits;
#pragma nounroll
    for (; done < left; done++)
        to[done] = from[done];
}

static void put(global uchar *to, uint4 bits, ulong left) {
    if (left >= 16) {
        ((global Chunk *)to)->bits = bits;
        return;
    }
    uint done = 0;
#pragma nounroll
    for (; done + 4 <= left; done += 4, bits = bits.yzwx)
        ((global Word *)(to + done))->bits = bits.x;
#pragma nounroll
    for (; done < left; done++, bits.x >>= 8)
        to[done] = bits.x;
}

kernel void amdocl_copy(global const uchar *from, ulong from_row_pitch, ulong from_slice_pitch,
                        global uchar *to, ulong to_row_pitch, ulong to_slice_pitch,
                        ulong width, ulong rows, ulong slices) {
    EACH(slice, 2, slices)
    EACH(row, 1, rows)
    EACH(chunk, 0, (width + 15) / 16)
        move(to + slice * to_slice_pitch + row * to_row_pitch + 16 * chunk,
             from + slice * from_slice_pitch + row * from_row_pitch + 16 * chunk, width - 16 * chunk);
}

// The pattern is repeated to 128 bytes. A row that takes more than one stride is covered by a multiple of eight
// work-items, so each needs the same 16 bytes every time, and fetches them from the host only once.
kernel void amdocl_fill(global const uint4 *pattern, global uchar *to, ulong row_pitch, ulong slice_pitch,
                        ulong width, ulong rows, ulong slices) {
    uint4 bits = pattern[get_global_id(0) % 8];
    EACH(slice, 2, slices)
    EACH(row, 1, rows)
    EACH(chunk, 0, (width + 15) / 16)
        put(to + slice * slice_pitch + row * row_pitch + 16 * chunk, bits, width - 16 * chunk);
}
