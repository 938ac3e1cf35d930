// The maths built-ins in double precision.

#include "../library.h"

typedef double real;
typedef ulong word;
#define FRACTION_BITS 52
#define BIAS 1023
#define BY_PRECISION(for_float, for_double) (for_double)

#include "double_coefficients.h"
#include "functions.h"
