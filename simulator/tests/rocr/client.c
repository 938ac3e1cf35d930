// An HSA program that knows nothing of the simulator.
//
//   client run CODE_OBJECT    copies values to VRAM, runs kernel.cl on them, copies them back and checks them
//   client set-up LANES BYTES makes an SDMA copy, and a dispatch that needs BYTES of scratch for each work-item
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        hsa_status_t status = (call);                                                                                  \
        if (status != HSA_STATUS_SUCCESS) {                                                                            \
            fprintf(stderr, "%s failed: %#x\n", #call, status);                                                        \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

enum { GROUP = 64, ITEMS = 64 * GROUP, STEP = 7 };

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t host_pool, vram_pool;
static hsa_signal_t done;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu) = agent;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *unused) {
    hsa_amd_segment_t segment;
    uint32_t flags;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    if (segment == HSA_AMD_SEGMENT_GLOBAL) {
        CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
        if (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)
            host_pool = pool;
        else if (host_pool.handle && flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)
            vram_pool = pool; // The GPU's pools are listed last.
    }
    return HSA_STATUS_SUCCESS;
}

static void *allocate(hsa_amd_memory_pool_t pool, size_t size) {
    void *memory;
    CHECK(hsa_amd_memory_pool_allocate(pool, size, 0, &memory));
    CHECK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
    return memory;
}

static void finish(void) {
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) != 0) {
    }
    hsa_signal_store_relaxed(done, 1);
}

static void copy(void *target, hsa_agent_t to, const void *source, hsa_agent_t from) {
    CHECK(hsa_amd_memory_async_copy(target, to, source, from, ITEMS * sizeof(uint32_t), 0, NULL, done));
    finish();
}

static void stop_at_error(hsa_status_t error, hsa_queue_t *queue, void *unused) {
    printf("queue error %#x\n", error);
    fflush(stdout);
    _Exit(0);
}

static void dispatch(hsa_kernel_dispatch_packet_t packet) {
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, stop_at_error, NULL, UINT32_MAX, UINT32_MAX, &queue));
    packet.header = HSA_PACKET_TYPE_INVALID;
    packet.setup = 1;
    packet.workgroup_size_x = GROUP;
    packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_y = packet.grid_size_z = 1;
    packet.completion_signal = done;
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_kernel_dispatch_packet_t *slot = (hsa_kernel_dispatch_packet_t *)queue->base_address + index;
    *slot = packet;
    uint16_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH |
                      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    __atomic_store_n(&slot->header, header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    finish();
    CHECK(hsa_queue_destroy(queue));
}

static hsa_kernel_dispatch_packet_t load(const char *path) {
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    hsa_kernel_dispatch_packet_t packet = {0};
    CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    CHECK(hsa_executable_freeze(executable, NULL));
    CHECK(hsa_executable_get_symbol_by_name(executable, "shuffle.kd", &gpu, &symbol));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                                         &packet.group_segment_size));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                                         &packet.private_segment_size));
    printf("LDS %u, scratch %u\n", packet.group_segment_size, packet.private_segment_size);
    return packet;
}

// A kernel that only ends, and a grid large enough for every scratch slot.
static hsa_kernel_dispatch_packet_t hollow_kernel(int lanes, int private_bytes) {
    uint32_t *descriptor = memset(allocate(host_pool, 4096), 0, 4096);
    descriptor[1] = private_bytes;
    descriptor[4] = 256;
    descriptor[14] = lanes == 32 ? 1 << 10 : 0;
    char chip[64];
    CHECK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, chip));
    descriptor[64] = chip[3] == '9' || chip[4] == '0' ? 0xbf810000 : 0xbfb00000; // s_endpgm, before gfx11 and since
    return (hsa_kernel_dispatch_packet_t){
        .kernel_object = (uintptr_t)descriptor, .private_segment_size = private_bytes, .grid_size_x = 1 << 20};
}

int main(int argc, char **argv) {
    int runs_code = strcmp(argv[1], "run") == 0;
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(note_agent, NULL));
    CHECK(hsa_amd_agent_iterate_memory_pools(cpu, note_pool, NULL));
    CHECK(hsa_amd_agent_iterate_memory_pools(gpu, note_pool, NULL));
    CHECK(hsa_signal_create(1, 0, NULL, &done));

    uint32_t *input = allocate(host_pool, ITEMS * sizeof *input), *output = allocate(host_pool, ITEMS * sizeof *output);
    uint32_t *values = allocate(vram_pool, ITEMS * sizeof *values);
    for (uint32_t i = 0; i < ITEMS; i++)
        input[i] = i * i;
    copy(values, gpu, input, cpu);
    if (runs_code) {
        struct {
            uint32_t *values, step;
        } *arguments = allocate(host_pool, 4096);
        arguments->values = values;
        arguments->step = STEP;
        hsa_kernel_dispatch_packet_t packet = load(argv[2]);
        packet.grid_size_x = ITEMS;
        packet.kernarg_address = arguments;
        dispatch(packet);
    } else {
        dispatch(hollow_kernel(atoi(argv[2]), atoi(argv[3])));
    }
    copy(output, cpu, values, gpu);

    for (uint32_t i = 0; i < ITEMS; i++) {
        uint32_t mirror = i ^ (GROUP - 1);
        uint32_t expected = runs_code ? input[mirror] + mirror % GROUP * STEP % 200 : input[i];
        if (output[i] != expected) {
            fprintf(stderr, "value %u is %u, not %u\n", i, output[i], expected);
            return 1;
        }
    }
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_shut_down());
    puts("correct");
    return 0;
}
