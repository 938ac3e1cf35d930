// Each case is an expression in a, b and c. It is compiled for the GPU, and for the host as the reference.
// A function's name holds the operands' type, the result's type and the line.

#define JOIN(T, R, line, form) T##_##R##_##line##_##form
#define NAME(T, R, line, form) JOIN(T, R, line, form)
#define BODY(T, R, index, ...) T a = x[index], b = y[index], c = z[index]; out[index] = (__VA_ARGS__);
#define PARAMETERS(T, R) global const T *restrict x, global const T *restrict y, global const T *restrict z, \
                         global R *restrict out

#ifdef __AMDGCN__
#define CASE(T, R, ...) kernel void NAME(T, R, __LINE__, lanes)(PARAMETERS(T, R)) { BODY(T, R, ID, __VA_ARGS__) }
// With the same operands in every lane, the compiler uses scalar instructions.
#define UNIFORM(T, R, ...) \
    kernel void NAME(T, R, __LINE__, uniform)(PARAMETERS(T, R)) { BODY(T, R, GROUP_ID, __VA_ARGS__) }
#define EITHER(gpu, host) gpu
#else
#define CASE(T, R, ...) void NAME(T, R, __LINE__, host)(PARAMETERS(T, R), size_t i) { BODY(T, R, i, __VA_ARGS__) }
#define UNIFORM(T, R, ...)
#define EITHER(gpu, host) host
#endif

#define BOTH(T, ...) CASE(T, T, __VA_ARGS__) UNIFORM(T, T, __VA_ARGS__)
#define UNSIGNED(...) CASE(ushort, ushort, __VA_ARGS__) BOTH(uint, __VA_ARGS__) BOTH(ulong, __VA_ARGS__)
#define SIGNED(...) CASE(short, short, __VA_ARGS__) BOTH(int, __VA_ARGS__) BOTH(long, __VA_ARGS__)
#define INTEGERS(...) UNSIGNED(__VA_ARGS__) SIGNED(__VA_ARGS__)
#define PACKED(...) CASE(ushort2, ushort2, __VA_ARGS__) CASE(short2, short2, __VA_ARGS__)
#define FLOATS(...) CASE(half, half, __VA_ARGS__) BOTH(float, __VA_ARGS__) CASE(double, double, __VA_ARGS__)
#define E(name, ...) __builtin_elementwise_##name(__VA_ARGS__)
#define COMPARISONS (a < b) | (a <= c) << 1 | (b == c) << 2 | (a != b) << 3 | (b > c) << 4 | (a >= b) << 5

UNSIGNED(a + b - c)
UNSIGNED(a * 1u * b + c)
UNSIGNED((a & b | c) ^ ~(a ^ c) + (a & ~b) + (b | ~c))
INTEGERS((a >> (b & 15)) + (a >> b) + (c << b))
INTEGERS(b > 0 ? a / b ^ a % b : c)
INTEGERS(a / 7 + b % 1000)
INTEGERS(COMPARISONS)
INTEGERS(a > 1000 ? b : c == -2000 ? a : 12345)
INTEGERS(E(min, E(max, a, b), c) ^ E(max, E(max, a, c), b) ^ E(min, a, b))
INTEGERS(E(max, E(min, a, b), E(min, E(max, a, b), c)))
INTEGERS(E(add_sat, a, b) ^ E(sub_sat, b, c))
SIGNED(E(abs, a | 1))
UNSIGNED(__builtin_popcountg(a) + 100 * __builtin_clzg(b, -1) + 10000 * __builtin_ctzg(c, 77))
UNSIGNED(E(bitreverse, a) + E(fshl, a, b, c))
BOTH(uint, __builtin_bswap32(a) ^ (b >> 5 & 0x7ff) ^ ((int)c << 7 >> 19))
BOTH(uint, (a << 2) + b + ((ulong)a * c >> 32) + ((long)(int)a * (int)b >> 32))
BOTH(uint, (a & 0xffff | b << 16) + (b >> 16 | c & 0xffff0000) + (char)a + (short)c)
BOTH(uint, a & ((1u << (b & 31)) - 1) << (c & 31) | 1u << (a & 31))
BOTH(ulong, (long)(int)a * (int)b + c + (a >> 9 & 0xfffffffff) + 0x80000000 + (b & 0xffffffff00000001))
CASE(uint, uint, (a & 0xffffff) * (b & 0xffffff) + c + ((int)a << 8 >> 8) * ((int)c << 8 >> 8))
CASE(uint, ulong, (ulong)(a & 0xffffff) * (b & 0xffffff) ^ (long)((int)a << 8 >> 8) * ((int)c << 8 >> 8))
CASE(uchar4, uchar4, a.wxzy + b * c.yyxw)
CASE(char4, char4, b > (char)0 ? a / (b & (char)127 | (char)1) : a >> c)
CASE(uchar4, uint, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + as_uint(c))
CASE(char4, int, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + as_int(c))
#if !defined(__GFX9__) && !defined(__GFX10__)
CASE(char4, int, EITHER(__builtin_amdgcn_sudot4(1, as_int(a), 0, as_int(b), c.x, 0), a.x * (uchar)b.x + a.y * (uchar)b.y + a.z * (uchar)b.z + a.w * (uchar)b.w + c.x))
#endif
CASE(uchar4, float, (float)a.x + 2 * (float)a.y + (float)b.z * (float)c.w)
CASE(char, long, (long)a * b + c)
UNIFORM(uint4, uint, a[b.x & 3] + ((uint16)(a, b, c, a + b))[c.x & 15]) CASE(uint4, uint, a[b.x & 3] + ((uint16)(a, b, c, a + b))[c.x & 15])
PACKED(a.yx * b + c.xx - a)
PACKED((a >> b) + (c << a.yx) + (short)1 + (b - (short)1000))
PACKED(E(min, a, b.yx) ^ E(max, b, c) ^ E(add_sat, a, c) ^ E(sub_sat, b.yy, c))
CASE(short2, short2, a + (short2)(0x3c00, 0) + b * (short2)(0, 0x3f80) + (c ^ (short2)(-4, 7)) * (short2)(-3, -1))

FLOATS(a + b)
FLOATS(c - E(abs, a) * -b)
FLOATS(a * 0.5h + b * 3 - 4)
FLOATS(E(fma, a, -b, c))
FLOATS(E(fma, a, b, (__typeof(a))41) - E(fma, a, (__typeof(a))-77, c))
FLOATS(a / b)
FLOATS(1 / a)
FLOATS(E(sqrt, a))
FLOATS(E(floor, a) + 2 * E(ceil, b))
FLOATS(E(trunc, a) - E(roundeven, b))
FLOATS(E(round, a))
FLOATS(E(copysign, a, b))
FLOATS(E(minimumnum, E(maximumnum, a, b), c))
FLOATS(E(minimum, a, b) + E(maximum, b, c))
FLOATS(E(minimumnum, E(maximumnum, a + b, (__typeof(a))0), (__typeof(a))1) + 0)
FLOATS(E(minimumnum, E(maximumnum, a + b, (__typeof(a))2), (__typeof(a))7))
FLOATS(a < b ? -c : E(abs, a))
FLOATS(COMPARISONS | !(a < c) << 6 | (a < c || a > c) << 7 | __builtin_isunordered(b, c) << 8)
FLOATS(__builtin_isfpclass(a, 0x092) | __builtin_isfpclass(b, 0x224) << 1 | __builtin_isfpclass(c, 0x149) << 2)
CASE(float, float, __builtin_ldexpf(a, as_int(b) % 300))
CASE(double, double, __builtin_ldexp(a, as_long(b) % 2300))
CASE(float, float, ({ int e; float m = __builtin_frexpf(a, &e); __builtin_isfinite(a) ? m + 2 * e : m; }))
CASE(double, double, ({ int e; double m = __builtin_frexp(a, &e); __builtin_isfinite(a) ? m + 2 * e : m; }))
CASE(float, float, EITHER(__builtin_amdgcn_fractf(a), a - a != 0 ? a - a : E(minimumnum, a - E(floor, a), 0x1.fffffep-1f)))
CASE(half2, half2, E(fma, a.yx, -b, c) * (half2)(2, 0) + (half2)(1) - a.xx * (half2)(0.1h, 3))
CASE(half2, half2, E(maximumnum, a, b.yx) + E(minimumnum, -a, c))
CASE(half2, float, E(fma, (float)a.y, -E(abs, (float)b.x), as_float(c)))
CASE(half2, float, E(fma, (float)a.x, 2.0f, (float)c.y))
CASE(float, half, a)
CASE(float, double, a)
CASE(double, float, a)
CASE(double, half, a)
CASE(half, double, a)
CASE(int, float, (float)a + (float)(uint)b)
CASE(int, double, (double)a - (double)(uint)b)
CASE(long, float, a)
CASE(ulong, float, a)
CASE(long, double, (double)a - (double)(ulong)b)
CASE(short, half, (half)a - (half)(ushort)b)
CASE(float, long, E(abs, a) < 0x1p31f ? (int)a : E(abs, a) < 0x1p63f ? (long)a : b > 0 && b < 0x1p32f ? (uint)b : 0)
CASE(double, long, E(abs, a) < 0x1p31 ? (int)a : E(abs, a) < 0x1p63 ? (long)a : b > 0 && b < 0x1p32 ? (uint)b : 0)
CASE(half, ushort, E(abs, a) < 32000 ? (short)a : b > 0 && b < 65000 ? (ushort)b : 0)
CASE(uint, uint, ({ uint steps = 0; for (a = a % 1000 + 1; a != 1 && steps != b % 99; steps++) a = a & 1 ? 3 * a + 1 : a / 2; steps + a; }))

// Scalar arithmetic on halves from gfx1150 on, and pairs of floats on CDNA.
UNIFORM(half, half, a < b ? a * b + c : E(maximumnum, a - c, E(floor, b))) CASE(half, half, a < b ? a * b + c : E(maximumnum, a - c, E(floor, b)))
CASE(float2, float2, E(fma, a, -b.yx, c.xx) * 2.0f + (float2)(1.0f, 0.0f) - a.yx)
BOTH(float, E(minimum, E(maximum, a, b), c))
