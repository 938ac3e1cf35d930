// Search: the place of each key in a sorted table.
//! n, entries = 1 << 18, 1 << 18
//! args = [out(n, "u4"), ints(n, 1 << 30), buffer(np.sort(rng.integers(0, 1 << 30, entries, dtype="u4"))), np.uint32(entries)]
//! grid = (n,)
kernel void binary_search(global uint *places, global const uint *keys, global const uint *table, uint entries) {
    uint key = keys[get_global_id(0)], low = 0, high = entries;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[get_global_id(0)] = low;
}
