// AVX-512 multiplies by a power of two in one instruction, in either form of OpenCL vectors.
//! run --kernel decay --isa avx512 --print asm
//! has vscalefps ... %zmm
//! lacks vscalefss
//! run --kernel decay --isa avx2 --print optimized
//! lacks llvm.ldexp
kernel void decay(global float *x) { x[get_global_id(0)] = exp(-x[get_global_id(0)]); }

//! run --kernel rescale --isa avx512 --print asm
//! has vscalefpd ... %zmm
//! lacks vscalefsd
//! run --kernel rescale --isa avx2 --print optimized
//! lacks llvm.ldexp
kernel void rescale(global double8 *x, int n) { x[get_global_id(0)] = ldexp(x[get_global_id(0)], n); }
