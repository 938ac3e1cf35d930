// Simulation: a seven-point stencil in double precision, which leaves the faces alone.
//! n = 160
//! args, grid, group = [out(n**3, "f8"), reals(n**3, dtype="f8"), i32(n), np.float64(0.1)], (n, n, n), (8, 8, 4)
kernel void heat_3d(global double *next, global const double *t, int n, double rate) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) return;
    int i = (z * n + y) * n + x;
    next[i] = t[i] + rate * (t[i - 1] + t[i + 1] + t[i - n] + t[i + n] + t[i - n * n] + t[i + n * n] - 6 * t[i]);
}
