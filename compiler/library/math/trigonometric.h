// Sine, cosine and tangent.
//
// Both polynomials are always evaluated, and the quadrant picks one. A kernel that takes the sine and the cosine of one
// angle therefore pays for little more than one of them.

HELPER real sine_of_rest(Angle angle) { return ODD_SERIES(SIN, angle.rest); }

HELPER real cosine_of_rest(Angle angle) {
    real square = angle.rest * angle.rest;
    return madd(square, POLYNOMIAL(COS, square), 1);
}

HELPER real sine(Angle angle) {
    real s = sine_of_rest(angle), c = cosine_of_rest(angle);
    return times_sign_of(angle.quadrant & 1 ? c : s, from_bits(angle.quadrant << (BITS(real) - 2)));
}

HELPER real cosine(Angle angle) { return sine((Angle){angle.quadrant + 1, angle.rest}); }

HELPER real tangent(Angle angle) {
    real s = sine_of_rest(angle), c = cosine_of_rest(angle);
    bool odd = angle.quadrant & 1;
    return (odd ? -c : s) / (odd ? s : c);
}

BUILTIN real sin(real x) { return times_sign_of(sine(reduce_radians(magnitude(x))), x); }
BUILTIN real cos(real x) { return cosine(reduce_radians(magnitude(x))); }
BUILTIN real tan(real x) { return times_sign_of(tangent(reduce_radians(magnitude(x))), x); }

HELPER real sine_and_cosine(real x, private real *c) {
    Angle angle = reduce_radians(magnitude(x));
    *c = cosine(angle);
    return times_sign_of(sine(angle), x);
}
EACH_WRITABLE_SPACE(WITH_OUTPUT, sincos, real, sine_and_cosine)

// Adding zero makes an exact zero positive. The signs that tanpi's zeros and poles must have follow from that.
BUILTIN real sinpi(real x) { return times_sign_of(sine(reduce_half_turns(magnitude(x))) + 0, x); }
BUILTIN real cospi(real x) { return cosine(reduce_half_turns(magnitude(x))) + 0; }

BUILTIN real tanpi(real x) {
    Angle angle = reduce_half_turns(magnitude(x));
    return times_sign_of((sine(angle) + 0) / (cosine(angle) + 0), x);
}
