//! Joins a work-item's accesses to adjacent elements into one access of an OpenCL vector.
//!
//! The fields of a struct, or the next few elements of a work-item's own row, would each be a gather. Together they are
//! one load for each lane and a transposition.

use crate::cpu::analysis::{Address, PrivateArrays, Shapes};
use crate::cpu::ir::{Access, calls_pure_subroutine, is_arithmetic, is_regular};
use crate::cpu::primitive::Primitive;
use crate::cpu::route::{PIECE_BYTES, Route};
use crate::llvm::{Block, Builder, Layout, Opcode, Scopes, Type, Value};

/// How many accesses may be waiting for neighbours at once, which keeps the time linear.
const MOST_OPEN_RUNS: usize = 16;

/// Accesses of one size and direction, whose addresses differ by constants, and which nothing keeps apart.
struct Cluster {
    address: Address,
    size: i64,
    stores: bool,
    scopes: Scopes,
    /// In the order of the block, each with the constant of its address.
    members: Vec<(Value, i64)>,
    /// The constants of the addresses that other accesses have used meanwhile, with their sizes.
    crossed: Vec<(i64, i64)>,
}

pub struct Coalescer<'a> {
    pub shapes: &'a Shapes,
    pub arrays: &'a PrivateArrays,
    pub layout: Layout,
}

impl Coalescer<'_> {
    /// Returns whether it joined anything.
    pub fn join_all(&self, item: Value) -> bool {
        let clusters: Vec<_> = item.blocks().flat_map(|block| self.clusters(block)).collect();
        let runs: Vec<_> = clusters.iter().flat_map(|cluster| self.runs(cluster)).collect();
        runs.iter().for_each(|run| self.join(run));
        !runs.is_empty()
    }

    /// Whether the lanes' elements lie too far apart for one vector access to serve them well.
    pub fn is_scattered(&self, instruction: Value, access: Access) -> bool {
        let is_plain = !instruction.is_atomic() && !instruction.is_volatile() && access.ty.address_space().is_none();
        let is_apart = |stride: i64| stride.unsigned_abs() > self.layout.size(access.ty);
        is_plain
            && is_regular(access.ty, self.layout)
            && self.arrays.unit(access.address).is_none()
            && self.shapes.of(access.address).stride().is_none_or(is_apart)
    }

    /// A load moves up to the first of its cluster, and a store down to the last.
    fn clusters(&self, block: Block) -> Vec<Cluster> {
        let (mut open, mut closed) = (Vec::<Cluster>::new(), Vec::new());
        for instruction in block.instructions().filter(|&instruction| !is_arithmetic(instruction)) {
            let Some(access) = Access::plain(instruction) else {
                if !Primitive::called_by(instruction).is_some_and(Primitive::is_pure)
                    && !calls_pure_subroutine(instruction)
                {
                    closed.append(&mut open);
                }
                continue;
            };
            let is_scattered = self.is_scattered(instruction, access);
            if open.is_empty() && !is_scattered {
                continue;
            }
            let (address, scopes) = (Address::of(access.address, self.layout), instruction.scopes());
            let (at, size, stores) = (address.constant, self.layout.size(access.ty) as i64, access.stored.is_some());
            let overlaps =
                |(other, other_size): (i64, i64)| at.wrapping_sub(other) < other_size && other.wrapping_sub(at) < size;
            let must_close = |cluster: &mut Cluster| {
                if (!stores && !cluster.stores) || !scopes.may_alias(&cluster.scopes) {
                    return false;
                }
                if address.terms != cluster.address.terms {
                    return true;
                }
                if cluster.stores {
                    return cluster.members.iter().any(|&(_, member)| overlaps((member, cluster.size)));
                }
                cluster.crossed.push((at, size));
                false
            };
            closed.extend(open.extract_if(.., must_close));
            if !is_scattered {
                continue;
            }
            let fits = |cluster: &&mut Cluster| {
                (cluster.size, cluster.stores) == (size, stores)
                    && cluster.address.terms == address.terms
                    && cluster.scopes == scopes
                    && !cluster.crossed.iter().copied().any(overlaps)
            };
            // A store that has been passed may yet move down, past the place that later loads move up to.
            let moving =
                open.iter().filter(|cluster| !stores && cluster.stores && cluster.address.terms == address.terms);
            let crossed =
                moving.flat_map(|cluster| cluster.members.iter().map(|&(_, at)| (at, cluster.size))).collect();
            match open.iter_mut().find(fits) {
                Some(cluster) => cluster.members.push((instruction, at)),
                None => open.push(Cluster { address, size, stores, scopes, members: vec![(instruction, at)], crossed }),
            }
            if open.len() > MOST_OPEN_RUNS {
                closed.push(open.remove(0));
            }
        }
        closed.into_iter().chain(open).filter(|cluster| cluster.members.len() > 1).collect()
    }

    /// Cuts a cluster into runs of adjacent elements that have a good route. A member comes with its place in the block.
    fn runs(&self, cluster: &Cluster) -> Vec<Vec<(usize, Value)>> {
        let mut members: Vec<_> = cluster.members.iter().copied().enumerate().collect();
        members.sort_by_key(|&(_, (_, at))| at);
        let (size, first) = (cluster.size as u64, Access::of(cluster.members[0].0).expect("an access"));
        let stride = self.shapes.of(first.address).stride();
        let has_route = |count: usize| {
            let bytes = count as u64 * size;
            (bytes == PIECE_BYTES && size >= 4)
                || (bytes <= 8 && count.is_power_of_two())
                || (bytes < PIECE_BYTES && matches!(Route::choose(stride, size, count as u32), Route::Window { .. }))
        };
        let mut runs = Vec::new();
        for mut adjacent in members.chunk_by(|(_, (_, low)), (_, (_, high))| high.wrapping_sub(*low) == cluster.size) {
            while let Some(count) = (2..=adjacent.len().min(PIECE_BYTES as usize)).rfind(|&count| has_route(count)) {
                runs.push(adjacent[..count].iter().map(|&(place, (access, _))| (place, access)).collect());
                adjacent = &adjacent[count..];
            }
        }
        runs
    }

    /// `run` is in the order of its addresses.
    fn join(&self, run: &[(usize, Value)]) {
        let access = |index: usize| Access::of(run[index].1).expect("an access");
        let (element, stores) = (access(0).ty, access(0).stored.is_some());
        let by_place = |&index: &usize| run[index].0;
        let anchor = if stores { (0..run.len()).max_by_key(by_place) } else { (0..run.len()).min_by_key(by_place) };
        let anchor = anchor.expect("a run has members");
        let (builder, ty) = (Builder::before(run[anchor].1), element.vector(run.len() as u32));
        let start =
            builder.offset(access(anchor).address, Value::i64(-(anchor as i64) * self.layout.size(element) as i64));
        let as_type = |value: Value, ty: Type| builder.cast(Opcode::BitCast, value, ty);
        let joined = if stores {
            let insert = |whole, index: usize| {
                let stored = as_type(access(index).stored.expect("a store"), element);
                builder.insert_element(whole, stored, Value::i32(index as i32))
            };
            builder.store_aligned((0..run.len()).fold(ty.poison(), insert), start, 1)
        } else {
            let whole = builder.load_aligned(ty, start, 1);
            for (&(_, load), index) in run.iter().zip(0..) {
                load.replace_uses_with(as_type(builder.extract_element(whole, Value::i32(index)), load.ty()));
            }
            whole
        };
        joined.add_scopes(&run[anchor].1.scopes());
        run.iter().for_each(|&(_, member)| member.erase());
    }
}
