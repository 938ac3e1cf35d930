// Bilinear image reads through a constant sampler.
//! needs("images")
//! n = 1024
//! args, grid, tolerance = [out(n * n * 4), image(n, n), i32(n)], (n, n), 1e-2
constant sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
kernel void rotate_image(global float4 *out, read_only image2d_t in, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float2 p = (float2)(x, y) - n / 2;
    out[y * n + x] = read_imagef(in, smooth, (float2)(0.96f * p.x - 0.28f * p.y, 0.28f * p.x + 0.96f * p.y) + n / 2);
}
