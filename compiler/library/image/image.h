// What the image functions share. `abi/src/image.rs` explains the layouts.
//
// The overloads that programs call only put their arguments in order for the few functions declared here.

#pragma once

#include "../library.h"

#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
#pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable

typedef struct {
    int size[3], pitch[3], first;
} Level;

typedef enum { NORMALIZED, FLOAT, HALF, SRGB } Encoding;

typedef struct {
    uint pixel_bytes, green_word;
    Encoding encoding;
    int above[4], unused[4], read_mask[4], write_mask[4], least[4], greatest[4], scale_bits[4];
} Codec;

typedef constant struct {
    global void *pixels;
    int channel_order, channel_type, level_count;
    Codec codec;
    Level levels[15];
    float srgb[256];
} Image;

#define ADDRESSING_BITS 0xe
#define BLENDS_LEVELS 0x40

// The dimensions that a sampler applies to. An array's layer comes in z, and is never filtered.
typedef enum { LINE = 1, PLANE, VOLUME } Shape;

// The colour comes and goes as the bits of these. The format says whether integers are signed, since SPIR-V may not.
typedef enum { FLOATS, INTEGERS } Color;

int4 __amdocl_read_pixel(Image *image, Color color, Shape shape, uint sampler, int x, int y, int z);
void __amdocl_write_pixel(Image *image, Color color, int level, int x, int y, int z, int4 value);
int4 __amdocl_sample(Image *image, Color color, Shape shape, uint sampler, int level, float x, float y, float z);
int4 __amdocl_sample_levels(Image *image, Color color, Shape shape, ulong sampler, float detail, float x, float y,
                            float z);

// Each kind of image: its type, its shape, and the width of its coordinates. Depth images have one channel.
#define EACH_COLOR_IMAGE(M, ...)                                                      \
    M(image1d_t, LINE, , ##__VA_ARGS__) M(image1d_array_t, LINE, 2, ##__VA_ARGS__)    \
    M(image2d_t, PLANE, 2, ##__VA_ARGS__) M(image2d_array_t, PLANE, 4, ##__VA_ARGS__) \
    M(image3d_t, VOLUME, 4, ##__VA_ARGS__)
#define EACH_DEPTH_IMAGE(M, ...) \
    M(image2d_depth_t, PLANE, 2, ##__VA_ARGS__) M(image2d_array_depth_t, PLANE, 4, ##__VA_ARGS__)
#define BUFFER_IMAGE(M, ...) M(image1d_buffer_t, LINE, , ##__VA_ARGS__)
#define EACH_IMAGE(M, ...) \
    EACH_COLOR_IMAGE(M, ##__VA_ARGS__) EACH_DEPTH_IMAGE(M, ##__VA_ARGS__) BUFFER_IMAGE(M, ##__VA_ARGS__)

// A coordinate as x, y and z.
#define XYZ(SHAPE, N, at) XYZ_##SHAPE##N(at)
#define XYZ_LINE(at) at, 0, 0
#define XYZ_LINE2(at) at.x, 0, at.y
#define XYZ_PLANE2(at) at.x, at.y, 0
#define XYZ_PLANE4(at) at.x, at.y, at.z
#define XYZ_VOLUME4(at) at.x, at.y, at.z

// The language has no cast from a handle to the pointer that it is, so it goes through a function that returns it.
#define UNWRAP(NAME, T) PURE BUILTIN Image *NAME(T) __asm__("__amdocl_unwrap");
#define UNWRAP_IMAGE(T, SHAPE, N) UNWRAP(unwrap, read_only T) UNWRAP(unwrap, write_only T) UNWRAP(unwrap, read_write T)
EACH_IMAGE(UNWRAP_IMAGE)
UNWRAP(unwrap, sampler_t)

HELPER ulong modes(sampler_t sampler) { return (ulong)unwrap(sampler); }
