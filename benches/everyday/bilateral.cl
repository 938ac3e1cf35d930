// Imaging: an edge-preserving blur of RGBA bytes.
//! w, h = 768, 512
//! args, grid, group = [out(4 * w * h), ints(4 * w * h, 256, "u1"), i32(w), i32(h), i32(2)], (w, h), (8, 8)
kernel void bilateral(global float4 *out, global const uchar4 *in, int w, int h, int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float4 centre = convert_float4(in[y * w + x]) / 255, sum = 0;
    float total = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float4 pixel = convert_float4(in[clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1)]) / 255;
            float4 difference = pixel - centre;
            float weight = exp(-0.1f * (dx * dx + dy * dy) - 4 * dot(difference, difference));
            sum += weight * pixel;
            total += weight;
        }
    out[y * w + x] = sum / total;
}
