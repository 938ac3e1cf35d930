// The fused multiply-add, which is correctly rounded on targets without the instruction too.

#include "odd_sum.h"

#if IS_DOUBLE
HELPER real emulated_fma(real a, real b, real c) {
    int a_exponent, b_exponent, c_exponent;
    Pair product = exact_product(split_exponent(a, &a_exponent), split_exponent(b, &b_exponent));
    real addend = split_exponent(c, &c_exponent);
    int exponent = a_exponent + b_exponent, gap = c_exponent - exponent;
    // Far below the product's last bit, only the addend's sign matters.
    addend *= power_of_two(clamped(gap, 3 * FRACTION_BITS));

    real head = addend + product.high;
    real tail = odd_sum(sum_error(addend, product.high, head), product.low);
    real sum = head + tail, error = sum_error(head, tail, sum);
    real result = ldexp(sum, exponent);

    // A subnormal result was rounded twice, which matters only if the first rounding made a tie.
    real lost = sum - ldexp(result, -exponent);
    bool tie = magnitude(lost) == join_exponent(1, -BIAS - FRACTION_BITS - exponent);
    if (tie && lost * error > 0 && is_finite(result))
        result = with_sign_of(result + with_sign_of(from_bits(1), lost), sum);

    if (!is_finite(a) || !is_finite(b) || a == 0 || b == 0)
        return a * b + c;
    if (c == 0)
        return a * b;
    return !is_finite(c) || gap > FRACTION_BITS + 4 ? c : result;
}
#else
HELPER real emulated_fma(real a, real b, real c) { return odd_sum((double)a * (double)b, (double)c); }
#endif

BUILTIN real fma(real a, real b, real c) {
    return __amdocl_has_fma() ? __builtin_elementwise_fma(a, b, c) : emulated_fma(a, b, c);
}
