//! Decides how a plan covers a row of work-items that is no multiple of its width.

use amdocl_abi::variant::Plan;

use super::{LARGE_KERNEL, Planner, longest_packed};
use crate::cpu::analysis::{Analysis, Lanes};

/// A draft of up to this many instructions gets an unmasked version too, since that takes next to no time.
const SHORT_KERNEL: usize = 16;

/// A row of work-items is covered by whole vectors while they fit, and then by the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widths {
    pub whole: Option<u32>,
    pub rest: Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Nothing,
    Masked(u32),
    OneByOne,
}

impl Planner<'_> {
    pub fn widths(&self, Plan { width, form }: Plan, analysis: &Analysis) -> Widths {
        let natural = self.natural(form);
        // One version halves the time to compile, and costs a large kernel little.
        let is_large = analysis.size() > LARGE_KERNEL * if self.facts.is_some() { 10 } else { 1 };
        let has_one_version = is_large || (self.is_draft && analysis.size() > SHORT_KERNEL);
        let whole_and = |rest| Widths { whole: Some(width), rest };
        let has_whole_sub_groups =
            self.facts.and_then(|facts| facts.group_size).is_some_and(|size| size.iter().product::<u32>() % width == 0);
        let fits_exactly = match analysis.lanes {
            Lanes::Run => has_whole_sub_groups || (!self.regroupable && self.rows_divide_by(0, width)),
            _ => self.rows_divide_by(form.axis, width),
        };
        if width == 1 || fits_exactly {
            return whole_and(Rest::Nothing);
        }
        // A vector's record, a sub-group and a subroutine all have one width.
        let is_bound = analysis.keeps_all_vectors() || analysis.lanes == Lanes::Run || !analysis.subroutines.is_empty();
        let is_packed = !form.splits_vectors && width < self.processor.lanes() && longest_packed(analysis).is_some();
        if is_packed && !is_bound && !(is_large && self.regroupable) {
            // Kernels that are vectorized by hand often come in groups of one.
            return whole_and(Rest::OneByOne);
        }
        if width > natural && !is_bound && !self.regroupable && !has_one_version {
            return whole_and(Rest::Masked(natural));
        }
        // With mask registers a mask costs nothing, except that a masked store does not reach the next region's load in time.
        if (self.processor.has_mask_registers && !analysis.flow.has_barriers()) || has_one_version {
            return Widths { whole: None, rest: Rest::Masked(width) };
        }
        whole_and(Rest::Masked(if is_bound { width } else { width.min(natural) }))
    }
}
