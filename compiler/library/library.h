// What every file of the built-in library starts from.
//
// Element-wise built-ins are defined for scalars alone. The linker derives each vector overload that a kernel calls.

#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// A function that programs may call.
#define BUILTIN __attribute__((overloadable))
// A function private to its file, or defined in a header.
#define HELPER static inline __attribute__((overloadable, always_inline))
// Such a function that almost never runs. On the CPU a kernel holds one copy of it, however many calls it has.
#define SELDOM static __attribute__((overloadable, noinline, cold, unused))

#define unlikely(condition) __builtin_expect(!!(condition), 0)

// Each list calls the macro M once for every entry, followed by any further arguments.
#define EACH_SIGNED(M, ...) \
    M(char, ##__VA_ARGS__) M(short, ##__VA_ARGS__) M(int, ##__VA_ARGS__) M(long, ##__VA_ARGS__)
#define EACH_UNSIGNED(M, ...) \
    M(uchar, ##__VA_ARGS__) M(ushort, ##__VA_ARGS__) M(uint, ##__VA_ARGS__) M(ulong, ##__VA_ARGS__)
#define EACH_INTEGER(M, ...) EACH_SIGNED(M, ##__VA_ARGS__) EACH_UNSIGNED(M, ##__VA_ARGS__)
#define EACH_FLOAT(M, ...) M(half, ##__VA_ARGS__) M(float, ##__VA_ARGS__) M(double, ##__VA_ARGS__)
#define EACH_TYPE(M, ...) EACH_INTEGER(M, ##__VA_ARGS__) EACH_FLOAT(M, ##__VA_ARGS__)

#define EACH_WIDTH(M, ...) \
    M(2, ##__VA_ARGS__) M(3, ##__VA_ARGS__) M(4, ##__VA_ARGS__) M(8, ##__VA_ARGS__) M(16, ##__VA_ARGS__)

#define EACH_WRITABLE_SPACE(M, ...) \
    M(global, ##__VA_ARGS__) M(local, ##__VA_ARGS__) M(private, ##__VA_ARGS__) M(generic, ##__VA_ARGS__)
#define EACH_SPACE(M, ...) EACH_WRITABLE_SPACE(M, ##__VA_ARGS__) M(constant, ##__VA_ARGS__)

// The integer types of a scalar type's size.
#define SIGNED(T) signed_##T
#define UNSIGNED(T) unsigned_##T
typedef char signed_char, signed_uchar;
typedef short signed_short, signed_ushort, signed_half;
typedef int signed_int, signed_uint, signed_float;
typedef long signed_long, signed_ulong, signed_double;
typedef uchar unsigned_char, unsigned_uchar;
typedef ushort unsigned_short, unsigned_ushort, unsigned_half;
typedef uint unsigned_int, unsigned_uint, unsigned_float;
typedef ulong unsigned_long, unsigned_ulong, unsigned_double;

#define VECTOR(T, N) T __attribute__((ext_vector_type(N)))
#define BITS(T) (8 * (int)sizeof(T))
#define AS(T, x) __builtin_astype(x, T)

#include "primitives.h"
