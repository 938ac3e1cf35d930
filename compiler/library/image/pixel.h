// Loading and storing one pixel. All the branches are on the format, so all work-items take them together.

#pragma once

#include "image.h"

#define CHANNELS(array) ((int4)(array[0], array[1], array[2], array[3]))
#define EACH_CHANNEL(function, value) {function(value.x), function(value.y), function(value.z), function(value.w)}

typedef int4 __attribute__((aligned(1))) FourWords;
typedef long __attribute__((aligned(1))) Pair;
typedef int __attribute__((aligned(1))) Word;
typedef ushort __attribute__((aligned(1))) HalfWord;

HELPER int bounded(int x, int least, int greatest) {
    return __builtin_elementwise_max(__builtin_elementwise_min(x, greatest), least);
}

// A NaN gives `least`.
HELPER float bounded(float x, float least, float greatest) {
    x = x > least ? x : least;
    return x < greatest ? x : greatest;
}

HELPER float from_half(int bits) { return convert_float(as_half((ushort)bits)); }
HELPER int to_half(float x) { return as_ushort(convert_half(x)); }

// The word that holds each channel.
HELPER int4 load_words(Image *image, int index) {
    constant Codec *codec = &image->codec;
    if (codec->pixel_bytes == 4) return ((global Word *)image->pixels)[index];
    if (codec->pixel_bytes == 16) return ((global FourWords *)image->pixels)[index];
    if (codec->pixel_bytes == 8) {
        // A gather costs by the element, so this loads two words as one.
        long pair = ((global Pair *)image->pixels)[index];
        return (int4)((int)pair, (int)(pair >> 32 * codec->green_word), (int2)(int)(pair >> 32));
    }
    if (codec->pixel_bytes == 2) return ((global HalfWord *)image->pixels)[index];
    return ((global uchar *)image->pixels)[index];
}

HELPER void store_words(Image *image, int index, int4 words) {
    constant Codec *codec = &image->codec;
    int all = words.x | words.y | words.z | words.w;
    if (codec->pixel_bytes == 4) {
        ((global Word *)image->pixels)[index] = all;
    } else if (codec->pixel_bytes == 16) {
        ((global FourWords *)image->pixels)[index] = words;
    } else if (codec->pixel_bytes == 8) {
        ulong green = (ulong)(uint)words.y << 32 * codec->green_word;
        ((global Pair *)image->pixels)[index] = (uint)words.x | green | (ulong)(words.z | words.w) << 32;
    } else if (codec->pixel_bytes == 2) {
        ((global HalfWord *)image->pixels)[index] = all;
    } else {
        ((global uchar *)image->pixels)[index] = all;
    }
}

// Channels that the format lacks are 0, alpha too, and so are all of the border's.
HELPER int4 load(Image *image, Color color, int index, bool is_border) {
    constant Codec *codec = &image->codec;
    int4 fields = load_words(image, index) << CHANNELS(codec->above) >> CHANNELS(codec->unused);
    fields = is_border ? 0 : fields & CHANNELS(codec->read_mask);
    if (color != FLOATS || codec->encoding == FLOAT) return fields;
    if (codec->encoding == HALF) return as_int4((float4)EACH_CHANNEL(from_half, fields));
    float4 value = __builtin_convertvector(fields, float4) * as_float4(CHANNELS(codec->scale_bits));
    if (codec->encoding == SRGB) {
        return as_int4((float4)(image->srgb[fields.x], image->srgb[fields.y], image->srgb[fields.z], value.w));
    }
    return as_int4(value > -1 ? value : -1);
}

HELPER float4 weighted(float4 sum, float weight, int4 value) { return mad(weight, as_float4(value), sum); }

// After any filtering, so that it stays exactly 1.
HELPER int4 with_alpha(Image *image, Color color, int4 value) {
    value.w = image->codec.read_mask[3] ? value.w : color == FLOATS ? as_int(1.0f) : 1;
    return value;
}

// The power 1/2.4 is nearly a polynomial in the fourth root: this one is off by less than 0.01 of a byte's step.
HELPER float to_srgb(float linear) {
    float x = bounded(linear, 0.0f, 1.0f), root = native_sqrt(native_sqrt(x));
    float high = mad(mad(-0.062758992f, root, 0.27275224f), root, -0.55755565f);
    return x <= 0.0031308f ? 12.92f * x : mad(mad(mad(high, root, 1.244214f), root, 0.164974f), root, -0.061629706f);
}

HELPER bool is_signed(constant Codec *codec) { return codec->least[0] | codec->least[3]; }

HELPER int4 to_fields(constant Codec *codec, float4 value) {
    if (codec->encoding == FLOAT) return as_int4(value);
    if (codec->encoding == HALF) return (int4)EACH_CHANNEL(to_half, value);
    if (codec->encoding == SRGB) value.xyz = (float3)(to_srgb(value.x), to_srgb(value.y), to_srgb(value.z));
    float least = is_signed(codec) ? -1 : 0;
    value = value == value ? value : 0;
    value = value > least ? value : least;
    value = (value < 1 ? value : 1) * __builtin_convertvector(CHANNELS(codec->greatest), float4);
    // The sum's last place is 1, so adding rounds to the nearest integer.
    return as_int4(value + 0x1.8p23f) - as_int(0x1.8p23f);
}

HELPER void store(Image *image, Color color, int index, int4 value) {
    constant Codec *codec = &image->codec;
    if (color == FLOATS) {
        value = to_fields(codec, as_float4(value));
    } else {
        // With the top bit flipped, unsigned numbers compare as signed ones.
        int flip = is_signed(codec) ? 0 : INT_MIN;
        value = __builtin_elementwise_min(value ^ flip, CHANNELS(codec->greatest) ^ flip);
        value = __builtin_elementwise_max(value, CHANNELS(codec->least) ^ flip) ^ flip;
    }
    int4 below = CHANNELS(codec->unused) - CHANNELS(codec->above);
    store_words(image, index, (value & CHANNELS(codec->write_mask)) << below);
}
