// Images and samplers as the pointers that they are by the time that these functions are inlined.

constant void *__amdocl_unwrap(constant void *handle) { return handle; }

// clang calls this for an inline sampler, whose handle is just its bits.
constant void *__translate_sampler_initializer(uint modes) { return (constant void *)(ulong)modes; }
