// In a variant, a step of a binary search is a conditional move. The draft, which it is timed against, may branch.
//! run --kernel search --launch grid=1024 --plan width=1 --print optimized
//! has !unpredictable
//! run --kernel search --draft --width 1 --print optimized
//! lacks !unpredictable
kernel void search(global uint *places, global const float *keys, global const float *table, uint entries) {
    float key = keys[get_global_id(0)];
    uint low = 0, high = entries;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[get_global_id(0)] = low;
}

// A new maximum is rare, and decides no address.
//! run --kernel place_of_maximum --launch grid=1024 --plan width=1 --print optimized
//! has select
//! lacks !unpredictable
kernel void place_of_maximum(global uint *places, global const float *table, uint entries) {
    float most = 0;
    uint place = 0;
    for (uint i = get_global_id(0); i < entries; i++)
        if (table[i] > most) most = table[i], place = i;
    places[get_global_id(0)] = place;
}
