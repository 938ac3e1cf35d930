// Sub-group and work-group collectives.
//! needs("cl_khr_subgroups")
//! rows, n = 8192, 512
//! args, grid, group = [out(rows), reals(rows * n), reals(n), i32(n)], (rows * 64,), (64,)
//! options = "-cl-std=CL3.0"
kernel void subgroup_dot(global float *y, global const float *a, global const float *x, int n) {
    int row = get_group_id(0);
    float sum = 0;
    for (int k = get_local_id(0); k < n; k += get_local_size(0)) sum += a[row * n + k] * x[k];
    sum = sub_group_reduce_add(sum);
    sum = work_group_reduce_add(get_sub_group_local_id() == 0 ? sum : 0);
    if (get_local_id(0) == 0) y[row] = sum;
}
