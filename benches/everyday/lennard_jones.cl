// Simulation: forces between molecules, from neighbour lists and within a cut-off.
//! n, neighbours = 1 << 15, 64
//! lists = (np.arange(n) + rng.integers(1, 400, (neighbours, n))) % n
//! args = [out(4 * n), reals(4 * n, 0, 4), buffer(lists.astype("i4")), i32(neighbours), f32(6)]
//! grid, group, tolerance, outliers = (n,), (128,), 1e-3, 1e-3
kernel void lennard_jones(global float4 *force, global const float4 *position, global const int *lists, int neighbours, float cutoff2) {
    int i = get_global_id(0), n = get_global_size(0);
    float3 here = position[i].xyz, sum = 0;
    for (int k = 0; k < neighbours; k++) {
        float3 d = here - position[lists[k * n + i]].xyz;
        float r2 = dot(d, d) + 0.5f;
        if (r2 < cutoff2) {
            float inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
            sum += d * (inverse2 * inverse6 * (48 * inverse6 - 24));
        }
    }
    force[i] = (float4)(sum, 0);
}
