//! Boxes of bytes in linear memory, with arithmetic that cannot wrap.

use std::ops::Range;

use opencl_sys::*;

use crate::device::Place;
use crate::platform::{Error, Result};

/// Rows follow each other without overlap, and so do slices. Only a linear one may be empty.
pub struct Rect {
    /// The name of the argument that says where it starts.
    pub(in crate::platform) argument: &'static str,
    /// From the first byte to the end of the last row.
    pub(in crate::platform) span: Range<usize>,
    /// Bytes, rows and slices.
    pub(in crate::platform) extent: [usize; 3],
    pub(in crate::platform) row_pitch: usize,
    pub(in crate::platform) slice_pitch: usize,
}

impl Rect {
    pub fn linear(argument: &'static str, offset: usize, size: usize) -> Result<Rect> {
        let end = offset
            .checked_add(size)
            .ok_or_else(|| error!(CL_INVALID_VALUE, "`{argument}` {offset} plus `size` {size} overflows"))?;
        Ok(Rect { argument, span: offset..end, extent: [size, 1, 1], row_pitch: size, slice_pitch: size })
    }

    /// A pitch of 0 means tightly packed. The names of the pitches start as that of `argument`, the origin, does.
    pub fn new(
        argument: &'static str,
        origin: [usize; 3],
        extent: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Rect> {
        let side = argument.trim_end_matches("_origin");
        ensure!(!extent.contains(&0), CL_INVALID_VALUE, "`region` {extent:?} has a size of 0");
        let row_pitch = if row_pitch == 0 { extent[0] } else { row_pitch };
        ensure!(
            row_pitch >= extent[0],
            CL_INVALID_VALUE,
            "`{side}_row_pitch` {row_pitch} is less than a row of {}",
            extent[0]
        );
        let slice = row_pitch.checked_mul(extent[1]).ok_or_else(|| overflow(argument))?;
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
        ensure!(
            slice_pitch >= slice && slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_VALUE,
            "`{side}_slice_pitch` {slice_pitch} must be a multiple of the row pitch {row_pitch}, and at least {slice}"
        );
        Rect::at(
            argument,
            offset(origin, row_pitch, slice_pitch).ok_or_else(|| overflow(argument))?,
            extent,
            row_pitch,
            slice_pitch,
        )
    }

    /// The same bytes without padding, from `offset` on.
    pub fn packed(&self, argument: &'static str, offset: usize) -> Result<Rect> {
        let [bytes, rows, _] = self.extent;
        Rect::at(argument, offset, self.extent, bytes, bytes * rows)
    }

    /// No size is 0, and the pitches leave room for a row and a slice.
    pub(in crate::platform) fn at(
        argument: &'static str,
        start: usize,
        extent: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Rect> {
        let bytes = offset([extent[0], extent[1] - 1, extent[2] - 1], row_pitch, slice_pitch);
        let end = bytes.and_then(|bytes| bytes.checked_add(start));
        let end = end.ok_or_else(|| overflow(argument))?;
        Ok(Rect { argument, span: start..end, extent, row_pitch, slice_pitch })
    }

    /// Whether every byte of the span belongs to the box.
    pub(in crate::platform) fn is_dense(&self) -> bool {
        self.extent.iter().product::<usize>() == self.span.len()
    }

    pub(in crate::platform) fn place(&self, base: u64, on_host: bool) -> Place {
        Place {
            address: base + self.span.start as u64,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
            on_host,
        }
    }

    /// Whether two boxes, counted from two bases in the same memory, share a byte. Linear in the number of rows.
    pub(in crate::platform) fn overlaps(&self, base: usize, other: &Rect, other_base: usize) -> bool {
        if base + self.span.end <= other_base + other.span.start
            || other_base + other.span.end <= base + self.span.start
        {
            return false;
        }
        let (mut ours, mut theirs) = (self.rows(base).peekable(), other.rows(other_base).peekable());
        while let (Some(a), Some(b)) = (ours.peek(), theirs.peek()) {
            if a.end <= b.start {
                ours.next();
            } else if b.end <= a.start {
                theirs.next();
            } else {
                return true;
            }
        }
        false
    }

    /// In ascending order.
    pub(in crate::platform) fn rows(&self, base: usize) -> impl Iterator<Item = Range<usize>> {
        let [bytes, rows, slices] = self.extent;
        let starts = (0..slices).flat_map(move |z| (0..rows).map(move |y| z * self.slice_pitch + y * self.row_pitch));
        starts.map(move |start| base + self.span.start + start).map(move |start| start..start + bytes)
    }
}

fn offset([x, y, z]: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Option<usize> {
    x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
}

fn overflow(argument: &str) -> Error {
    error!(CL_INVALID_VALUE, "`{argument}`, `region` and the pitches overflow")
}
