// Conversions between integer types.

#include "convert.h"

#define CONVERT(TO, FROM)                                                          \
    BUILTIN TO convert_##TO(FROM x) { return x; }                                  \
    BUILTIN TO convert_##TO##_sat(FROM x) {                                        \
        FROM low = LEAST(TO) > LEAST(FROM) ? LEAST(TO) : LEAST(FROM);              \
        FROM high = GREATEST(TO) < GREATEST(FROM) ? GREATEST(TO) : GREATEST(FROM); \
        return __builtin_elementwise_min(__builtin_elementwise_max(x, low), high); \
    }

#define CONVERT_FROM(FROM) EACH_INTEGER_DESTINATION(CONVERT, FROM)
EACH_INTEGER(CONVERT_FROM)
