// Release 0.3.0 stored types with these accesses and poison for this constant, and made wrong code of both.
kernel void habits(global int *a, int length) {
    uint block[16] = {0};
    for (int j = 0; j < length; j++) ((ushort *)block)[j] = j + 1;
    a[0] = block[0];
    int least = INFINITY;
    if (a[1] < least) a[1] = 0;
    a[2] = 7;
}
