// The maths built-ins, written once for the type `real`. Each file may use those above it.

#define IS_DOUBLE BY_PRECISION(0, 1)

#include "real.h"
#include "pair.h"

#include "rounding.h"
#include "representation.h"
#include "arithmetic.h"
#include "fma.h"
#include "remainder.h"
#include "exponential.h"
#include "logarithm.h"
#include "power.h"
#include "hyperbolic.h"
#include "angle.h"
#include "trigonometric.h"
#include "inverse_trigonometric.h"
#include "error_function.h"
#include "gamma.h"
