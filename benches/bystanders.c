// What calls cost beside many idle objects that they are not about.
//   cc -O2 bystanders.c -lOpenCL -o bystanders && OCL_ICD_VENDORS=DIR ./bystanders
// It uses the first device, and gives the processor time of the whole process, so other load on the machine matters
// little. Each column adds idle contexts, queues, mappings and callbacks. On a driver that holds up, no row grows.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(call) do { cl_int e_ = (call); if (e_) { printf("line %d: error %d\n", __LINE__, e_); exit(1); } } while (0)
#define MADE(call) ({ cl_int error; __auto_type made = (call); CHECK(error); made; })

enum { COLUMNS = 3, MAPPINGS_EACH = 10, CALLBACKS_EACH = 10, REPEATS = 200, ROUNDS = 5 };
static const int BYSTANDERS[COLUMNS] = {10, 100, 1000};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem data, mapped;
static cl_event never;
static const size_t ONE = 1;

static void CL_CALLBACK ignore(cl_event event, cl_int status, void *user_data) {}

static cl_mem new_buffer(cl_context owner, size_t bytes) { return MADE(clCreateBuffer(owner, 0, bytes, NULL, &error)); }

static cl_command_queue new_queue(cl_context owner) {
    return MADE(clCreateCommandQueueWithProperties(owner, device, NULL, &error));
}

static void *map_word(size_t index) {
    return MADE(clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_READ, 4 * index, 4, 0, NULL, NULL, &error));
}

static void launch_on(cl_mem buffer, cl_uint wait_count, const cl_event *waits, cl_event *event) {
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &ONE, NULL, wait_count, waits, event));
}

static void read_word(cl_command_queue reader, cl_mem buffer) {
    int word;
    CHECK(clEnqueueReadBuffer(reader, buffer, CL_TRUE, 0, 4, &word, 0, NULL, NULL));
}

// Every one has been used, as a program's would have been.
static void add_bystander(int number) {
    cl_context other = MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    read_word(new_queue(other), new_buffer(other, 4));
    read_word(new_queue(context), data);
    for (int i = 0; i < MAPPINGS_EACH; i++) map_word(1 + number * MAPPINGS_EACH + i);
    for (int i = 0; i < CALLBACKS_EACH; i++) CHECK(clSetEventCallback(never, CL_COMPLETE, ignore, NULL));
}

static void launch(void) { launch_on(data, 0, NULL, NULL); }
static void launch_and_finish(void) { launch(); CHECK(clFinish(queue)); }
static void blocking_read(void) { read_word(queue, data); }
static void map_and_unmap(void) { CHECK(clEnqueueUnmapMemObject(queue, mapped, map_word(0), 0, NULL, NULL)); }
static void add_callback(void) { CHECK(clSetEventCallback(never, CL_COMPLETE, ignore, NULL)); }
static void make_buffer(void) { CHECK(clReleaseMemObject(new_buffer(context, 4))); }
static void make_svm(void) { clSVMFree(context, clSVMAlloc(context, CL_MEM_READ_WRITE, 4, 0)); }
static void make_queue(void) { CHECK(clReleaseCommandQueue(new_queue(context))); }
static void make_context(void) { CHECK(clReleaseContext(MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &error)))); }

static void launch_on_temporary(void) {
    cl_mem temporary = new_buffer(context, 4);
    launch_on(temporary, 0, NULL, NULL);
    CHECK(clReleaseMemObject(temporary));
}

static void launch_with_callback(void) {
    cl_event event;
    launch_on(data, 0, NULL, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, ignore, NULL));
    CHECK(clWaitForEvents(1, &event));
    CHECK(clReleaseEvent(event));
}

static void launch_behind_user_event(void) {
    cl_event gate = MADE(clCreateUserEvent(context, &error));
    launch_on(data, 1, &gate, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
}

static const struct { const char *label; void (*call)(void); } CASES[] = {
    {"launch", launch},
    {"launch, then finish", launch_and_finish},
    {"launch on a temporary buffer", launch_on_temporary},
    {"launch with a callback, then wait", launch_with_callback},
    {"launch behind a user event", launch_behind_user_event},
    {"blocking read", blocking_read},
    {"map and unmap", map_and_unmap},
    {"add a callback", add_callback},
    {"make and release a buffer", make_buffer},
    {"allocate and free SVM", make_svm},
    {"make and release a queue", make_queue},
    {"make and release a context", make_context},
};
enum { ROWS = sizeof CASES / sizeof *CASES };

static double busy_micros(void) {
    struct timespec t;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

// The best of several means.
static double measure(void (*call)(void)) {
    double best = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
        double start = busy_micros();
        for (int i = 0; i < REPEATS; i++) call();
        CHECK(clFinish(queue));
        double each = (busy_micros() - start) / REPEATS;
        if (each < best) best = each;
    }
    return best;
}

int main(void) {
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &error));
    queue = new_queue(context);
    const char *source = "kernel void set(global int *a) { *a = 1; }";
    cl_program program = MADE(clCreateProgramWithSource(context, 1, &source, NULL, &error));
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    kernel = MADE(clCreateKernel(program, "set", &error));
    data = new_buffer(context, 4);
    mapped = new_buffer(context, 4 * (1 + BYSTANDERS[COLUMNS - 1] * MAPPINGS_EACH));
    never = MADE(clCreateUserEvent(context, &error));

    double micros[ROWS][COLUMNS];
    printf("%-36s", "us for each call, with bystanders:");
    for (int column = 0, count = 0; column < COLUMNS; column++) {
        while (count < BYSTANDERS[column]) add_bystander(count++);
        for (int row = 0; row < ROWS; row++) micros[row][column] = measure(CASES[row].call);
        printf("%10d", count);
    }
    for (int row = 0; row < ROWS; row++) {
        printf("\n%-36s", CASES[row].label);
        for (int column = 0; column < COLUMNS; column++) printf("%10.2f", micros[row][column]);
    }
    printf("\n");
}
