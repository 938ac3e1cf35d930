// Splits the CPU device into its NUMA nodes, and gives each node a share of a table to keep in its own memory and fill.
// A machine with one node runs the same code on the whole device. To make up a machine with two:
//   HWLOC_SYNTHETIC='pack:2 [numa] core:1 pu:1' amdocl run -- ./numa
#include "common.h"

enum { COUNT = 1000003, MAX_NODES = 64 };

static const char *SOURCE =
    "kernel void squares(global ulong *share) {\n"
    "    ulong n = get_global_id(0);\n"
    "    share[n - get_global_offset(0)] = n * n;\n"
    "}\n";

static cl_uint split_by_node(cl_device_id cpu, cl_device_id nodes[MAX_NODES]) {
    cl_device_affinity_domain domains;
    CHECK(clGetDeviceInfo(cpu, CL_DEVICE_PARTITION_AFFINITY_DOMAIN, sizeof domains, &domains, NULL));
    if (!(domains & CL_DEVICE_AFFINITY_DOMAIN_NUMA)) {
        nodes[0] = cpu;
        return 1;
    }
    const cl_device_partition_property scheme[] = {
        CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, CL_DEVICE_AFFINITY_DOMAIN_NUMA, 0};
    cl_uint count;
    CHECK(clCreateSubDevices(cpu, scheme, MAX_NODES, nodes, &count));
    return count;
}

static size_t share_start(cl_uint node, cl_uint count) { return (size_t)COUNT * node / count; }

int main(void) {
    cl_device_id cpu = find_device(CL_DEVICE_TYPE_CPU), nodes[MAX_NODES];
    REQUIRE(cpu, "There is no CPU device.");
    cl_uint count = split_by_node(cpu, nodes);

    static cl_ulong table[COUNT];
    cl_command_queue queues[MAX_NODES];
    for (cl_uint node = 0; node < count; node++) {
        size_t first = share_start(node, count), items = share_start(node + 1, count) - first;
        printf("node %u: compute units: %u, items: %zu\n", node, compute_units(nodes[node]), items);

        // A context of one sub-device takes its memory from that sub-device's node.
        cl_context context = make_context(1, &nodes[node]);
        cl_mem share = make_buffer(context, items * sizeof *table, NULL);
        cl_kernel kernel = make_kernel(context, nodes[node], SOURCE, "squares");
        cl_command_queue queue = queues[node] = make_queue(context, nodes[node]);
        CHECK(clSetKernelArg(kernel, 0, sizeof share, &share));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &items, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(queue, share, CL_FALSE, 0, items * sizeof *table, table + first, 0, NULL, NULL));
        CHECK(clFlush(queue));

        // The queue and its commands keep what they need.
        CHECK(clReleaseKernel(kernel));
        CHECK(clReleaseMemObject(share));
        CHECK(clReleaseContext(context));
    }
    for (cl_uint node = 0; node < count; node++) {
        CHECK(clFinish(queues[node]));
        CHECK(clReleaseCommandQueue(queues[node]));
        CHECK(clReleaseDevice(nodes[node]));
    }

    for (size_t n = 0; n < COUNT; n++) REQUIRE(table[n] == n * n, "item %zu is wrong", n);
    printf("NUMA nodes: %u, and all %d results are right\n", count, COUNT);
}
