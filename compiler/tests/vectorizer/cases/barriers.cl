// The loop counter is kept once for the group, the addresses are made again, and only `left` is saved for each item.
//! run --kernel scan --width 8 --print shapes
//! has Uniform ... phi i32 ... ; Group
//! has getelementptr ... ; Recomputed
//! has Varying ... phi i32 ... ; Record
//! lacks getelementptr ... ; Record
kernel void scan(global uint *sums) {
    local uint part[256];
    int me = get_local_id(0);
    part[me] = sums[me];
    for (int step = 1; step < 256; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint left = me >= step ? part[me - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        part[me] += left;
    }
    sums[me] = part[me];
}

// This value is the same along a row, but not in the group.
//! run --kernel by_row --width 8 --print shapes
//! has Uniform ... load i32 ... ; Record
kernel void by_row(global uint *data) {
    uint row = data[get_local_id(1)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[get_local_id(0)] = row;
}

// Nothing in its region can write the bound, so all work-items leave the loop together and need no join.
//! run --kernel even --width 8 --print shapes
//! has load i32 ... ; Group
//! lacks __amdocl_join
kernel void even(global const int *bound, local int *part) {
    for (int n = *bound, i = 0; i < n; i++) {
        part[get_local_id(0)] += i;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Those that leave the loop first wait behind it for the others.
//! run --kernel uneven --width 8 --print shapes
//! has __amdocl_barrier
//! then __amdocl_join
//! then __amdocl_barrier
kernel void uneven(local int *part, int n) {
    for (int i = get_local_id(0); i < n; i += 64) barrier(CLK_LOCAL_MEM_FENCE);
    part[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The sum is updated where it lies in the record, and not copied at the end of each iteration.
//! run --kernel tiles --width 8 --print shapes
//! has phi float ... ; Record([0])
//! then llvm.fma ... ; Record([0])
kernel void tiles(global float *a, local float *tile, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) {
        tile[get_local_id(0)] = a[i * 64 + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += tile[0] * tile[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    a[get_local_id(0)] = sum;
}
