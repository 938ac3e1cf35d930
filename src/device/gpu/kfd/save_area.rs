//! The memory into which the kernel saves a queue's waves when it preempts them.
//!
//! Linux works out the same sizes in `kfd_queue.c`, and refuses a queue whose figures differ.

use std::io;

use super::memory::{GPU_PAGE, Memory, halves, host_page};
use super::{Adapter, Node};
use crate::device::gpu::chip::Family;
use crate::device::gpu::quirks::Quirk;

/// The sizes for one die.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveArea {
    pub control_stack_bytes: u64,
    /// The control stack included.
    pub bytes: u64,
    debugger_bytes: u64,
}

impl SaveArea {
    /// The layouts that a kernel may want, likeliest first.
    pub fn candidates(node: &Node, host_page: u64) -> Vec<SaveArea> {
        let compute = |vgpr_bytes, part_alignment| SaveArea::compute(node, vgpr_bytes, part_alignment, host_page);
        if let Some((control_stack_bytes, bytes)) = node.published_save_area {
            return vec![SaveArea { control_stack_bytes, bytes, ..compute(node.chip.vgpr_bytes, host_page) }];
        }
        let undercounted = node.quirks.has(Quirk::UndercountedRegisters).then_some(0x40000);
        let vgpr_sizes = [node.chip.vgpr_bytes].into_iter().chain(undercounted);
        // Older kernels round the control stack and the waves' state to the host's page, and newer ones to the GPU's.
        let mut layouts: Vec<_> =
            vgpr_sizes.flat_map(|bytes| [compute(bytes, host_page), compute(bytes, GPU_PAGE)]).collect();
        layouts.dedup();
        layouts
    }

    fn compute(node: &Node, vgpr_bytes: u64, part_alignment: u64, host_page: u64) -> SaveArea {
        const HEADER_AND_TRAILER: u64 = 48;
        const SGPR_BYTES: u64 = 0x4000;
        const HARDWARE_REGISTER_BYTES: u64 = 0x1000;

        let units = u64::from(node.compute_units / node.dies);
        let family = node.chip.family();
        let (waves, bytes_per_wave) = match family {
            Family::Gfx9 => ((units * 40).min(u64::from(node.shader_engines / node.dies) * 512), 8),
            _ => (units * 32, 12),
        };
        let mut control_stack_bytes = (HEADER_AND_TRAILER + waves * bytes_per_wave).next_multiple_of(part_alignment);
        if family == Family::Gfx10 {
            control_stack_bytes = control_stack_bytes.min(0x7000);
        }
        let local_bytes = if node.chip.version == 90500 { node.local_memory_bytes } else { 0x10000 };
        let state_bytes = units * (vgpr_bytes + SGPR_BYTES + local_bytes + HARDWARE_REGISTER_BYTES);
        let parts = control_stack_bytes + state_bytes.next_multiple_of(part_alignment);
        SaveArea {
            control_stack_bytes,
            // Only the newer kernels round the sum.
            bytes: if part_alignment == host_page { parts } else { parts.next_multiple_of(host_page) },
            debugger_bytes: (waves * 32).next_multiple_of(64),
        }
    }

    fn total_bytes(&self, dies: u64, host_page: u64) -> u64 {
        ((self.bytes + self.debugger_bytes) * dies).next_multiple_of(host_page)
    }

    /// The kernel reports the queue's errors by setting bits at `error_word` and raising the adapter's alarm.
    pub fn allocate(&self, adapter: &Adapter, error_word: u64) -> io::Result<Memory> {
        let dies = u64::from(adapter.node.dies);
        let memory = Memory::for_queue(adapter.space, self.total_bytes(dies, host_page()), false)?;
        let [low, high] = halves(error_word);
        for die in 0..dies {
            let (debugger_offset, debugger_bytes) = ((dies - die) * self.bytes, dies * self.debugger_bytes);
            let header = [debugger_offset as u32, debugger_bytes as u32, low, high, adapter.alarm.attention().event_id];
            memory.put(die * self.bytes + 16, &header);
        }
        Ok(memory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(node: &Node, host_page: u64) -> Vec<[u64; 3]> {
        let sizes =
            |area: SaveArea| [area.control_stack_bytes, area.bytes, area.total_bytes(node.dies.into(), host_page)];
        SaveArea::candidates(node, host_page).into_iter().map(sizes).collect()
    }

    #[test]
    fn sizes_are_those_that_rocr_asks_for() {
        assert_eq!(sizes(&Node::example(110000, 96, 6, 1), 4096), [[0xa000, 0x2bea000, 0x2c02000]]);
        assert_eq!(sizes(&Node::example(100300, 96, 6, 1), 4096), [[0x7000, 0x1fe7000, 0x1fff000]]);
    }

    #[test]
    fn a_host_with_large_pages_tries_both_of_linux_s_roundings() {
        let expected = [[0x10000, 0x2bf0000, 0x2c10000], [0xa000, 0x2bf0000, 0x2c10000]];
        assert_eq!(sizes(&Node::example(110000, 96, 6, 1), 64 << 10), expected);
    }

    #[test]
    fn the_kernels_own_figures_win() {
        let mut node = Node::example(110501, 40, 2, 1);
        assert_eq!(sizes(&node, 4096).len(), 2);
        node.published_save_area = Some((0x5000, 0x100000));
        assert_eq!(sizes(&node, 4096), [[0x5000, 0x100000, 0x10a000]]);
    }
}
