// What the conversions share.

#pragma once

#include "../types.h"

// The preprocessor cannot nest a list in itself, so destinations have a list of their own.
#define EACH_INTEGER_DESTINATION(M, ...)                                                        \
    M(char, ##__VA_ARGS__) M(short, ##__VA_ARGS__) M(int, ##__VA_ARGS__) M(long, ##__VA_ARGS__) \
    M(uchar, ##__VA_ARGS__) M(ushort, ##__VA_ARGS__) M(uint, ##__VA_ARGS__) M(ulong, ##__VA_ARGS__)

#define EACH_ROUNDING(M, ...) \
    M(_rte, ##__VA_ARGS__) M(_rtz, ##__VA_ARGS__) M(_rtp, ##__VA_ARGS__) M(_rtn, ##__VA_ARGS__)

// The power of two just above the integer type T's range, in the floating-point type F.
#define BEYOND(F, T) ((F)(GREATEST(T) / 2 + 1) * 2)
