// The lanes' elements lie side by side, so an index that all share needs no gather. Nothing is on the stack.
//! run --kernel shared_index --width 16 --isa avx512 --print shapes
//! has Strided(4) ... alloca
//! run --kernel shared_index --width 16 --isa avx512 --print optimized
//! lacks gather
//! lacks scatter
//! lacks alloca [
kernel void shared_index(global uint *data, uint n) {
    uint table[100];
    for (uint i = 0; i < n; i++) table[i] = data[get_global_id(0)] * i;
    data[get_global_id(0)] = table[n / 2];
}

// Once its address is a number, an array has to be whole.
//! run --kernel escapes --width 16 --print shapes
//! has Strided(400) ... alloca
kernel void escapes(global ulong *data, uint n) {
    uint table[100];
    for (uint i = 0; i < n; i++) table[i] = i;
    data[get_global_id(0)] = (ulong)table + table[n / 2];
}
