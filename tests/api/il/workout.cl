// Much of the language in one kernel. Its results must not depend on the way by which it reaches the driver.

#pragma OPENCL FP_CONTRACT OFF

typedef struct {
    char tag;
    float4 weights;
    long steps[3];
} Settings;

typedef struct __attribute__((packed)) {
    uchar kind;
    uint value;
} Packed;

constant short PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19};
constant Packed RECORDS[] = {{1, 0x01020304}, {2, 0xa0b0c0d0}};

static long spoil(Settings copy, int i) {
    copy.steps[i % 3] += i;
    return copy.steps[0] * 3 + copy.steps[1] * 5 + copy.steps[2];
}

static int classify(long key) {
    switch (key) {
    case 0:
    case 3: return 10;
    case 1: return -20;
    case 5L << 33: return 30;
    default: return key & 1;
    }
}

static uint sum4(uint4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }

kernel __attribute__((reqd_work_group_size(16, 1, 1))) void
workout(global uint *restrict out, global const int *in, global int *total, local int *shared, Settings settings) {
    local int tile[16];
    size_t place = get_local_id(0);
    int id = get_global_id(0), x = in[id];
    global uint *mine = out + 24 * id;

    int table[5] = {9, 8, 7, 6, 5};
    for (int i = 0; i < (x & 7); i++) table[(i + id) % 5] += PRIMES[i];
    mine[0] = table[id % 5] + RECORDS[id & 1].value + classify(id) + classify((long)id << 33);
    mine[1] = spoil(settings, id) + settings.steps[id % 3] + settings.tag;
    mine[2] = x / (id + 1) + x % (id + 2) + (uint)x / 7 + (x >> (id & 31)) + rotate((uint)x, (uint)id);
    mine[3] = add_sat(x, INT_MAX - 5) ^ mul_hi((uint)x, 77777u) ^ mad24(id, -3, 9) ^ clz(x) ^ abs_diff(x, id);
    mine[4] = upsample((short)x, (ushort)id) + hadd(x, -id) + popcount(x) + clamp(x, -99, 99) + min((uint)x, 50u);

    float f = x / 65536.0f, whole;
    float4 v = settings.weights * f + (float4)(0, 1, 2, id);
    int exponent;
    mine[5] = as_uint(sin(f) + pow(fabs(f), 0.3f) + ldexp(f, -id) + fma(f, f, 1.0f));
    mine[6] = as_uint(fract(f, &whole) + frexp(f, &exponent)) + exponent + (int)whole;
    mine[7] = sum4(as_uint4(fmax(v, 1.5f).wzyx + mix(v, v.yxwz, 0.25f) + cross(v, settings.weights)));
    mine[8] = sum4(convert_uint4(convert_uchar4_sat_rte(v))) + convert_int_rtn(f) + as_uint(convert_float_rtz(x));
    mine[9] = sum4(as_uint4(select(v, -v, v > 1.0f))) + any(v < 0.0f) + 2 * all(isfinite(v)) + 4 * signbit(f);
    mine[10] = sum4(shuffle(as_uint4(v), (uint4)(id, 1, 0, x))) + as_uint2(sqrt(fabs((double)x))).x;
    vstore3(vload3(0, (global const uint *)in + id % 8), 4, mine);
    vstore_half4_rtz(v, 0, (global half *)(mine + 16));
    mine[18] = as_uint(vload_half(1, (global const half *)(mine + 16)));

    event_t copy = async_work_group_copy(tile, in + 16 * get_group_id(0), 16, 0);
    wait_group_events(1, &copy);
    shared[place] = tile[15 - place];
    barrier(CLK_LOCAL_MEM_FENCE);
    local int *either = id & 1 ? tile : id & 2 ? shared : 0;
    mine[19] = either ? either[(place + 3) % 16] : 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(tile, x);
    barrier(CLK_LOCAL_MEM_FENCE);
    mine[20] = tile[0] + atomic_cmpxchg(mine + 21, 0u, 5u) + get_num_groups(0) + get_work_dim();
    atomic_add(total, x);
}
