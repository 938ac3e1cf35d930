// The maths built-ins in single precision.

#include "../library.h"

// A stray double constant would halve the speed on the CPU, and do far worse on a GPU.
#pragma clang diagnostic error "-Wdouble-promotion"

typedef float real;
typedef uint word;
#define FRACTION_BITS 23
#define BIAS 127
#define BY_PRECISION(for_float, for_double) (for_float)

#include "float_coefficients.h"
#include "functions.h"
#include "native.h"
#include "relaxed.h"
