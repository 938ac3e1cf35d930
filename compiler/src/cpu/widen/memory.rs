//! Widens loads and stores, by the cheapest route that the address's stride allows.
//!
//! No route touches a byte that no active lane asked for, outside the vector's own record and the group's local
//! memory. None assumes alignment.

use amdocl_abi::cpu::LOCAL_MARGIN_BYTES;

use super::{Transfer, Wide, Widener};
use crate::cpu::ir::{Access, is_local, is_regular, leaves};
use crate::cpu::route::Route;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

impl Widener<'_> {
    pub(super) fn access(&self, instruction: Value, access: Access, operands: &[Wide]) -> Wide {
        let address = operands.last().expect("an address");
        let (layout, kind) =
            (self.analysis.layout, Transfer::of(instruction, self.analysis, self.frame.processor, self.width));
        let is_packed = match kind {
            Transfer::Uniform => return Wide::Uniform(self.uniform_access(instruction, &Wide::firsts(operands))),
            Transfer::Serial => return self.serially(instruction, operands),
            kind => kind == Transfer::Packed,
        };
        let stored =
            access.stored.map(|_| if is_packed { vec![self.packed(&operands[0])] } else { self.spread(&operands[0]) });
        let transfer = |address: Wide| match kind {
            Transfer::Packed => {
                self.transfer_packed(access.ty, &address, stored.as_ref().map(|one| one[0])).into_iter().collect()
            }
            Transfer::Transposed => self.transfer_transposed(access.ty, &address, stored.as_deref()),
            Transfer::Interleaved { unit } => self.transfer_interleaved(access, unit, &address, stored.as_deref()),
            _ => self.transfer_pieces(access, address, stored.as_deref()),
        };
        let loaded = match *address {
            Wide::Likely { first, stride, holds, lanes } => {
                let scattered = || transfer(Wide::Varying(vec![lanes]));
                let is_compact = Route::plan(access.ty, Some(stride), layout)[0].2 != Route::Scattered;
                let gains =
                    kind == Transfer::Transposed || (is_compact && !matches!(kind, Transfer::Interleaved { .. }));
                if gains {
                    let holds = match self.mask {
                        Some(mask) if !self.frame.is_draft => self.holds_where_active(address, mask),
                        _ => holds,
                    };
                    self.usually(holds, || transfer(Wide::exact(first, stride)), scattered)
                } else {
                    scattered()
                }
            }
            _ => transfer(address.clone()),
        };
        if instruction.is_volatile() {
            self.builder.compiler_fence();
        }
        match loaded[..] {
            [whole] if is_packed => Wide::Packed(whole),
            _ => Wide::Varying(loaded),
        }
    }

    /// Whether a likely stride is right for the lanes of `mask`. A kernel often clamps an index only for work-items that
    /// it then leaves out.
    fn holds_where_active(&self, address: &Wide, mask: Value) -> Value {
        let (builder, &Wide::Likely { first, stride, holds, lanes }) = (self.builder, address) else { unreachable!() };
        let compare_all = || {
            let on_line = builder.compare(IntPredicate::LLVMIntEQ, lanes, self.lanes(&Wide::exact(first, stride)));
            vec![builder.freeze(self.all(builder.select(mask, on_line, self.mask_type().constant(-1))))]
        };
        self.usually(holds, || vec![Value::bool(true)], compare_all)[0]
    }

    fn uniform_access(&self, instruction: Value, operands: &[Value]) -> Value {
        let (builder, ty) = (self.builder, instruction.ty());
        let is_taken_apart = || instruction.users().iter().all(|user| user.opcode() == Some(Opcode::ExtractElement));
        if self.width > 1 && ty.lanes().is_some() && is_regular(ty.scalar(), self.analysis.layout) && is_taken_apart() {
            // A broadcast from memory is free, where one from a register is a shuffle.
            let component =
                |(leaf, at)| builder.load_aligned(leaf, builder.offset(operands[0], Value::i64(at as i64)), 1);
            let whole = self.put_together(ty, &mut leaves(ty, self.analysis.layout).into_iter().map(component));
            if instruction.is_volatile() {
                builder.compiler_fence();
            }
            return whole;
        }
        let copy = builder.copy(instruction, operands);
        copy.set_alignment(1);
        copy
    }

    /// Stores `stored`, or else loads.
    fn transfer_pieces(&self, access: Access, address: Wide, stored: Option<&[Value]>) -> Vec<Value> {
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
                    // Freezing keeps this from becoming a masked store, which the next load would have to wait for.
                    let blended = |mask| builder.select(mask, new, builder.freeze(old));
                    let others_live = self.mask.filter(|_| self.idle_lanes_live);
                    builder.store_aligned(others_live.map_or(new, blended), place, 1);
                }
                read.push(old);
            }
            if stored.is_none() {
                loaded.extend(self.reinterpret(&read, &[leaf]));
            }
        }
        loaded
    }

    pub(super) fn transfer_piece(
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
            Route::Scattered if stride_of(address).is_some() && !self.frame.processor.gathers(size) => self
                .with_lane_addresses(address, |addresses| {
                    let places = addresses.iter().map(|&start| moved(start, offset)).zip((0..).map(Value::i32));
                    let Some(&[stored]) = stored else {
                        let load = |all, (place, lane)| {
                            builder.insert_element(all, builder.load_aligned(element, place, 1), lane)
                        };
                        return vec![places.fold(element.vector(self.width).poison(), load)];
                    };
                    places.for_each(|(place, lane)| {
                        _ = builder.store_aligned(builder.extract_element(stored, lane), place, 1)
                    });
                    Vec::new()
                }),
            Route::Scattered => scattered(),
            Route::Shared => self.shared(element, moved(address.line().0, offset), stored.map(|stored| stored[0])),
            Route::Window { pitch, count } => {
                let window = |mask| self.window(element, moved(address.line().0, offset), pitch, count, mask, stored);
                let bytes = size * pitch.unsigned_abs() * u64::from(self.width);
                if owns_surroundings(address.line().0, bytes) {
                    window(self.mask)
                } else {
                    self.under_mask(size, stored.is_some(), window, scattered)
                }
            }
        }
    }

    /// Emits a contiguous access to elements of `size` bytes, which takes a mask, as well as this instruction set can.
    pub(super) fn under_mask(
        &self,
        size: u64,
        stores: bool,
        contiguous: impl Fn(Option<Value>) -> Vec<Value>,
        scattered: impl Fn() -> Vec<Value>,
    ) -> Vec<Value> {
        let processor = self.frame.processor;
        let masks_well = processor.masks(size) && (processor.has_cheap_masked_stores || !stores);
        let Some(mask) = self.mask.filter(|_| !masks_well) else { return contiguous(self.mask) };
        let some = || if processor.masks(size) { contiguous(self.mask) } else { scattered() };
        self.usually(self.all(mask), || contiguous(None), some)
    }

    pub(super) fn contiguous(
        &self,
        ty: Type,
        start: Value,
        mask: Option<Value>,
        stored: Option<Value>,
    ) -> Option<Value> {
        let (builder, overload) = (self.builder, [ty, start.ty()]);
        let access = match (mask, stored) {
            (Some(mask), _) if owns_surroundings(start, self.analysis.layout.size(ty)) => {
                // Freezing keeps this from becoming a masked access again.
                let old = builder.freeze(builder.load_aligned(ty, start, 1));
                stored.map_or(old, |new| builder.store_aligned(builder.select(mask, new, old), start, 1))
            }
            (Some(mask), Some(value)) => builder.intrinsic("masked.store", &overload, &[value, start, mask]),
            (None, Some(value)) => builder.store_aligned(value, start, 1),
            (Some(mask), None) => builder.intrinsic("masked.load", &overload, &[start, mask, ty.zero()]),
            (None, None) => builder.load_aligned(ty, start, 1),
        };
        stored.is_none().then_some(access)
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
        let stored = stored.map(|stored| {
            let all = self.concatenate(stored);
            builder.shuffle(all, all.ty().poison(), owners().map(|owner| owner.map(|(lane, leaf)| leaf * width + lane)))
        });
        let Some(loaded) = self.contiguous(ty, start, mask, stored) else { return Vec::new() };
        (0..count).map(|leaf| self.rearranged(loaded, (0..width).map(|lane| place_of(lane) * step + leaf))).collect()
    }

    /// Gives `access` the address of each lane as a scalar. Those that a stride gives cost next to nothing.
    pub(super) fn with_lane_addresses(&self, address: &Wide, access: impl Fn(&[Value]) -> Vec<Value>) -> Vec<Value> {
        let builder = self.builder;
        let from_vector = || {
            let pointers = self.idle_lanes_to_spare(self.lanes(address));
            access(
                &(0..self.width as i32)
                    .map(|lane| builder.extract_element(pointers, Value::i32(lane)))
                    .collect::<Vec<_>>(),
            )
        };
        let from_stride = || {
            let (first, stride) = address.line();
            let offsets = (0..self.width.into()).map(|lane| Value::i64(stride.wrapping_mul(lane)));
            access(&offsets.map(|offset| builder.offset(first, offset)).collect::<Vec<_>>())
        };
        match (stride_of(address), self.mask) {
            (None, _) => from_vector(),
            (Some(_), None) => from_stride(),
            (Some(_), Some(_)) if self.frame.is_draft => from_vector(),
            (Some(_), Some(mask)) => self.usually(self.all(mask), from_stride, from_vector),
        }
    }

    /// Where there is one access for each lane, sending idle lanes to a spare place saves a branch on each.
    fn idle_lanes_to_spare(&self, pointers: Value) -> Value {
        let Some(mask) = self.mask else { return pointers };
        let spare = self.builder.cast(Opcode::AddrSpaceCast, self.frame.spare, pointers.ty().scalar());
        self.builder.select(mask, pointers, self.builder.splat(spare, self.width))
    }

    fn scattered(&self, element: Type, mut pointers: Value, stored: Option<Value>) -> Option<Value> {
        let (builder, ty) = (self.builder, element.vector(self.width));
        let mut mask = self.active_lanes();
        if self.mask.is_some() && !self.frame.processor.gathers(self.analysis.layout.size(element)) {
            pointers = self.idle_lanes_to_spare(pointers);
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

/// Whether an access of `bytes` may read and rewrite what lies between and beside its active lanes' elements. One thread
/// has all of a group's local memory to itself, with a margin on both sides. A masked store would be slower, and the next
/// region's load would have to wait for it.
pub fn owns_surroundings(pointer: Value, bytes: u64) -> bool {
    is_local(pointer) && bytes <= LOCAL_MARGIN_BYTES as u64
}

pub fn stride_of(address: &Wide) -> Option<i64> {
    (!matches!(address, Wide::Varying(_))).then(|| address.line().1)
}
