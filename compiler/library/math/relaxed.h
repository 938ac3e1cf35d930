// Stand-ins for float built-ins under -cl-unsafe-math-optimizations and -cl-fast-relaxed-math, which widen their bounds.
// The linker redirects a call of NAME that allows approximation to `__amdocl_relaxed_NAME`, if there is one.

#define AS_NATIVE(NAME) \
    BUILTIN float __amdocl_relaxed_##NAME(float x) { return native_##NAME(x); }

AS_NATIVE(sin) AS_NATIVE(cos) AS_NATIVE(exp) AS_NATIVE(exp2) AS_NATIVE(exp10) AS_NATIVE(log) AS_NATIVE(log2)

BUILTIN float __amdocl_relaxed_powr(float x, float y) { return native_powr(x, y); }
BUILTIN float __amdocl_relaxed_pow(float x, float y) { return signed_power(x, y, native_powr(magnitude(x), y)); }
