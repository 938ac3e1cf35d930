// Simulation: one step of a D2Q9 fluid on a torus, with obstacles.
//! w, h = 1024, 512
//! args = [out(9 * w * h), reals(9 * w * h, 0.05, 0.2), buffer((rng.random(w * h) < 0.02).astype("u1")), i32(w), i32(h), f32(1.7)]
//! grid, group = (w, h), (64, 2)
constant int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float weight[9] = {4 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};
kernel void lattice_boltzmann(global float *next, global const float *now, global const uchar *solid, int w, int h, float omega) {
    int x = get_global_id(0), y = get_global_id(1), cell = y * w + x;
    float f[9], density = 0, ux = 0, uy = 0;
    for (int i = 0; i < 9; i++) {
        f[i] = now[i * w * h + (y - cy[i] + h) % h * w + (x - cx[i] + w) % w];
        density += f[i];
        ux += cx[i] * f[i];
        uy += cy[i] * f[i];
    }
    if (solid[cell]) {
        for (int i = 0; i < 9; i++) next[i * w * h + cell] = f[opposite[i]];
        return;
    }
    ux /= density;
    uy /= density;
    for (int i = 0; i < 9; i++) {
        float along = 3 * (cx[i] * ux + cy[i] * uy);
        float rest = weight[i] * density * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
        next[i * w * h + cell] = f[i] + omega * (rest - f[i]);
    }
}
