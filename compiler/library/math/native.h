// The `half_` and `native_` functions, which exist for floats alone.
//
// `half_` functions keep every edge case, but the trigonometric ones end at 2^16 and so need no path for huge angles.
// `native_` functions also give up subnormals. On the GPU they are the hardware's instructions.

// A huge angle counts as zero, so that its sine and cosine are still between -1 and 1.
HELPER Angle reduce_or_drop(float x) { return reduce_moderate(magnitude(x) > moderate_limit() ? x - x : magnitude(x)); }

BUILTIN float half_sin(float x) { return times_sign_of(sine(reduce_or_drop(x)), x); }
BUILTIN float half_cos(float x) { return cosine(reduce_or_drop(x)); }
BUILTIN float half_tan(float x) { return times_sign_of(tangent(reduce_or_drop(x)), x); }
BUILTIN float half_exp(float x) { return exp(x); }
BUILTIN float half_exp2(float x) { return exp2(x); }
BUILTIN float half_exp10(float x) { return exp2(x * (LN10_1 * LOG2_E_1)); }
BUILTIN float half_log(float x) { return log(x); }
BUILTIN float half_log2(float x) { return log(x) * LOG2_E_1; }
BUILTIN float half_log10(float x) { return log(x) * LOG10_E_1; }
BUILTIN float half_powr(float x, float y) { return exp(y * log(x)); }
BUILTIN float half_sqrt(float x) { return sqrt(x); }
BUILTIN float half_rsqrt(float x) { return rsqrt(x); }
BUILTIN float half_recip(float x) { return 1 / x; }
BUILTIN float half_divide(float x, float y) { return x / y; }

#ifdef __AMDGCN__
// The instructions take turns.
BUILTIN float native_sin(float x) { return __builtin_amdgcn_sinf(x * (INVERSE_PI_1 / 2)); }
BUILTIN float native_cos(float x) { return __builtin_amdgcn_cosf(x * (INVERSE_PI_1 / 2)); }
BUILTIN float native_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
BUILTIN float native_log2(float x) { return __builtin_amdgcn_logf(x); }
BUILTIN float native_sqrt(float x) { return __builtin_amdgcn_sqrtf(x); }
BUILTIN float native_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
BUILTIN float native_recip(float x) { return __builtin_amdgcn_rcpf(x); }
BUILTIN float native_divide(float x, float y) { return x * native_recip(y); }
#else
// Like the GPU's, this loses a bit each time the angle doubles, but stays in range for any angle.
HELPER float nearest_turns(float x) {
    float turns = x * (INVERSE_PI_1 / 2);
    return turns - rint(turns);
}

BUILTIN float native_sin(float x) {
    float t = nearest_turns(x);
    return t * madd(t, -t, 0.25f) * POLYNOMIAL(SIN_TURNS, t * t);
}

BUILTIN float native_cos(float x) {
    float t = nearest_turns(x);
    return madd(t * t, POLYNOMIAL(COS_TURNS, t * t), 1);
}

BUILTIN float native_exp2(float x) {
    x = at_most(x, BIAS + 1);
    float rounded = x + ROUNDER, r = x - (rounded - ROUNDER);
    float result = from_bits(to_bits(madd(r, POLYNOMIAL(EXP2, r), 1)) + (to_bits(rounded) << FRACTION_BITS));
    return x < 1 - BIAS ? 0 : result;
}

BUILTIN float native_log2(float x) {
    Factored parts = factor_normal(x);
    float result = x < INFINITE ? madd(log_tail(parts.f, parts.f), LOG2_E_1, parts.k) : x;
    return x < 0 ? NOT_A_NUMBER : x < SMALLEST_NORMAL ? -INFINITE : result;
}

BUILTIN float native_sqrt(float x) { return sqrt(x); }
BUILTIN float native_rsqrt(float x) { return rsqrt(x); }
BUILTIN float native_recip(float x) { return 1 / x; }
BUILTIN float native_divide(float x, float y) { return x / y; }
#endif

BUILTIN float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }
BUILTIN float native_exp(float x) { return native_exp2(x * LOG2_E_1); }
BUILTIN float native_exp10(float x) { return native_exp2(x * (LN10_1 * LOG2_E_1)); }
BUILTIN float native_log(float x) { return native_log2(x) * LN2; }
BUILTIN float native_log10(float x) { return native_log2(x) * (LN2 * LOG10_E_1); }
BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }
