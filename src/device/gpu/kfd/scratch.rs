//! How each family is told about scratch, the memory behind private variables and spills.

use super::Node;
use super::memory::halves;
use crate::device::gpu::chip::Family;

/// The largest wave that AMD's runtime allows on any chip.
const MAX_WAVE_BYTES: u64 = 8_387_584;
const MAX_WAVE_COUNT: u64 = (1 << 12) - 1;
/// The waves of the largest group.
const GROUP_WAVES: u64 = 32;

pub struct ScratchRules<'a> {
    node: &'a Node,
    /// A wave's share is counted in these bytes.
    unit: u64,
    size_bits: u32,
    counts_per_engine: bool,
    swizzle_bit: u32,
    /// The last word of the buffer descriptor: 32-bit unsigned elements, interleaved by lane.
    format: u32,
}

impl ScratchRules<'_> {
    pub fn of(node: &Node) -> ScratchRules<'_> {
        let (unit, size_bits, counts_per_engine, swizzle_bit, format) = match node.chip.family() {
            Family::Gfx9 => (1024, 13, false, 31, 0x00ea_4fac),
            Family::Gfx10 => (1024, 13, false, 31, 0x2181_4fac),
            Family::Gfx11 => (256, 15, true, 30, 0x2081_4fac),
            Family::Gfx12 => (256, 18, true, 30, 0x2081_4fac),
        };
        ScratchRules { node, unit, size_bits, counts_per_engine, swizzle_bit, format }
    }

    /// A wave's share, or `None` if the hardware cannot give that much.
    pub fn wave_bytes(&self, private_bytes: u64, lanes: u64) -> Option<u64> {
        let bytes = (private_bytes * lanes).next_multiple_of(self.unit);
        (bytes <= MAX_WAVE_BYTES && bytes / self.unit < 1 << self.size_bits).then_some(bytes)
    }

    /// The waves that can be in flight at once.
    pub fn all_waves(&self) -> u64 {
        let units = self.node.compute_units.next_multiple_of(self.node.shader_engines);
        u64::from(units * self.node.scratch_slots_per_unit)
    }

    /// The numbers of waves to try to find memory for, most first. Even the last leaves every shader engine room for
    /// the largest group, without which a dispatch would never start.
    pub fn occupancies(&self, wave_bytes: u64) -> impl Iterator<Item = u64> + use<> {
        let least = u64::from(self.node.shader_engines) * GROUP_WAVES;
        let addressable = u64::from(u32::MAX) / wave_bytes * u64::from(self.node.dies);
        let most = if self.all_waves() <= addressable { self.all_waves() } else { addressable / least * least };
        std::iter::successors(Some(most.max(least)), move |&waves| {
            (waves > least).then(|| (waves / 2 / least).max(1) * least)
        })
    }

    /// The words of the queue's descriptor from `COMPUTE_TMPRING_SIZE` on. No scratch is 0 waves at address 0.
    pub(super) fn fields(&self, address: u64, wave_bytes: u64, waves: u64) -> [u32; 10] {
        let node = self.node;
        let sharers = if self.counts_per_engine { node.shader_engines } else { node.dies };
        let count = (waves / u64::from(sharers)).min(u64::from(node.compute_units * node.scratch_slots_per_unit));
        let register = (count.min(MAX_WAVE_COUNT) | (wave_bytes / self.unit) << 12) as u32;
        let die_bytes = (wave_bytes * waves / u64::from(node.dies)) as u32;
        let [low, high] = halves(address);
        let swizzled = high | 1 << self.swizzle_bit;
        [register, low, swizzled, die_bytes, self.format, low, high, die_bytes, 0, (wave_bytes / 64) as u32]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup(node: &Node) -> [u32; 3] {
        let rules = ScratchRules::of(node);
        let fields = rules.fields(0, rules.wave_bytes(804, 32).unwrap(), rules.all_waves());
        [fields[0], fields[3], fields[9]]
    }

    #[test]
    fn fields_are_those_that_rocr_writes() {
        assert_eq!(setup(&Node::example(110000, 96, 6, 1)), [0x00065200, 0x4bc0000, 0x194]);
        assert_eq!(setup(&Node::example(100300, 96, 6, 1)), [0x0001ac00, 0x4e00000, 0x1a0]);
    }

    #[test]
    fn occupancy_falls_to_one_group_for_each_engine_and_stays_addressable() {
        let node = Node::example(110000, 96, 6, 1);
        let rules = ScratchRules::of(&node);
        assert_eq!(rules.occupancies(1024).collect::<Vec<_>>(), [3072, 1536, 768, 384, 192]);
        assert_eq!(rules.occupancies(MAX_WAVE_BYTES).collect::<Vec<_>>(), [384, 192]);
        assert_eq!(rules.wave_bytes(1 << 18, 32), None);
    }
}
