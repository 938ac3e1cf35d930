// Graphics: a ray tracer with shadows and reflections, over an array of structures.
//! w, h, count = 640, 480, 24
//! spheres = np.hstack([rng.uniform([-6, -4, 6, 0.5], [6, 4, 16, 1.5], (count, 4)), rng.random((count, 4))])
//! args = [out(4 * w * h), buffer(spheres.astype("f4")), i32(count)]
//! grid, group, tolerance, outliers = (w, h), (16, 8), 1e-2, 1e-2
typedef struct { float4 shape, colour; } Sphere;

int nearest(global const Sphere *spheres, int count, float3 origin, float3 direction, float *distance) {
    int found = -1;
    *distance = 1e9f;
    for (int i = 0; i < count; i++) {
        float3 offset = spheres[i].shape.xyz - origin;
        float along = dot(offset, direction);
        float gap = spheres[i].shape.w * spheres[i].shape.w - dot(offset, offset) + along * along;
        if (gap < 0) continue;
        float t = along - sqrt(gap);
        if (t > 1e-2f && t < *distance) {
            *distance = t;
            found = i;
        }
    }
    return found;
}

kernel void ray_spheres(global float4 *picture, global const Sphere *spheres, int count) {
    int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    float3 origin = 0, direction = normalize((float3)(x - w / 2, y - h / 2, h)), colour = 0;
    float3 light = normalize((float3)(1, -2, -1));
    float share = 1, t;
    for (int bounce = 0; bounce < 3; bounce++) {
        int hit = nearest(spheres, count, origin, direction, &t);
        if (hit < 0) break;
        origin += t * direction;
        float3 normal = normalize(origin - spheres[hit].shape.xyz);
        direction -= 2 * dot(direction, normal) * normal;
        if (nearest(spheres, count, origin, light, &t) < 0)
            colour += share * (spheres[hit].colour.xyz * fmax(dot(normal, light), 0) + pow(fmax(dot(direction, light), 0), 20));
        share *= spheres[hit].colour.w;
    }
    picture[y * w + x] = (float4)(colour, 1);
}
