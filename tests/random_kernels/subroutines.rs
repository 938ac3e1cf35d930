//! Moves parts of a kernel into functions that its draft has to call, without changing what it computes.

use crate::features::Features;

/// Built-ins done the long way round: with divergent loops and returns, nested calls, arrays and structs by value.
pub const BUILT_INS: &str = "\
#define APART __attribute__((noinline, overloadable))
typedef struct { uint words[2]; } Pair;
APART void put(private uint *words, uint at, uint word) { words[at] = word; }
APART Pair swapped(Pair pair) {
    uint first = pair.words[0];
    put(pair.words, 0, pair.words[1]);
    put(pair.words, 1, first);
    return pair;
}
APART uint least(uint a, uint b) {
    uint both[2];
    put(both, a > b, a);
    put(both, a <= b, b);
    return both[0];
}
APART uint4 least(uint4 a, uint4 b) { return min(a, b); }
APART uint rotated(uint a, uint b) { return rotate(a, b); }
APART ushort rotated(ushort a, ushort b) { return rotated(a * 0x10001u, (uint)b); }
APART uint4 rotated(uint4 a, uint4 b) { return (uint4)(rotated(a.x, b.x), rotate(a.yzw, b.yzw)); }
APART uint leading_zeros(uint a) {
    for (uint i = 0; i < 32; i++)
        if (a << i >> 31) return i;
    return 32;
}
APART ulong joined(uint high, uint low) {
    Pair pair = {{high, low}}, other = swapped(pair);
    return upsample(pair.words[0], other.words[0]);
}
#define min least
#define rotate rotated
#define clz leading_zeros
#define upsample joined
";

/// The declarations of what a kernel's statements can refer to, besides its parameters.
pub fn variables(features: &Features) -> Vec<String> {
    let ids = ["cell", "x", "y", "z"][..=features.dimensions].iter().map(|name| format!("{} {name}", features.id_type));
    let optional = [
        (true, "uint index"),
        (features.sees_group(), "uint me, uint size"),
        (features.has_vectors, "uint4 q0, uint4 q1"),
        (features.has_array, "private uint *array"),
    ];
    let optional = optional.into_iter().filter(|&(is_there, _)| is_there).flat_map(|(_, list)| list.split(", "));
    ids.chain(optional.map(String::from)).chain((0..=6).map(|number| format!("uint v{number}"))).collect()
}

/// A function `rest` with this body, and a call that passes it the variables of the same names.
pub fn outline(declarations: &[String], body: &str) -> [String; 2] {
    let names: Vec<_> = declarations.iter().filter_map(|it| it.rsplit([' ', '*']).next()).collect();
    [format!("APART void rest({}) {{\n{body}}}\n", declarations.join(", ")), format!("rest({});", names.join(", "))]
}
