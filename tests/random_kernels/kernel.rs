//! A whole random kernel: its arguments, how a work-item finds its place, its variables, and the summary that ends it.

use crate::cooperation::{HELPERS, OFFER, PARTNER, RESULT};
use crate::expression::{ADD, Expression, MIX, OF_SUB_GROUP, Scope, apply, constant, index, scalar};
use crate::features::{Features, Guard, Position};
use crate::launch::{IN, OUT, group_shape};
use crate::lvalue::{Lvalue, mixed_declarations};
use crate::random::Random;
use crate::reference::{ARRAY_WORDS, LARGEST_GROUP, Space, Step, TABLE_WORDS};
use crate::statement::{Place, Together, Writer};
use crate::subroutines;

pub const NAME: &str = "random";

pub struct Kernel {
    pub features: Features,
    pub required_group: Option<[usize; 3]>,
    pub source: String,
    pub steps: Vec<Step>,
}

impl Kernel {
    pub fn new(seed: u64) -> Kernel {
        let random = &Random::new(seed);
        let features = Features::new(random, seed % 3 == 2);
        let required_group = features.requires_group_size.then(|| group_shape(random, features.dimensions));
        let cell = Expression::new("cell", |item, _| item.index);
        let scope = Scope { random, features: &features, counters: Vec::new(), cell, walk: None };
        let mut writer = Writer::new(&scope);
        let place = Place { scope, depth: 1, together: Together::Group, past_barriers: false, in_loop: None };
        writer.position(&place);
        if features.guard == Some(Guard::If) {
            writer.only_if(&place, is_within(&features), |writer, inner| {
                writer.body(Place { together: Together::Group, ..inner });
            });
        } else {
            if features.guard == Some(Guard::Return) {
                let is_surplus = apply(("!A", |a, _| (a == 0).into()), is_within(&features), constant(0));
                writer.only_if(&place, is_surplus, |writer, inner| {
                    writer.line(&inner, "return;");
                    writer.steps.push(Step::Return);
                });
            }
            writer.body(place);
        }
        let built_ins = if features.has_subroutines { subroutines::BUILT_INS } else { "" };
        let (functions, head) = (writer.functions, head(&features, required_group));
        let source = format!("{built_ins}{functions}{head} {{\n{}}}\n", writer.source);
        Kernel { features, required_group, source, steps: writer.steps }
    }
}

fn head(features: &Features, required_group: Option<[usize; 3]>) -> String {
    let helpers = if features.has_barriers() { HELPERS } else { "" };
    let attribute = required_group.map(|[x, y, z]| format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))\n"));
    format!("{helpers}{}kernel void {NAME}({})", attribute.unwrap_or_default(), parameters(features))
}

fn parameters(features: &Features) -> String {
    let ty = if features.id_type == "int" { "int" } else { "uint" };
    format!(
        "global uint *out, global uint *totals, global const uint *in, \
         global const uint *zeros,\n    global const uint *matrix, global uint *a, global uint *b, \
         global const uint *c,\n    uint n, {ty} count, {ty} pitch, {ty} width, {ty} height, {ty} layers{}",
        if features.table_is_argument { ", local uint *table" } else { "" },
    )
}

fn is_within(features: &Features) -> Expression {
    let tests = ["x < width", "y < height", "z < layers"][..features.dimensions].join(" && ");
    Expression::new(format!("({tests})"), |item, memory| {
        (0..3).all(|d| (item.position[d] as usize) < memory.launch.grid.extent[d]).into()
    })
}

/// The number of a point in a box, from the calls that give its coordinates and the box's sizes.
fn linear(coordinate: &str, size: &str, dimensions: usize) -> String {
    let outermost = format!("{coordinate}({})", dimensions - 1);
    (0..dimensions - 1).rfold(outermost, |outer, d| format!("({outer}) * {size}({d}) + {coordinate}({d})"))
}

impl Writer<'_> {
    fn position(&mut self, place: &Place) {
        let features = place.scope.features;
        let (ty, dimensions, is_transposed) = (features.id_type, features.dimensions, features.is_transposed);
        let size = if features.has_uniform_groups { "get_local_size" } else { "get_enqueued_local_size" };
        for (d, name) in ["x", "y", "z"].into_iter().enumerate().take(dimensions) {
            let value = match features.position {
                Position::GlobalId => format!("get_global_id({d})"),
                Position::GlobalIdLessOffset => format!("get_global_id({d}) - get_global_offset({d})"),
                Position::GroupAndLocalId => format!("get_group_id({d}) * {size}({d}) + get_local_id({d})"),
            };
            self.line(place, format!("{ty} {name} = {value};"));
        }
        let cell = match (dimensions, is_transposed) {
            (_, false) if features.guard.is_none() && !features.has_uniform_groups && self.random.one_in(3) => {
                "get_global_linear_id()"
            }
            (1, _) => "x",
            (2, false) => "y * width + x",
            (2, true) => "x * height + y",
            (_, false) => "(z * height + y) * width + x",
            (_, true) => "(z * width + x) * height + y",
        };
        self.line(place, format!("{ty} cell = {cell};"));
        self.act(move |item, memory| {
            let ([x, y, z], [width, height, _]) = (item.position, memory.launch.grid.extent.map(|size| size as u32));
            item.index = if is_transposed { (z * width + x) * height + y } else { (z * height + y) * width + x };
        });
        if features.sees_group() {
            let me = linear("get_local_id", "get_local_size", dimensions);
            let size: Vec<_> = (0..dimensions).map(|d| format!("get_local_size({d})")).collect();
            self.line(place, format!("uint me = {me}, size = {};", size.join(" * ")));
        }
    }

    fn body(&mut self, mut place: Place) {
        let (random, features) = (self.random, place.scope.features);
        self.variables(&place);
        if features.has_barriers() {
            self.shared_variables(&place);
        }
        let cooperates = features.has_barriers() || features.has_sub_groups;
        self.spend(if cooperates { 2 + random.below(3) } else { random.below(3) }, &place);
        if features.has_barriers() {
            self.synchronize(&place);
        } else if features.has_sub_groups {
            self.collect(&place);
        }
        (place.together, place.past_barriers) = (Together::Nobody, true);
        let start_of_rest = self.source.len();
        self.spend(if cooperates { random.below(3) } else { 1 + random.below(5) }, &place);
        self.summary(&place);
        if features.has_subroutines && !cooperates && !features.has_mixed_sizes {
            let declarations = parameters(features).split(',').map(|it| it.trim().into()).collect();
            let declarations = [declarations, subroutines::variables(features)].concat();
            let [function, call] = subroutines::outline(&declarations, &self.source.split_off(start_of_rest));
            self.functions = function;
            self.line(&place, call);
        }
    }

    fn variables(&mut self, place: &Place) {
        let features = place.scope.features;
        self.line(place, "uint index = cell, v0 = index, v1 = in[cell], v2 = n, v3 = 3, v4 = n, v5 = 5, v6 = 6;");
        self.line(place, format!("uint v{OFFER}, v{PARTNER}, v{RESULT};"));
        self.act(|item, memory| {
            let (index, n) = (item.index, memory.launch.n);
            let first = [index, IN.word(index as usize, item, memory), n, 3, n, 5, 6];
            item.scalars[..=OF_SUB_GROUP].copy_from_slice(&first);
            item.vectors = [[index, n, 1, 2], [7; 4]];
        });
        if features.has_vectors {
            self.line(place, "uint4 q0 = (uint4)(index, n, 1, 2), q1 = 7;");
        }
        if features.has_mixed_sizes {
            self.line(place, mixed_declarations());
        }
        if features.has_array {
            self.line(place, format!("uint array[{ARRAY_WORDS}] __attribute__((aligned(8)));"));
            for at in (0..ARRAY_WORDS as u32).map(constant) {
                self.store(place, &Lvalue::word(Space::Private, at.clone()), apply(MIX, index(), at));
            }
        }
    }

    fn shared_variables(&mut self, place: &Place) {
        let features = place.scope.features;
        self.line(place, format!("uint group = {};", linear("get_group_id", "get_num_groups", features.dimensions)));
        self.line(place, format!("local uint slots[{LARGEST_GROUP}], counter;"));
        if features.has_sub_groups || features.has_waiting_items {
            self.line(place, "local atomic_uint turn;");
        }
        if !features.has_table {
            return;
        }
        if !features.table_is_argument {
            self.line(place, format!("local uint table[{TABLE_WORDS}] __attribute__((aligned(8)));"));
        }
        self.line(place, format!("for (uint i = me; i < {TABLE_WORDS}; i += size) table[i] = in[i] + i;"));
        self.line(place, "barrier(CLK_LOCAL_MEM_FENCE);");
        self.act(|item, memory| {
            for i in (item.me as usize..TABLE_WORDS).step_by(item.group_items as usize) {
                let word = IN.word(i, item, memory).wrapping_add(i as u32);
                memory.table[4 * i..][..4].copy_from_slice(&word.to_le_bytes());
            }
        });
        self.steps.push(Step::Barrier);
    }

    /// Makes every variable count in the result.
    fn summary(&mut self, place: &Place) {
        let parts = (0..=OF_SUB_GROUP).map(scalar).chain(place.scope.all_private().into_iter().map(|part| part.read()));
        let mut hash = parts.reduce(|sum, part| apply(MIX, sum, part)).unwrap();
        if (place.scope.features.has_array || place.scope.features.has_table) && self.random.one_in(2) {
            hash = apply(MIX, hash, place.scope.guarded_load());
        }
        if !place.scope.features.has_vectors {
            // Plain kernels end on a contiguous store, as most real ones do.
            let has_layout = place.scope.features.layout.is_some();
            let target = if has_layout { place.scope.own(true, false) } else { place.scope.output() };
            return self.store(place, &target, apply(ADD, target.read(), hash));
        }
        self.line(place, format!("vstore4(vload4(cell, out) ^ (q0 + q1 * 3u + {hash}), cell, out);"));
        self.act(move |item, memory| {
            let (hash, [q0, q1], first) = (hash.value(item, memory), item.vectors, 4 * item.index as usize);
            for i in 0..4 {
                let word =
                    OUT.word(first + i, item, memory) ^ q0[i].wrapping_add(q1[i].wrapping_mul(3)).wrapping_add(hash);
                OUT.bytes_mut(item, memory)[4 * (first + i)..][..4].copy_from_slice(&word.to_le_bytes());
            }
        });
    }
}
