// Imaging: a 3x3 median of bytes, through a tile in local memory.
//! w, h = 1920, 1088
//! args, grid, group = [out(w * h, "u1"), ints(w * h, 256, "u1"), i32(w), i32(h)], (w, h), (16, 16)
kernel void median(global uchar *out, global const uchar *in, int w, int h) {
    local uchar tile[18][18];
    int lx = get_local_id(0), ly = get_local_id(1), left = get_group_id(0) * 16 - 1, top = get_group_id(1) * 16 - 1;
    for (int y = ly; y < 18; y += 16)
        for (int x = lx; x < 18; x += 16) tile[y][x] = in[clamp(top + y, 0, h - 1) * w + clamp(left + x, 0, w - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    uchar v[9];
    for (int i = 0; i < 9; i++) v[i] = tile[ly + i / 3][lx + i % 3];
    for (int i = 0; i < 5; i++)
        for (int j = i + 1; j < 9; j++) {
            uchar least = min(v[i], v[j]);
            v[j] = max(v[i], v[j]);
            v[i] = least;
        }
    out[get_global_id(1) * w + get_global_id(0)] = v[4];
}
