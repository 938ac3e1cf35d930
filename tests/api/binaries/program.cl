// The source of the stored binaries, built with -cl-std=CL3.0. It leans on each thing that a binary's IR leaves to the
// driver: built-ins of several kinds, argument layout, local memory, variables with addresses in them, and printf.

typedef struct {
    char step;
    float2 scale;
} Settings;

constant int SQUARES[] = {0, 1, 4, 9};
global int launches[2] = {0, 100};
global int *global counter = &launches[1];

kernel void reverse(global int *out, local int *shared, Settings settings) {
    local int first;
    size_t i = get_local_id(0);
    if (i == 0) first = atomic_inc(counter);
    shared[i] = SQUARES[i] * settings.step + convert_int2_rte(sqrt(settings.scale)).y;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = first + shared[3 - i];
    if (settings.step < 0) printf("%d\n", first);
}
