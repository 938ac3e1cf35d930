//! Instructions that run in every active lane.
//!
//! An instruction's meaning is a plain function on one lane's values (`integer`, `float`, `compare`), which
//! `operation` turns into a loop over rows. All that surrounds it, from operand modifiers to the EXEC mask, is done
//! by `pipeline`. A 16-bit instruction is its 32-bit namesake with narrow operands, and a packed or dual one is two
//! instructions that read before either writes. The scalar unit's floating-point instructions are vector ones of which
//! one lane is kept.

mod compare;
mod cross_lane;
mod division;
mod dpp;
mod float;
mod integer;
mod operation;
mod part;
mod pipeline;

use super::handler::Handler;
use super::syntax::{Operand, Syntax, Value};
use super::wave::sgpr;
pub use cross_lane::decode_indexed;
use dpp::Dpp;
use operation::{Kind, Operation};
use part::{Part, Rest};
use pipeline::{Pipeline, Source, Target};

const MODIFIERS: &[&str] = &["clamp", "mul", "div", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "bitop3"];

pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    if let Some(handler) = cross_lane::decode(syntax) {
        return Some(handler);
    }
    let name = syntax.name.strip_prefix("v_")?;
    if let Some(name) = name.strip_prefix("s_") {
        return decode_uniform(name, syntax);
    }
    if let Some(name) = name.strip_prefix("pk_") {
        let part = |high, form| match name.ends_with("32") {
            true => build(name, &packed_word(syntax, high), Form::Plain),
            false => build(name, syntax, form),
        };
        return Some(pipeline::pair(part(false, Form::PackedLow)?, part(true, Form::PackedHigh)?));
    }
    // gfx9's `v_cmpx` is a `v_cmp` that also copies its result to EXEC.
    if let Some(name) = name.strip_prefix("cmpx_").filter(|_| syntax.operands.len() == 3) {
        let compare = pipeline::single(build(&format!("cmp_{name}"), syntax, Form::Plain)?);
        let flags = syntax.value(0)?.sgpr()?;
        return Some(Box::new(move |wave, context| {
            compare(wave, context).map(|()| wave.set_lane_mask(sgpr::EXEC, wave.lane_mask(flags)))
        }));
    }
    let form = if name.contains("_mix") { Form::Mixed } else { Form::Plain };
    Some(pipeline::single(build(name, syntax, form)?))
}

/// An instruction from scalar registers to a scalar register or SCC. `name` is that of its vector namesake.
pub fn decode_uniform(name: &str, syntax: &Syntax<'_>) -> Option<Handler> {
    let mut syntax = syntax.clone();
    let target =
        if name.starts_with("cmp_") { Value::Scalar { first: sgpr::SCC, count: 1 } } else { syntax.value(0)? };
    match name {
        _ if name.starts_with("cmp_") => syntax.operands.insert(0, target.into()),
        "cvt_hi_f32_f16" => syntax.operands.get_mut(1)?.high = true,
        _ => (),
    }
    Some(pipeline::uniform(build(&name.replace("_hi_", "_"), &syntax, Form::Uniform)?, target.sgpr()?))
}

/// The instruction that makes one word of the result of a packed instruction on pairs of registers.
fn packed_word<'a>(syntax: &Syntax<'a>, high: bool) -> Syntax<'a> {
    let word = |operand: Operand, upper: bool| match operand.value {
        Value::Vector { first, .. } => Value::Vector { first: first + usize::from(upper), count: 1 },
        Value::Scalar { first, .. } => Value::Scalar { first: first + u8::from(upper), count: 1 },
        Value::Integer(value) if upper => Value::Integer(value >> 32),
        _ if upper => Value::Integer(0),
        constant => constant,
    };
    let source = |index: usize, operand: Operand| match syntax.name == "v_pk_mov_b32" {
        // Each word of the result has a source of its own.
        true => (index == usize::from(high)).then(|| word(operand, syntax.is_set("op_sel", index)).into()),
        false => {
            let upper = if high { syntax.entry("op_sel_hi", index) != Some(0) } else { syntax.is_set("op_sel", index) };
            Some(Operand {
                neg: syntax.is_set(if high { "neg_hi" } else { "neg_lo" }, index),
                ..word(operand, upper).into()
            })
        }
    };
    let mut part = syntax.clone();
    part.modifiers.retain(|(key, _)| !key.starts_with("op_sel") && !key.starts_with("neg_"));
    part.operands = (syntax.operands.iter().enumerate())
        .filter_map(|(index, &operand)| match index {
            0 => Some(word(operand, high).into()),
            _ => source(index - 1, operand),
        })
        .collect();
    part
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
    /// As `Plain`, and the result goes to a scalar register.
    Uniform,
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
    if !syntax.has_only(&[MODIFIERS, dpp::MODIFIERS, part::MODIFIERS]) {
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
            dpp = Some(Dpp::new(syntax, operand.value)?);
            operand.value = Value::Vector { first: dpp::ROW, count: 1 };
        }
        sources.push(source(syntax, form, index, operand, kind)?);
    }
    if operands.next().is_some() {
        return None;
    }

    let target = match destination.zip(operation.result) {
        Some((operand, kind)) => Some(Target {
            register: if form == Form::Uniform { 0 } else { operand.value.vgpr()? },
            kind,
            part: Part::of_result(syntax).or(kind.is_narrow().then(|| {
                let high = match form {
                    Form::Plain | Form::Uniform => operand.high || syntax.is_set("op_sel", sources.len()),
                    Form::Mixed => name.contains("_mixhi"),
                    packed => packed == Form::PackedHigh,
                };
                Part::half(high, if syntax.clears_high_half || syntax.has("dst_sel") { Rest::Zero } else { Rest::Kept })
            })),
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
    let half = (operand.high && kind.is_narrow()).then(|| Part::half(true, Rest::Zero));
    Source::new(operand, kind, Part::of_source(syntax, index, operand.sext).or(half), set("neg_hi"))
}
