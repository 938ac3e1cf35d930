// `cl_khr_extended_bit_ops`.

#include "../library.h"

// A field is moved to the top of the word and then down, so that a shift by the whole width is needed only when it is
// empty.
#define EXTRACT(R, T, base, offset, count) \
    ((R)((UNSIGNED(T))base << (BITS(T) - offset - count)) >> (BITS(T) - count) & -(R)(count != 0))

#define BIT_OPS(T)                                                                   \
    BUILTIN T bit_reverse(T x) { return __builtin_elementwise_bitreverse(x); }       \
    BUILTIN SIGNED(T) bitfield_extract_signed(T base, uint offset, uint count) {     \
        return EXTRACT(SIGNED(T), T, base, offset, count);                           \
    }                                                                                \
    BUILTIN UNSIGNED(T) bitfield_extract_unsigned(T base, uint offset, uint count) { \
        return EXTRACT(UNSIGNED(T), T, base, offset, count);                         \
    }                                                                                \
    BUILTIN T bitfield_insert(T base, T insert, uint offset, uint count) {           \
        UNSIGNED(T) field = bitfield_extract_unsigned((T)-1, 0, count) << offset;    \
        return (base & ~field) | ((UNSIGNED(T))insert << offset & field);            \
    }
EACH_INTEGER(BIT_OPS)
