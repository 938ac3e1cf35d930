//! A launch as dispatch packets and their arguments.

use std::any::Any;
use std::sync::Arc;

use amdocl_abi::gpu::Hidden;

use super::constants::ConstantBuffer;
use super::kernel::Kernel;
use super::kfd::Dispatch;
use super::open::Gpu;
use crate::device::{Allocation, Error, Grid, Launch, Result};

const HIDDEN_BYTES: u64 = size_of::<Hidden>() as u64;

/// A launch that takes more packets than this would not end in years.
const MOST_PIECES: usize = 1 << 16;

/// Takes dispatch packets: to send them now, or to keep them for replays.
pub trait Launcher {
    /// What stands for a packet that was taken.
    type Sent;

    fn gpu(&self) -> &'static Gpu;

    /// Lives as long as the packets do.
    fn constant_buffer(&mut self, bytes: u64) -> Result<ConstantBuffer>;

    /// `make` is given the queue's address.
    fn send(&mut self, kernel: &Arc<str>, make: impl FnOnce(u64) -> Dispatch) -> Result<Self::Sent>;

    /// For a kernel that does not print. Returns the launch's last packet.
    fn launch(&mut self, launch: &Launch<'_>) -> Result<Self::Sent> {
        assert!(!launch.prints, "the kernel needs a buffer");
        self.launch_printing_to(launch, 0)
    }

    fn launch_printing_to(&mut self, launch: &Launch<'_>, printf_buffer: u64) -> Result<Self::Sent> {
        let kernel: &dyn Any = &**launch.kernel;
        let kernel: &Kernel = kernel.downcast_ref().expect("the kernel was loaded by this device");
        let mut last = None;
        for piece in pieces(&launch.grid)? {
            last = Some(self.dispatch(kernel, launch, &piece, printf_buffer)?);
        }
        Ok(last.expect("no grid is empty"))
    }

    fn dispatch(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        piece: &Piece,
        printf_buffer: u64,
    ) -> Result<Self::Sent> {
        // The descriptor counts the hidden arguments only if the kernel reads them, and then they come last.
        let (declared, explicit) = (u64::from(kernel.descriptor.argument_bytes), launch.arguments.len() as u64);
        let hidden_offset = declared.checked_sub(HIDDEN_BYTES).filter(|_| declared > explicit.next_multiple_of(16));
        let mut buffer = self.constant_buffer(declared.max(explicit))?;
        buffer.write(0, launch.arguments);

        let local_bytes = (launch.local_bytes as u32).max(kernel.descriptor.local_bytes);
        let bus_mark = self.gpu().bus_mark().address();
        self.send(&kernel.name, |queue| {
            if let Some(offset) = hidden_offset {
                let dynamic_local_bytes = (local_bytes - kernel.descriptor.local_bytes).into();
                let hidden = Hidden { queue, dynamic_local_bytes, printf_buffer, bus_mark, ..hidden(launch, piece) };
                // SAFETY: `Hidden` is integers without padding.
                buffer.write(offset, &unsafe { std::mem::transmute::<Hidden, [u8; HIDDEN_BYTES as usize]>(hidden) });
            }
            Dispatch {
                dimensions: launch.grid.dimensions,
                group_size: launch.grid.group_size.map(|size| size as u16),
                grid: piece.size,
                private_bytes: kernel.private_bytes,
                local_bytes,
                descriptor: kernel.descriptor_address(),
                arguments: buffer.address(),
            }
        })
    }
}

fn hidden(launch: &Launch<'_>, piece: &Piece) -> Hidden {
    let Grid { dimensions, offset, size, group_size } = launch.grid;
    let axes = [0, 1, 2];
    Hidden {
        full_groups: axes.map(|axis| piece.size[axis] / group_size[axis] as u32),
        group_size: group_size.map(|size| size as u16),
        remainder: axes.map(|axis| (piece.size[axis] % group_size[axis] as u32) as u16),
        global_offset: offset.map(|offset| offset as u64),
        dimensions: dimensions.into(),
        nursery: launch.nursery,
        global_size: size.map(|size| size as u64),
        first_group: piece.first_group,
        variables: launch.variables,
        group_count: axes.map(|axis| size[axis].div_ceil(group_size[axis]) as u64),
        ..Hidden::default()
    }
}

/// As much of a grid as one packet can describe.
#[derive(Debug, PartialEq, Eq)]
pub struct Piece {
    first_group: [u64; 3],
    /// In work-items.
    size: [u32; 3],
}

/// A packet counts work-items in 32 bits, and gfx12 has 16 bits for each of a group's y and z.
fn pieces(grid: &Grid) -> Result<impl Iterator<Item = Piece> + use<>> {
    let Grid { size, group_size, .. } = *grid;
    let axes = [0, 1, 2];
    let most_groups = [(1 << 31) / group_size[0], 0xffff, 0xffff];
    let span = axes.map(|axis| most_groups[axis] * group_size[axis]);
    let counts = axes.map(|axis| size[axis].div_ceil(span[axis]));
    let total: usize = counts.iter().product();
    if total > MOST_PIECES {
        return Err(Error::OutOfResources(format!("a launch of {size:?} work-items is too large")));
    }
    Ok((0..total).map(move |number| {
        let place = [number % counts[0], number / counts[0] % counts[1], number / counts[0] / counts[1]];
        Piece {
            first_group: axes.map(|axis| (place[axis] * most_groups[axis]) as u64),
            size: axes.map(|axis| span[axis].min(size[axis] - place[axis] * span[axis]) as u32),
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(size: [usize; 3], group_size: [usize; 3]) -> Result<Vec<([u64; 3], [u32; 3])>> {
        let pieces = pieces(&Grid { dimensions: 3, offset: [0; 3], size, group_size })?;
        Ok(pieces.map(|piece| (piece.first_group, piece.size)).collect())
    }

    #[test]
    fn only_a_grid_that_a_packet_cannot_describe_is_split_and_between_groups() {
        assert_eq!(split([1000, 30, 2], [16, 4, 1]), Ok(vec![([0; 3], [1000, 30, 2])]));
        assert_eq!(
            split([(1 << 32) + 5, 1, 1], [256, 1, 1]).unwrap(),
            [([0, 0, 0], [1 << 31, 1, 1]), ([1 << 23, 0, 0], [1 << 31, 1, 1]), ([1 << 24, 0, 0], [5, 1, 1])]
        );
        assert_eq!(split([1, 1, 200_000], [1, 1, 3]).unwrap()[1], ([0, 0, 0xffff], [1, 1, 200_000 - 3 * 0xffff]));
        assert!(split([1 << 60, 1, 1], [64, 1, 1]).is_err());
    }
}
