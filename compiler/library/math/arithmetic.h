// Comparisons and square roots.

// On the GPU, LLVM's minnum and maxnum would pass on a signalling NaN. On x86 they do not, and are the faster pair.
// The back end replaces them on AArch64.
#ifdef __AMDGCN__
BUILTIN real fmin(real x, real y) { return __builtin_elementwise_minimumnum(x, y); }
BUILTIN real fmax(real x, real y) { return __builtin_elementwise_maximumnum(x, y); }
#else
BUILTIN real fmin(real x, real y) { return __builtin_elementwise_minnum(x, y); }
BUILTIN real fmax(real x, real y) { return __builtin_elementwise_maxnum(x, y); }
#endif

BUILTIN real minmag(real x, real y) {
    return magnitude(x) < magnitude(y) ? x : magnitude(y) < magnitude(x) ? y : fmin(x, y);
}

BUILTIN real maxmag(real x, real y) {
    return magnitude(x) > magnitude(y) ? x : magnitude(y) > magnitude(x) ? y : fmax(x, y);
}

BUILTIN real fdim(real x, real y) { return x <= y ? 0 : x - y; }
BUILTIN real mad(real a, real b, real c) { return madd(a, b, c); }
BUILTIN real sqrt(real x) { return square_root(x); }

BUILTIN real rsqrt(real x) {
#if defined(__AMDGCN__) && !IS_DOUBLE
    // The instruction is good to 1 ulp, but takes subnormals for zero.
    bool subnormal = x < SMALLEST_NORMAL;
    return __builtin_amdgcn_rsqf(subnormal ? x * 0x1p24f : x) * (subnormal ? 0x1p12f : 1);
#else
    return 1 / square_root(x);
#endif
}

BUILTIN real hypot(real x, real y) {
    real a = magnitude(x), b = magnitude(y), size = a + b;
    // Scaling keeps the larger square from overflowing and from losing bits to underflow.
    real up = power_of_two(3 * BIAS / 4), down = 1 / up;
    bool large = size > power_of_two(BIAS / 3), small = size < power_of_two(-BIAS / 3);
    real scale = large ? down : small ? up : 1, unscale = large ? up : small ? down : 1;
    real u = a * scale, v = b * scale;
    return a == INFINITE || b == INFINITE ? INFINITE : square_root(madd(u, u, v * v)) * unscale;
}
