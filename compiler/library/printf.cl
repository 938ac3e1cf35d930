// What the linker builds each call of `printf` from. `abi/src/printf.rs` describes the buffer.
//
// A record is named by the index of its first word, which is 0 if it did not fit.

#include "library.h"

enum { FIRST_FREE, CAPACITY, SPARE };

#define buffer ((global ulong *)__amdocl_printf_buffer())

uint __amdocl_printf_reserve(uint words) {
    ulong record = atom_add(&buffer[FIRST_FREE], words), capacity = buffer[CAPACITY];
    bool fits = record + words <= capacity;
    buffer[record < capacity ? record : SPARE] = fits ? words : 0;
    return fits ? record : 0;
}

void __amdocl_printf_put(uint record, uint offset, ulong word) { buffer[record ? record + offset : SPARE] = word; }

int __amdocl_printf_status(uint record) { return record ? 0 : -1; }

HELPER uint text_length(generic const char *text) {
    uint length = 0;
    while (text && text[length]) length++;
    return length;
}

uint __amdocl_printf_text_words(generic const char *text) { return 1 + (text_length(text) + 7) / 8; }

void __amdocl_printf_put_text(uint record, uint offset, generic const char *text) {
    if (!record) return;
    global char *copy = (global char *)&buffer[record + offset + 1];
    uint length = 0;
    for (; text && text[length]; length++) copy[length] = text[length];
    buffer[record + offset] = length;
}
