//! Instructions that run in every active lane.
//!
//! An instruction's meaning is a plain function on one lane's values (`integer`, `float`, `compare`), which
//! `operation` turns into a loop over rows. All that surrounds it, from operand modifiers to the EXEC mask, is done
//! by `pipeline`. A 16-bit instruction is its 32-bit namesake with narrow operands, and a packed or dual one is two
//! instructions that read before either writes.

mod compare;
mod cross_lane;
mod division;
mod dpp;
mod float;
mod integer;
mod operation;
mod pipeline;

use super::syntax::{Operand, Syntax, Value};
use super::wave::{Handler, sgpr};
use dpp::Dpp;
pub use operation::Output;
use operation::{Kind, Operation};
use pipeline::{Pipeline, Source, Target};

const MODIFIERS: &[&str] = &[
    "clamp",
    "mul",
    "div",
    "op_sel",
    "op_sel_hi",
    "neg_lo",
    "neg_hi",
    "quad_perm",
    "row_shl",
    "row_shr",
    "row_ror",
    "row_mirror",
    "row_half_mirror",
    "row_share",
    "row_xmask",
    "row_mask",
    "bank_mask",
    "bound_ctrl",
    "fi",
    "dpp8",
];

pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    if let Some(handler) = cross_lane::decode(syntax) {
        return Some(handler);
    }
    let name = syntax.name.strip_prefix("v_")?;
    if let Some(name) = name.strip_prefix("pk_") {
        return Some(pipeline::pair(build(name, syntax, Form::PackedLow)?, build(name, syntax, Form::PackedHigh)?));
    }
    let form = if name.starts_with("fma_mix") { Form::Mixed } else { Form::Plain };
    Some(pipeline::single(build(name, syntax, form)?))
}

pub fn decode_dual(x: &Syntax<'_>, y: &Syntax<'_>) -> Option<Handler> {
    let part = |syntax: &Syntax<'_>| build(syntax.name.strip_prefix("v_dual_")?, syntax, Form::Plain);
    Some(pipeline::pair(part(x)?, part(y)?))
}

/// The ways to read `op_sel` and its kin.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    PackedLow,
    PackedHigh,
    /// `op_sel_hi` says which sources are `f16` and not `f32`.
    Mixed,
}

fn lookup(name: &str, syntax: &Syntax<'_>) -> Option<Operation> {
    let find = |name: &str| {
        let found = float::operation(name).or_else(|| division::operation(name));
        found.or_else(|| compare::operation(name)).or_else(|| integer::operation(name, syntax))
    };
    let name = name.replace("_nc_", "_");
    find(&name).or_else(|| Some(find(&name.replace("16", "32"))?.narrow()))
}

fn build(name: &str, syntax: &Syntax<'_>, form: Form) -> Option<Pipeline> {
    if !syntax.has_only(MODIFIERS) {
        return None;
    }
    let operation = lookup(name, syntax)?;
    let mut operands = syntax.operands.iter().copied();
    let destination = if operation.result.is_some() { Some(operands.next()?) } else { None };
    let flags = match operation.sets_flag {
        true if name.starts_with("cmpx_") => Some(sgpr::EXEC),
        true => Some(operands.next()?.value.sgpr()?),
        false => None,
    };

    let mut dpp = None;
    let mut sources = Vec::new();
    for (index, &kind) in operation.sources.iter().enumerate() {
        // A source that the text leaves out is VCC, or else the destination, to which the instruction adds.
        let implicit =
            if kind == Kind::Flag { Some(Value::Scalar { first: sgpr::VCC, count: 2 }.into()) } else { destination };
        let mut operand = operands.next().or(implicit)?;
        if index == 0 && (syntax.has("row_mask") || syntax.has("dpp8")) {
            dpp = Some(Dpp::new(syntax, operand.value.vgpr()?)?);
            operand.value = Value::Vector { first: dpp::ROW, count: 1 };
        }
        sources.push(source(syntax, form, index, operand, kind)?);
    }
    if operands.next().is_some() {
        return None;
    }

    let target = match destination.zip(operation.result) {
        Some((operand, kind)) => Some(Target {
            register: operand.value.vgpr()?,
            kind,
            high: match form {
                Form::Plain => operand.high || syntax.is_set("op_sel", sources.len()),
                Form::Mixed => name.starts_with("fma_mixhi"),
                packed => packed == Form::PackedHigh,
            },
            scale: syntax.number("mul").map(|by| by as f32).or(syntax.number("div").map(|by| 1.0 / by as f32)),
            clamp: syntax.has("clamp"),
        }),
        None => None,
    };
    Some(Pipeline::new(operation.kernel, sources, dpp, target, flags))
}

fn source(syntax: &Syntax<'_>, form: Form, index: usize, mut operand: Operand, mut kind: Kind) -> Option<Source> {
    let set = |modifier| syntax.is_set(modifier, index);
    if form == Form::PackedHigh {
        operand.high = syntax.entry("op_sel_hi", index) != Some(0);
        operand.neg = set("neg_hi");
    } else {
        operand.high |= set("op_sel");
        // On a dot product of integers, `neg_lo` says which factors are signed.
        operand.neg |= set("neg_lo") && (kind.is_float() || kind == Kind::Halves);
    }
    if form == Form::Mixed && set("op_sel_hi") {
        kind = Kind::F16;
    }
    Source::new(operand, kind, set("neg_hi"))
}
