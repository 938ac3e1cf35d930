// What a launch costs when there are more threads than processors.
//   cc -O2 crowding.c -lOpenCL -o crowding && OCL_ICD_VENDORS=DIR ./crowding PROCESSES
// The processes share a fixed number of launches, so on a driver that holds up neither time grows with their number.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) do { cl_int e_ = (call); if (e_) { printf("line %d: error %d\n", __LINE__, e_); exit(1); } } while (0)

static const char *SOURCE =
    "kernel void light(global uint *a) { a[get_global_id(0)] += 1; }"
    "kernel void heavy(global uint *a) {"
    "    uint x = a[get_global_id(0)];"
    "    for (uint i = 0; i < 64 + get_group_id(0) % 64; i++) x = x * x + i;"
    "    a[get_global_id(0)] = x;"
    "}";

static const struct { const char *label, *kernel; size_t items; int launches, per_finish; } CASES[] = {
    {"64 items, then finish", "light", 64, 32000, 1},
    {"65,536 items, then finish", "light", 1 << 16, 6400, 1},
    {"65,536 items, queued", "light", 1 << 16, 6400, 100},
    {"uneven groups, then finish", "heavy", 1 << 16, 320, 1},
};

static struct { pthread_barrier_t meeting; atomic_long busy_nanos; } *shared;

static long nanos(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}

static void take_part(int rank, int processes) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int error, zero = 0;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error); CHECK(error);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &error); CHECK(error);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &error); CHECK(error);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_mem data = clCreateBuffer(context, 0, 4 << 16, NULL, &error); CHECK(error);
    CHECK(clEnqueueFillBuffer(queue, data, &zero, 4, 0, 4 << 16, 0, NULL, NULL));

    for (size_t c = 0; c < sizeof CASES / sizeof *CASES; c++) {
        cl_kernel kernel = clCreateKernel(program, CASES[c].kernel, &error); CHECK(error);
        CHECK(clSetKernelArg(kernel, 0, sizeof data, &data));
        size_t group = 64;
#define LAUNCH CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &CASES[c].items, &group, 0, NULL, NULL))
        LAUNCH;
        CHECK(clFinish(queue));
        pthread_barrier_wait(&shared->meeting);
        long start = nanos(CLOCK_MONOTONIC), busy = nanos(CLOCK_PROCESS_CPUTIME_ID);
        pthread_barrier_wait(&shared->meeting);
        int own = CASES[c].launches / processes;
        for (int i = 1; i <= own; i++) {
            LAUNCH;
            if (i % CASES[c].per_finish == 0 || i == own) CHECK(clFinish(queue));
        }
        shared->busy_nanos += nanos(CLOCK_PROCESS_CPUTIME_ID) - busy;
        pthread_barrier_wait(&shared->meeting);
        if (rank == 0) {
            double each = 1e-3 / own / processes, elapsed = nanos(CLOCK_MONOTONIC) - start;
            printf("%-28s %9.2f us elapsed %9.2f us of CPU\n", CASES[c].label, elapsed * each,
                   atomic_exchange(&shared->busy_nanos, 0) * each);
        }
    }
}

int main(int count, char **arguments) {
    int processes = count > 1 ? atoi(arguments[1]) : 1;
    if (processes < 1 || processes > 64) return fputs("usage: crowding [1-64]\n", stderr), 2;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->meeting, &attributes, processes);
    pid_t children[64];
    for (int rank = 0; rank < processes; rank++)
        if ((children[rank] = fork()) == 0) take_part(rank, processes), exit(0);
    // The others would wait for ever for one that failed.
    for (int status; wait(&status) > 0;)
        if (status != 0) {
            for (int rank = 0; rank < processes; rank++)
                if (waitpid(children[rank], NULL, WNOHANG) == 0) kill(children[rank], SIGKILL);
            return 1;
        }
}
