// The smallest whole program: y = a * x + y on the default device.
#include "common.h"

enum { COUNT = 10000 };

static const char *SOURCE =
    "kernel void saxpy(float a, global const float *x, global float *y) {\n"
    "    size_t i = get_global_id(0);\n"
    "    y[i] += a * x[i];\n"
    "}\n";

int main(void) {
    static float x[COUNT], y[COUNT];
    const float a = 2;
    for (int i = 0; i < COUNT; i++) x[i] = i, y[i] = 1;

    cl_device_id device = find_device(CL_DEVICE_TYPE_DEFAULT);
    cl_context context = make_context(1, &device);
    cl_command_queue queue = make_queue(context, device);
    cl_kernel kernel = make_kernel(context, device, SOURCE, "saxpy");
    cl_mem x_buffer = make_buffer(context, sizeof x, x), y_buffer = make_buffer(context, sizeof y, y);

    CHECK(clSetKernelArg(kernel, 0, sizeof a, &a));
    CHECK(clSetKernelArg(kernel, 1, sizeof x_buffer, &x_buffer));
    CHECK(clSetKernelArg(kernel, 2, sizeof y_buffer, &y_buffer));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){COUNT}, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, y_buffer, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL));

    for (int i = 0; i < COUNT; i++) REQUIRE(y[i] == a * i + 1, "y[%d] is %g", i, y[i]);
    printf("%s: all %d results are right\n", device_name(device), COUNT);

    CHECK(clReleaseMemObject(x_buffer));
    CHECK(clReleaseMemObject(y_buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}
