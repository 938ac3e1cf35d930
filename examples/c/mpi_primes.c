// Counts the primes below a million, with a share of the numbers for each MPI rank. A rank's CPU device is the CPUs that
// it was bound to, so it needs no partitioning:
//   amdocl run -- mpirun --map-by socket --bind-to socket ./mpi_primes
#define _GNU_SOURCE
#include <dirent.h>
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>

#include "common.h"

enum { LIMIT = 1000000, PRIMES = 78498 };

static const char *SOURCE =
    "kernel void count(global uint *primes) {\n"
    "    uint n = get_global_id(0), divisor = 2;\n"
    "    while (divisor * divisor <= n && n % divisor != 0) divisor++;\n"
    "    if (n >= 2 && divisor * divisor > n) atomic_inc(primes);\n"
    "}\n";

static bool all_threads_keep_to(const cpu_set_t *binding) {
    bool kept = true;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        cpu_set_t cpus;
        if (thread->d_name[0] == '.' || sched_getaffinity(atoi(thread->d_name), sizeof cpus, &cpus) != 0) continue;
        CPU_OR(&cpus, &cpus, binding);
        kept &= CPU_EQUAL(&cpus, binding);
    }
    closedir(threads);
    return kept;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    cpu_set_t binding;
    sched_getaffinity(0, sizeof binding, &binding);

    cl_device_id device = find_device(CL_DEVICE_TYPE_CPU);
    REQUIRE(device, "There is no CPU device.");
    cl_context context = make_context(1, &device);
    cl_command_queue queue = make_queue(context, device);
    // The ranks build this at the same moment, through one cache.
    cl_kernel kernel = make_kernel(context, device, SOURCE, "count");

    size_t first = (size_t)LIMIT * rank / ranks, items = (size_t)LIMIT * (rank + 1) / ranks - first;
    cl_uint found = 0, total;
    cl_mem counter = make_buffer(context, sizeof found, &found);
    CHECK(clSetKernelArg(kernel, 0, sizeof counter, &counter));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &items, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof found, &found, 0, NULL, NULL));

    int units = compute_units(device), cpus = CPU_COUNT(&binding);
    printf("rank %d: CPUs: %d, compute units: %d, primes: %u\n", rank, cpus, units, found);
    REQUIRE(units <= cpus && all_threads_keep_to(&binding), "rank %d goes beyond its binding", rank);
    MPI_Allreduce(&found, &total, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE(total == PRIMES, "there are %d primes, not %u", PRIMES, total);
    if (rank == 0) printf("%u primes below %d, which is right\n", total, LIMIT);

    CHECK(clReleaseMemObject(counter));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    MPI_Finalize();
}
