// Conversions between integer types accept a rounding mode, which changes nothing.

#include "convert.h"

#define ROUNDED(MODE, TO, FROM)                         \
    BUILTIN TO convert_##TO##MODE(FROM x) { return x; } \
    BUILTIN TO convert_##TO##_sat##MODE(FROM x) { return convert_##TO##_sat(x); }

#define CONVERT(TO, FROM) EACH_ROUNDING(ROUNDED, TO, FROM)
#define CONVERT_FROM(FROM) EACH_INTEGER_DESTINATION(CONVERT, FROM)
EACH_INTEGER(CONVERT_FROM)
