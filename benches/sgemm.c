// Times CLBlast's SGEMM on square matrices, and checks a sample of its results.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 1024, SAMPLES = 500 };
static float a[N * N], b[N * N], c[N * N];

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void check(int status, const char *what) {
    if (status == 0) return;
    fprintf(stderr, "%s: %d\n", what, status);
    exit(1);
}

static double multiply(cl_command_queue queue, cl_mem m[3]) {
    double start = now();
    check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, N, N, N, 1, m[0], 0, N, m[1], 0, N, 0,
                       m[2], 0, N, &queue, NULL),
          "CLBlastSgemm");
    check(clFinish(queue), "clFinish");
    return now() - start;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "clGetDeviceIDs");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    for (int i = 0; i < N * N; i++) a[i] = drand48(), b[i] = drand48();
    float *host[] = {a, b, c};
    cl_mem matrices[3];
    for (int i = 0; i < 3; i++) matrices[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, host[i], NULL);

    double first = multiply(queue, matrices), best = first;
    for (double start = now(); now() - start < 1;) best = fmin(best, multiply(queue, matrices));

    check(clEnqueueReadBuffer(queue, matrices[2], CL_TRUE, 0, sizeof c, c, 0, NULL, NULL), "clEnqueueReadBuffer");
    for (int sample = 0; sample < SAMPLES; sample++) {
        int row = lrand48() % N, column = lrand48() % N;
        double sum = 0;
        for (int k = 0; k < N; k++) sum += (double)a[row * N + k] * b[k * N + column];
        check(!(fabs(c[row * N + column] - sum) < 1e-4 * sum), "a wrong result");
    }
    printf("%f %f\n", 2e-9 * N * N * N / best, first - best);
}
