// The ranges of the integer types, and the names of the built-ins that the linker derives vector forms from.

#pragma once

#include "library.h"

#define IS_SIGNED(T) ((T)-1 < 0)
#define GREATEST(T) (ULONG_MAX >> (64 - BITS(T) + IS_SIGNED(T)))
#define LEAST(T) (IS_SIGNED(T) ? -(long)GREATEST(T) - 1 : 0)

// Where a built-in treats the elements of a vector differently from a scalar, this is what it does to one element.
#define ELEMENT(NAME) __amdocl_element_##NAME
