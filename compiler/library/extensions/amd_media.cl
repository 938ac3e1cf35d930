// `cl_amd_media_ops` and `cl_amd_media_ops2`.

#include "../library.h"

HELPER uint byte(uint word, int index) { return word >> 8 * index & 0xff; }

BUILTIN uint amd_pack(float4 x) { return as_uint(convert_uchar4(convert_uint4(x))); }
BUILTIN float amd_unpack0(uint x) { return byte(x, 0); }
BUILTIN float amd_unpack1(uint x) { return byte(x, 1); }
BUILTIN float amd_unpack2(uint x) { return byte(x, 2); }
BUILTIN float amd_unpack3(uint x) { return byte(x, 3); }

BUILTIN uint amd_bitalign(uint high, uint low, uint bits) { return __builtin_elementwise_fshr(high, low, bits); }
BUILTIN uint amd_bytealign(uint high, uint low, uint bytes) { return amd_bitalign(high, low, 8 * bytes); }

// The mean of each pair of bytes, rounded up where `round` has its byte's lowest bit set.
BUILTIN uint amd_lerp(uint x, uint y, uint round) {
    return (x & y) + ((x ^ y) >> 1 & 0x7f7f7f7f) + ((x ^ y) & round & 0x01010101);
}

#define OVER_BYTES(TERM) (TERM(0) + TERM(1) + TERM(2) + TERM(3))
#define DIFFERENCE(i) abs_diff(byte(x, i), byte(y, i))
#define MASKED_DIFFERENCE(i) (DIFFERENCE(i) & -(byte(y, i) != 0))

BUILTIN uint amd_sad(uint x, uint y, uint sum) { return sum + OVER_BYTES(DIFFERENCE); }
BUILTIN uint amd_msad(uint x, uint y, uint sum) { return sum + OVER_BYTES(MASKED_DIFFERENCE); }
BUILTIN uint amd_sadhi(uint x, uint y, uint sum) { return sum + (amd_sad(x, y, 0) << 16); }
BUILTIN uint amd_sadd(uint x, uint y, uint sum) { return sum + abs_diff(x, y); }

BUILTIN uint amd_sadw(uint x, uint y, uint sum) {
    return sum + abs_diff(x & 0xffff, y & 0xffff) + abs_diff(x >> 16, y >> 16);
}

BUILTIN uint amd_sad4(uint4 x, uint4 y, uint sum) {
    return amd_sad(x.w, y.w, amd_sad(x.z, y.z, amd_sad(x.y, y.y, amd_sad(x.x, y.x, sum))));
}

// Four sums of 16 bits, each for a window of `x` one byte further on.
#define WINDOW(SAD, i) (ulong)(ushort) SAD((uint)(x >> 8 * i), y, (uint)(sums >> 16 * i)) << 16 * i
#define WINDOWS(SAD) (WINDOW(SAD, 0) | WINDOW(SAD, 1) | WINDOW(SAD, 2) | WINDOW(SAD, 3))

BUILTIN ulong amd_qsad(ulong x, uint y, ulong sums) { return WINDOWS(amd_sad); }
BUILTIN ulong amd_mqsad(ulong x, uint y, ulong sums) { return WINDOWS(amd_msad); }

BUILTIN uint amd_bfm(uint width, uint offset) { return ((1u << width) - 1) << offset; }

#define FIELD(T)                                                                   \
    BUILTIN T amd_bfe(T x, uint offset, uint width) {                              \
        uint above = -width;                                                       \
        return (width & 31) == 0 ? 0 : (T)((uint)(x >> offset) << above) >> above; \
    }
FIELD(int)
FIELD(uint)

#define OF_THREE(T)                                                 \
    BUILTIN T amd_min3(T x, T y, T z) { return min(min(x, y), z); } \
    BUILTIN T amd_max3(T x, T y, T z) { return max(max(x, y), z); } \
    BUILTIN T amd_median3(T x, T y, T z) { return max(min(x, y), min(max(x, y), z)); }
OF_THREE(int)
OF_THREE(uint)
OF_THREE(float)
