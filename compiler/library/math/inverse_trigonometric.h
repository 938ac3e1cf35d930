// Arc sine, arc cosine and arc tangent.

typedef enum { RADIANS, HALF_TURNS } Unit;

HELPER real right_angle(Unit unit) { return unit == RADIANS ? HALF_PI_1 : 0.5f; }

HELPER real in_unit(real radians, Unit unit) {
    return unit == RADIANS ? radians : madd(radians, INVERSE_PI_1, radians * INVERSE_PI_2);
}

// asin(a) for a up to 1/2, and above that acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
HELPER real small_arc(real a, Unit unit) {
    bool direct = a <= 0.5f;
    real folded = madd(a, -0.5f, 0.5f), root = square_root(folded);
    real square = direct ? a * a : folded, s = direct ? a : root;
    return in_unit(madd(s * square, POLYNOMIAL(ASIN, square), s), unit);
}

HELPER real arc_sine(real x, Unit unit) {
    real a = magnitude(x), arc = small_arc(a, unit);
    return with_sign_of(a <= 0.5f ? arc : madd(arc, -2, right_angle(unit)), x);
}

HELPER real arc_cosine(real x, Unit unit) {
    real a = magnitude(x), arc = with_sign_of(small_arc(a, unit), x);
    return a <= 0.5f ? right_angle(unit) - arc : madd(arc, 2, x < 0 ? 2 * right_angle(unit) : 0);
}

// The angle of the point (run, rise), with neither negative.
HELPER real slope_angle(real rise, real run, Unit unit) {
    bool steep = rise > run;
    real ratio = (steep ? run : rise) / (steep ? rise : run);
    real arc = in_unit(ODD_SERIES(ATAN, ratio), unit);
    arc = rise == run ? right_angle(unit) / 2 : arc;
    return steep ? right_angle(unit) - (unit == RADIANS ? arc - HALF_PI_2 : arc) : arc;
}

HELPER real arc_tangent(real y, real x, Unit unit) {
    real arc = slope_angle(magnitude(y), magnitude(x), unit);
    arc = x == 0 && y == 0 ? 0 : arc;
    return with_sign_of(has_sign_bit(x) ? 2 * right_angle(unit) - arc : arc, y);
}

BUILTIN real asin(real x) { return arc_sine(x, RADIANS); }
BUILTIN real acos(real x) { return arc_cosine(x, RADIANS); }
BUILTIN real atan(real x) { return arc_tangent(x, 1, RADIANS); }
BUILTIN real atan2(real y, real x) { return arc_tangent(y, x, RADIANS); }
BUILTIN real asinpi(real x) { return arc_sine(x, HALF_TURNS); }
BUILTIN real acospi(real x) { return arc_cosine(x, HALF_TURNS); }
BUILTIN real atanpi(real x) { return arc_tangent(x, 1, HALF_TURNS); }
BUILTIN real atan2pi(real y, real x) { return arc_tangent(y, x, HALF_TURNS); }
