// The conversions of halves that the x86 code generator calls where the processor has no instruction for them.
// libgcc has them only from GCC 12 on, so kernels carry their own. They round to nearest, as kernels do.

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

float __extendhfsf2(_Float16 x) {
    u32 bits = __builtin_bit_cast(u16, x), magnitude = bits & 0x7fff, result;
    if (magnitude < 0x0400)
        result = __builtin_bit_cast(u32, (float)magnitude * 0x1p-24f);
    else if (magnitude < 0x7c00)
        result = (magnitude << 13) + ((127 - 15) << 23);
    else
        result = magnitude << 13 | (magnitude == 0x7c00 ? 0x7f800000 : 0x7fc00000);
    return __builtin_bit_cast(float, result | (bits & 0x8000) << 16);
}

// A tie goes to the even result.
static u64 shift_and_round(u64 value, int places) {
    return (value + (1ul << (places - 1)) - 1 + (value >> places & 1)) >> places;
}

_Float16 __truncdfhf2(double x) {
    const u64 hidden_bit = 1ul << 52;
    u64 bits = __builtin_bit_cast(u64, x), fraction = bits & (hidden_bit - 1), result;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent == 1024 && fraction)
        result = 0x7e00 | fraction >> 42;
    else if (exponent > 15)
        result = 0x7c00;
    else if (exponent >= -14)
        // Rounding may carry into the exponent, as far as infinity.
        result = shift_and_round((u64)(exponent + 15) << 52 | fraction, 42);
    else if (exponent >= -25)
        result = shift_and_round(hidden_bit | fraction, 42 - 14 - exponent);
    else
        result = 0;
    return __builtin_bit_cast(_Float16, (u16)(result | (bits >> 48 & 0x8000)));
}

// Widening is exact, so this rounds once.
_Float16 __truncsfhf2(float x) {
    return __truncdfhf2(x);
}
