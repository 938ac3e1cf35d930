//! Widens loads and stores, by the cheapest route that the address's stride allows.
//!
//! No route touches a byte that no active lane asked for, outside the vector's own record. None assumes alignment.

use amdocl_abi::target::Isa;

use super::{Wide, Widener};
use crate::cpu::ir::{Access, is_regular, leaves};
use crate::llvm::{IntPredicate, Layout, Opcode, Type, Value};

/// The widest spacing of lanes, in elements, at which a window still beats a gather when most of it is gaps.
const SPARSEST_WINDOW: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// One scalar access for all lanes.
    Shared,
    /// One access to a run of memory in which each lane's `count` elements start `pitch` elements after the last lane's.
    Window { pitch: i64, count: u32 },
    /// An address for each lane.
    Scattered,
}

impl Route {
    /// The route for `count` adjacent elements of `size` bytes.
    pub fn choose(stride: Option<i64>, size: u64, count: u32) -> Route {
        let Some(stride) = stride else { return Route::Scattered };
        let pitch = stride / size as i64;
        let fits = u64::from(count)..=SPARSEST_WINDOW.max(u64::from(count).next_power_of_two());
        match stride {
            0 => Route::Shared,
            _ if stride % size as i64 == 0 && fits.contains(&pitch.unsigned_abs()) => Route::Window { pitch, count },
            _ => Route::Scattered,
        }
    }

    /// The pieces in which a value of type `ty` is moved, as element type, offset and route.
    pub fn plan(ty: Type, stride: Option<i64>, layout: Layout) -> Vec<(Type, u64, Route)> {
        if let Some(count) = ty.lanes() {
            let whole = Route::choose(stride, layout.size(ty.scalar()), count);
            if matches!(whole, Route::Window { .. }) {
                return vec![(ty.scalar(), 0, whole)];
            }
        }
        let piece = |(leaf, offset)| (leaf, offset, Route::choose(stride, layout.size(leaf), 1));
        leaves(ty, layout).into_iter().map(piece).collect()
    }

    fn leaves(self) -> usize {
        if let Route::Window { count, .. } = self { count as usize } else { 1 }
    }
}

impl Widener<'_> {
    pub(super) fn access(&self, instruction: Value, access: Access, operands: &[Wide]) -> Wide {
        let address = operands.last().expect("an address");
        if operands.iter().all(Wide::is_uniform) {
            let copy = self.builder.copy(instruction, &Wide::firsts(operands));
            copy.set_alignment(1);
            return Wide::Uniform(copy);
        }
        if !self.leaf_types(access.ty).into_iter().all(|leaf| is_regular(leaf, self.analysis.layout)) {
            return self.serially(instruction, operands);
        }
        let stored = access.stored.map(|_| self.spread(&operands[0]));
        let by_stride = |first, stride| self.transfer(access, Wide::exact(first, stride), stored.as_deref());
        let loaded = match *address {
            Wide::Likely { first, stride, holds, lanes } => {
                let scattered = || self.transfer(access, Wide::Varying(vec![lanes]), stored.as_deref());
                let plan = Route::plan(access.ty, Some(stride), self.analysis.layout);
                let gains = self.analysis.arrays.unit(access.address).is_none() && plan[0].2 != Route::Scattered;
                if gains { self.usually(holds, || by_stride(first, stride), scattered) } else { scattered() }
            }
            _ => self.transfer(access, address.clone(), stored.as_deref()),
        };
        if instruction.is_volatile() {
            self.builder.compiler_fence();
        }
        Wide::Varying(loaded)
    }

    /// Stores `stored`, or else loads.
    fn transfer(&self, access: Access, address: Wide, stored: Option<&[Value]>) -> Vec<Value> {
        if let Some(unit) = self.analysis.arrays.unit(access.address) {
            return self.transfer_interleaved(access, unit, &address, stored);
        }
        let (mut loaded, mut done) = (Vec::new(), 0);
        for (element, offset, route) in Route::plan(access.ty, stride_of(&address), self.analysis.layout) {
            let piece = stored.map(|stored| &stored[done..done + route.leaves()]);
            loaded.extend(self.transfer_piece(element, &address, offset, route, piece));
            done += route.leaves();
        }
        loaded
    }

    /// Each leaf is cut into the array's units, which lie a whole vector apart.
    fn transfer_interleaved(&self, access: Access, unit: u64, address: &Wide, stored: Option<&[Value]>) -> Vec<Value> {
        let (builder, layout) = (self.builder, self.analysis.layout);
        let spacing = u64::from(self.analysis.arrays.spacing(access.address));
        let route = Route::choose(stride_of(address), unit, 1);
        let mut loaded = Vec::new();
        for (index, (leaf, offset)) in leaves(access.ty, layout).into_iter().enumerate() {
            let count = (layout.size(leaf) / unit) as usize;
            let element = if count == 1 { leaf } else { Type::int(unit as u32 * 8) };
            let units = stored.map(|stored| self.reinterpret(&stored[index..=index], &vec![element; count]));
            let mut read = Vec::new();
            for i in 0..count {
                let (at, new) = ((offset + i as u64 * unit) * spacing, units.as_ref().map(|units| &units[i..=i]));
                if route != (Route::Window { pitch: 1, count: 1 }) {
                    read.extend(self.transfer_piece(element, address, at, route, new));
                    continue;
                }
                // The record is this vector's alone, so reading and rewriting idle lanes does no harm.
                let place = builder.offset(address.line().0, Value::i64(at as i64));
                let old = builder.load_aligned(element.vector(self.width), place, 1);
                if let Some(&[new]) = new {
                    builder.store_aligned(self.mask.map_or(new, |mask| builder.select(mask, new, old)), place, 1);
                }
                read.push(old);
            }
            if stored.is_none() {
                loaded.extend(self.reinterpret(&read, &[leaf]));
            }
        }
        loaded
    }

    fn transfer_piece(
        &self,
        element: Type,
        address: &Wide,
        offset: u64,
        route: Route,
        stored: Option<&[Value]>,
    ) -> Vec<Value> {
        let builder = self.builder;
        let moved = |pointer, bytes: u64| builder.offset(pointer, Value::i64(bytes as i64));
        let size = self.analysis.layout.size(element);
        let scattered = || {
            let leaf = |i: usize| {
                let pointers = moved(self.lanes(address), offset + i as u64 * size);
                self.scattered(element, pointers, stored.map(|stored| stored[i]))
            };
            (0..route.leaves()).filter_map(leaf).collect()
        };
        match route {
            Route::Scattered => scattered(),
            Route::Shared => self.shared(element, moved(address.line().0, offset), stored.map(|stored| stored[0])),
            Route::Window { pitch, count } => {
                let window = |mask| self.window(element, moved(address.line().0, offset), pitch, count, mask, stored);
                // AVX2's masked stores are slow on AMD's cores, and its masked moves know no narrow elements.
                let masks_well = self.isa == Isa::Avx512 || (self.isa == Isa::Avx2 && size >= 4 && stored.is_none());
                let Some(mask) = self.mask.filter(|_| !masks_well) else { return window(self.mask) };
                let all = builder.compare(IntPredicate::LLVMIntEQ, self.bits(mask), Type::int(self.width).constant(-1));
                let some = || if self.isa == Isa::Avx2 && size >= 4 { window(self.mask) } else { scattered() };
                self.usually(all, || window(None), some)
            }
        }
    }

    /// Of several lanes that store to one address, the last wins, as it would at width 1.
    fn shared(&self, element: Type, address: Value, stored: Option<Value>) -> Vec<Value> {
        let builder = self.builder;
        let Some(lanes) = stored else {
            return vec![builder.splat(builder.load_aligned(element, address, 1), self.width)];
        };
        let idle_at_end = self.mask.map_or(Value::i32(0), |mask| {
            let count = builder.intrinsic("ctlz", &[Type::int(self.width)], &[self.bits(mask), Value::bool(true)]);
            builder.resize(count, Type::int(32), false)
        });
        let last = builder.sub(Value::i32(self.width as i32 - 1), idle_at_end);
        builder.store_aligned(builder.extract_element(lanes, last), address, 1);
        Vec::new()
    }

    fn window(
        &self,
        element: Type,
        first: Value,
        pitch: i64,
        count: u32,
        mask: Option<Value>,
        stored: Option<&[Value]>,
    ) -> Vec<Value> {
        let (builder, width, step) = (self.builder, self.width, pitch.unsigned_abs() as u32);
        let place_of = |lane: u32| if pitch < 0 { width - 1 - lane } else { lane };
        // For each element of the window, the lane and the leaf that it belongs to.
        let owners = || (0..width * step).map(|i| (i % step < count).then(|| (place_of(i / step), i % step)));
        let start =
            if pitch < 0 { builder.gep(element, first, &[Value::i64(pitch * i64::from(width - 1))]) } else { first };
        let ty = element.vector(width * step);
        let mask = (mask.is_some() || count < step).then(|| {
            let lanes = mask.unwrap_or_else(|| self.mask_type().constant(-1));
            builder.shuffle(
                lanes,
                self.mask_type().zero(),
                owners().map(|owner| Some(owner.map_or(width, |(lane, _)| lane))),
            )
        });
        let overload = [ty, start.ty()];
        if let Some(stored) = stored {
            let all = self.concatenate(stored);
            let value = builder.shuffle(
                all,
                all.ty().poison(),
                owners().map(|owner| owner.map(|(lane, leaf)| leaf * width + lane)),
            );
            match mask {
                Some(mask) => builder.intrinsic("masked.store", &overload, &[value, start, mask]),
                None => builder.store_aligned(value, start, 1),
            };
            return Vec::new();
        }
        let value = match mask {
            Some(mask) => builder.intrinsic("masked.load", &overload, &[start, mask, ty.zero()]),
            None => builder.load_aligned(ty, start, 1),
        };
        let leaf =
            |leaf| builder.shuffle(value, ty.poison(), (0..width).map(|lane| Some(place_of(lane) * step + leaf)));
        (0..count).map(leaf).collect()
    }

    /// Lays vectors end to end, padded to a power of two.
    fn concatenate(&self, vectors: &[Value]) -> Value {
        let mut level = vectors.to_vec();
        while level.len() > 1 {
            let join = |pair: &[Value]| {
                let (ty, length) = (pair[0].ty(), pair[0].ty().lanes().expect("a vector"));
                self.builder.shuffle(pair[0], pair.get(1).copied().unwrap_or(ty.poison()), (0..2 * length).map(Some))
            };
            level = level.chunks(2).map(join).collect();
        }
        level[0]
    }

    fn scattered(&self, element: Type, mut pointers: Value, stored: Option<Value>) -> Option<Value> {
        let (builder, ty) = (self.builder, element.vector(self.width));
        let mut mask = self.active_lanes();
        if self.mask.is_some() && (self.isa < Isa::Avx512 || self.analysis.layout.size(element) < 4) {
            // This becomes one access for each lane. Sending idle lanes to a spare word saves a branch on each.
            let spare = builder.cast(Opcode::AddrSpaceCast, self.frame.spare_word, pointers.ty().scalar());
            pointers = builder.select(mask, pointers, builder.splat(spare, self.width));
            mask = self.mask_type().constant(-1);
        }
        let overload = [ty, pointers.ty()];
        let Some(stored) = stored else {
            return Some(builder.intrinsic("masked.gather", &overload, &[pointers, mask, ty.zero()]));
        };
        builder.intrinsic("masked.scatter", &overload, &[stored, pointers, mask]);
        None
    }
}

fn stride_of(address: &Wide) -> Option<i64> {
    (!matches!(address, Wide::Varying(_))).then(|| address.line().1)
}
