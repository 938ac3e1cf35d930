// Machine learning: the nearest centre of each point, whose features lie side by side.
//! n, features, centres = 1 << 15, 24, 32
//! args = [out(n), reals(n * features), reals(centres * features), i32(features), i32(centres)]
//! grid, group, outliers = (n,), (256,), 1e-3
kernel void k_means(global float *nearest, global const float *points, global const float *centres, int features, int count) {
    int point = get_global_id(0), best = 0;
    float least = INFINITY;
    for (int c = 0; c < count; c++) {
        float distance = 0;
        for (int f = 0; f < features; f++) {
            float d = points[point * features + f] - centres[c * features + f];
            distance += d * d;
        }
        if (distance < least) {
            least = distance;
            best = c;
        }
    }
    nearest[point] = best;
}
