// Machine learning: a 3x3 convolution layer with zero padding, a bias and a ReLU.
//! size, inputs, outputs = 56, 32, 32
//! args = [out(outputs * size**2), reals(inputs * size**2), reals(outputs * inputs * 9, -1, 1), reals(outputs), i32(size), i32(inputs)]
//! grid = (size, size, outputs)
kernel void convolution(global float *out, global const float *in, global const float *weights, global const float *bias,
                        int size, int inputs) {
    int x = get_global_id(0), y = get_global_id(1), o = get_global_id(2);
    float sum = bias[o];
    for (int c = 0; c < inputs; c++)
        for (int ky = 0; ky < 3; ky++)
            for (int kx = 0; kx < 3; kx++) {
                int ix = x + kx - 1, iy = y + ky - 1;
                if (ix >= 0 && ix < size && iy >= 0 && iy < size)
                    sum += in[(c * size + iy) * size + ix] * weights[((o * inputs + c) * 3 + ky) * 3 + kx];
            }
    out[(o * size + y) * size + x] = fmax(sum, 0);
}
