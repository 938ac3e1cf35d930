// Graphics: each vertex is moved by a blend of four bones' matrices.
//! n, bones = 1 << 19, 64
//! args = [out(4 * n), reals(4 * n), ints(4 * n, bones, "u1"), reals(4 * n), reals(12 * bones, -1, 1)]
//! grid = (n,)
kernel void skinning(global float4 *moved, global const float4 *vertices, global const uchar4 *bones, global const float4 *weights,
                     constant float4 *matrices) {
    int i = get_global_id(0);
    int4 bone = convert_int4(bones[i]) * 3;
    float4 weight = weights[i], vertex = (float4)(vertices[i].xyz, 1), rows[3];
    for (int r = 0; r < 3; r++)
        rows[r] = weight.x * matrices[bone.x + r] + weight.y * matrices[bone.y + r] + weight.z * matrices[bone.z + r] +
                  weight.w * matrices[bone.w + r];
    moved[i] = (float4)(dot(rows[0], vertex), dot(rows[1], vertex), dot(rows[2], vertex), 1);
}
