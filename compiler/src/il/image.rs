//! Images and samplers in translated code, and SPIR's calls on them.

use amdocl_abi::target::Target;

use super::glue::{Argument, Glue};
use super::space::Space;
use crate::conventions::split_mangled;
use crate::llvm::{Builder, Opcode, Type, Value};
use crate::program::IMAGE_TYPES;

pub fn handle_type(target: &Target) -> Type {
    Type::pointer(Space::Constant.number(target))
}

/// `bits` are the `CLK_*` constants of OpenCL C.
pub fn sampler_from_bits(builder: &Builder, bits: Value, target: &Target) -> Value {
    builder.cast(Opcode::IntToPtr, builder.resize(bits, Type::int(64), false), handle_type(target))
}

/// Replaces `call` if it calls an image function. In SPIR, images are global pointers whose mangled names have no
/// access qualifier, and samplers are integers.
pub fn redirect_spir(
    call: Value,
    symbol: &str,
    builder: &Builder,
    glue: &mut Glue,
    target: &Target,
) -> Result<bool, String> {
    let is_ours = |(name, _): &(&str, &str)| {
        ["read_image", "write_image", "get_image_"].iter().any(|start| name.starts_with(start))
    };
    let Some((name, parameters)) = split_mangled(symbol).filter(is_ours) else { return Ok(false) };
    let spelled = parameters.trim_start_matches(|letter: char| letter.is_ascii_digit()).replace('_', "");
    let is_named = |ty: &&str| spelled.starts_with(&format!("ocl{}", ty.trim_end_matches("_t").replace('_', "")));
    let Some(image) = IMAGE_TYPES.into_iter().filter(is_named).max_by_key(|ty| ty.len()) else { return Ok(false) };

    let access = if name.starts_with("write") { "write_only" } else { "read_only" };
    let image = format!("{access} {image}");
    let types = &[image.as_str(), "sampler_t"][..1 + usize::from(parameters.contains("ocl_sampler"))];
    let values = call.arguments();
    let (handles, values) = values.split_at_checked(types.len()).ok_or_else(|| format!("'{name}' lacks arguments"))?;
    let handle = |(&ty, &value): (_, &Value)| match value.ty().address_space() {
        Some(_) => Ok((ty, builder.cast(Opcode::AddrSpaceCast, value, handle_type(target)))),
        None if value.ty().int_bits().is_some() => Ok((ty, sampler_from_bits(builder, value, target))),
        None => Err(format!("'{name}' is given no {ty}")),
    };
    let handles: Vec<_> = types.iter().zip(handles).map(handle).collect::<Result<_, _>>()?;
    let names = (0..handles.len()).map(|index| format!("h{index}"));
    let names: Vec<_> = names.chain((0..values.len()).map(|index| format!("a{index}"))).collect();
    // The image's format decides whether integers are signed.
    let text = format!("{}({})", name.replace("imageui", "imagei"), names.join(", "));
    let arguments: Vec<_> = values.iter().copied().map(Argument::signed).collect();
    let result = glue.evaluate_on(builder, name, &text, &handles, &arguments, call.ty())?;
    if !call.ty().is_void() {
        call.replace_uses_with(result);
    }
    call.erase();
    Ok(true)
}
