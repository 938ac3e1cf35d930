// Search: the distance of each word from a query, with a row of the table in a private array.
//! n = 1 << 15
//! args = [out(n, "u4"), ints(n * 32, 4, "u1"), buffer(rng.integers(16, 33, n).astype("i4")), ints(24, 4, "u1"), i32(24)]
//! grid, group = (n,), (64,)
kernel void edit_distance(global uint *distances, global const uchar *words, global const int *lengths, constant uchar *query, int size) {
    int word = get_global_id(0), row[65];
    for (int j = 0; j <= size; j++) row[j] = j;
    for (int i = 0; i < lengths[word]; i++) {
        uchar letter = words[word * 32 + i];
        int diagonal = row[0];
        row[0] = i + 1;
        for (int j = 1; j <= size; j++) {
            int above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + (letter != query[j - 1]));
            diagonal = above;
        }
    }
    distances[word] = row[size];
}
