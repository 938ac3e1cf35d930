// Machine learning: a group for each row, with two reductions in local memory.
//! rows, columns = 2048, 1000
//! args, grid, group = [out(rows * columns), reals(rows * columns, -8, 8), i32(columns)], (rows * 128,), (128,)
kernel void softmax(global float *out, global const float *in, int columns) {
    local float partial[128];
    int lid = get_local_id(0), size = get_local_size(0), row = get_group_id(0) * columns;
    float largest = -INFINITY, sum = 0;
    for (int i = lid; i < columns; i += size) largest = fmax(largest, in[row + i]);
    partial[lid] = largest;
    for (int step = size / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step) partial[lid] = fmax(partial[lid], partial[lid + step]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    largest = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lid; i < columns; i += size) sum += out[row + i] = exp(in[row + i] - largest);
    partial[lid] = sum;
    for (int step = size / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lid < step) partial[lid] += partial[lid + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lid; i < columns; i += size) out[row + i] /= partial[0];
}
