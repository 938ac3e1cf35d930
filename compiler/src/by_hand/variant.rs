//! Reads the command's `--launch` and `--plan`, which ask for a variant as the driver would.

use amdocl_abi::kernel::{ArgumentKind, Signature};
use amdocl_abi::target::WIDTHS;
use amdocl_abi::variant::{Buffers, Facts, Field, Form, LONGEST_STEP, Plan};

/// From words such as `grid=1024x1024`, `group=16x16` and `n=1024`. Buffers are small and separate.
pub fn facts(words: &[String], signature: &Signature) -> Result<Facts, String> {
    let buffers = Buffers { separate: u64::MAX, small: u64::MAX };
    let mut facts = Facts { divisors: [1; 3], starts_at_zero: true, buffers, threads: 1, ..Facts::default() };
    for word in words {
        let (name, value) = word.split_once('=').ok_or_else(|| format!("expected NAME=VALUE, not '{word}'"))?;
        let numbers = value.split('x').map(str::parse::<i64>).collect::<Result<Vec<_>, _>>();
        let numbers = numbers.map_err(|error| format!("in '{word}': {error}"))?;
        let size = [0, 1, 2].map(|axis| numbers.get(axis).map_or(1, |&extent| extent.max(1) as u64));
        match name {
            "group" => facts.group_size = Some(size.map(|extent| extent as u32)),
            "grid" => {
                facts.global_size = size.map(Some);
                facts.divisors = size.map(|extent| LONGEST_STEP.min(1 << extent.trailing_zeros()));
            }
            _ => {
                let argument = signature.arguments.iter().find(|it| it.name == name && it.kind == ArgumentKind::Value);
                let argument = argument.ok_or_else(|| format!("{} has no scalar argument '{name}'", signature.name))?;
                facts.scalars.push((Field { offset: argument.offset, bytes: argument.size }, numbers[0] as u64));
            }
        }
    }
    Ok(facts)
}

/// From words such as `width=16`, `axis=1`, `jam=4`, `unroll=4`, `split`, `merge` and `loops`.
pub fn plan(words: &[String]) -> Result<Plan, String> {
    let mut plan = Plan { width: 1, form: Form::as_written(0) };
    for word in words {
        match word.split_once('=').map_or((&**word, None), |(name, number)| (name, number.parse().ok())) {
            ("width", Some(width)) if WIDTHS.contains(&width) => plan.width = width,
            ("axis", Some(axis @ 0..3)) => plan.form.axis = axis as usize,
            ("jam", Some(rows @ 1..=64)) => plan.form.jam = rows,
            ("unroll", Some(copies @ 1..=64)) => plan.form.unroll = copies,
            ("split", None) => plan.form.splits_vectors = true,
            ("merge", None) => plan.form.merges_groups = true,
            ("loops", None) => plan.form.vectorizes_loops = true,
            _ => return Err(format!("'{word}' is no part of a plan")),
        }
    }
    Ok(plan)
}
