//! Images and samplers. Both are pointers here, as they are by the time that a kernel is generated.

use spirv::{AccessQualifier, Dim, ImageOperands, Op};

use super::operation::{Class, Instruction, Operation, Words, require};
use super::runtime::global_handle;
use super::{Reader, Result};
use crate::il::glue::Argument;
use crate::il::image::{handle_type, sampler_from_bits};
use crate::llvm::{Type, TypeKind, Value};

/// `CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_NEAREST`.
const NORMALIZED_NEAREST: i32 = 0x11;

#[derive(Clone, Copy)]
pub enum Handle {
    Image(ImageType),
    Sampler,
    /// A pair of the two.
    Sampled(ImageType),
    Pipe {
        access: &'static str,
    },
    Queue,
}

#[derive(Clone, Copy)]
pub struct ImageType {
    /// In OpenCL C.
    pub name: &'static str,
    pub access: &'static str,
    dimensions: usize,
    is_array: bool,
    is_depth: bool,
}

impl ImageType {
    fn parse(operands: Words) -> Result<ImageType> {
        let (is_depth, is_array) = (operands.get(3)? == 1, operands.get(4)? == 1);
        let (name, dimensions) = match (Dim::from_u32(operands.get(2)?), is_array, is_depth, operands.get(5)?) {
            (Some(Dim::Dim1D), false, false, 0) => ("image1d_t", 1),
            (Some(Dim::Dim1D), true, false, 0) => ("image1d_array_t", 1),
            (Some(Dim::DimBuffer), false, false, 0) => ("image1d_buffer_t", 1),
            (Some(Dim::Dim2D), false, false, 0) => ("image2d_t", 2),
            (Some(Dim::Dim2D), true, false, 0) => ("image2d_array_t", 2),
            (Some(Dim::Dim2D), false, true, 0) => ("image2d_depth_t", 2),
            (Some(Dim::Dim2D), true, true, 0) => ("image2d_array_depth_t", 2),
            (Some(Dim::Dim3D), false, false, 0) => ("image3d_t", 3),
            _ => return Err("the device has no such type of image".into()),
        };
        let access = match operands.get(8).ok().and_then(AccessQualifier::from_u32) {
            Some(AccessQualifier::WriteOnly) => "write_only",
            Some(AccessQualifier::ReadWrite) => "read_write",
            _ => "read_only",
        };
        Ok(ImageType { name, access, dimensions, is_array, is_depth })
    }

    /// In OpenCL C, the sizes of the image `h0` at a level, without the number of layers.
    fn sizes(self, level: &str) -> Vec<String> {
        let size = |name: &&str| format!("max(get_image_{name}(h0) >> (int){level}, 1)");
        ["width", "height", "depth"][..self.dimensions].iter().map(size).collect()
    }
}

impl Reader<'_> {
    /// `None` if the instruction defines another kind of type.
    pub(super) fn handle_type(&self, op: Op, operands: Words) -> Result<Option<(Type, Handle)>> {
        let pointer = handle_type(self.target);
        Ok(Some(match op {
            Op::TypeImage => (pointer, Handle::Image(ImageType::parse(operands)?)),
            Op::TypeSampler => (pointer, Handle::Sampler),
            Op::TypePipe => match AccessQualifier::from_u32(operands.get(1)?) {
                Some(AccessQualifier::ReadOnly) => (global_handle(), Handle::Pipe { access: "read_only" }),
                Some(AccessQualifier::WriteOnly) => (global_handle(), Handle::Pipe { access: "write_only" }),
                _ => return Err("a pipe is either read or written".into()),
            },
            Op::TypeQueue => (global_handle(), Handle::Queue),
            Op::TypeSampledImage => match self.ty(operands.get(1)?)?.handle {
                Some(Handle::Image(image)) => (Type::structure(&[pointer; 2], false), Handle::Sampled(image)),
                _ => return Err("it needs the type of an image".into()),
            },
            _ => return Ok(None),
        }))
    }

    pub(super) fn constant_sampler(&self, operands: Words) -> Result<Value> {
        let (addressing, normalized, filter) = (operands.get(0)?, operands.get(1)?, operands.get(2)?);
        require(addressing <= 4 && normalized <= 1 && filter <= 1, || "one of its modes is unknown".into())?;
        let bits = normalized | addressing << 1 | 0x10 << filter;
        Ok(sampler_from_bits(&self.builder, Value::i32(bits as i32), self.target))
    }

    pub(super) fn image_operation(&mut self, Operation { op, ty, operands, .. }: Operation) -> Result<Option<Value>> {
        let query = |reader: &mut Self, expression: &dyn Fn(ImageType) -> String, arguments: &[Value]| {
            let (image, value) = reader.image(operands)?;
            reader.with_image(op, &expression(image), &[(image.name, value)], arguments, ty.llvm)
        };
        let size = |image: ImageType| {
            let mut sizes = image.sizes("a0");
            sizes.extend(image.is_array.then(|| "(int)get_image_array_size(h0)".into()));
            vector("int", &sizes)
        };
        Ok(Some(match op {
            Op::SampledImage => {
                let ((_, image), sampler) = (self.image(operands)?, self.typed(operands.get(1)?)?);
                require(matches!(sampler.ty.handle, Some(Handle::Sampler)), || "expected a sampler".into())?;
                let pair = Type::structure(&[image.ty(); 2], false).poison();
                self.builder.insert_value(self.builder.insert_value(pair, image, 0), sampler.value, 1)
            }
            Op::Image => self.sampled_image(operands)?.1,
            Op::ImageRead | Op::ImageSampleExplicitLod => self.read_image(op, operands, ty.llvm)?,
            Op::ImageQueryFormat => query(self, &|_| "get_image_channel_data_type(h0) - CLK_SNORM_INT8".into(), &[])?,
            Op::ImageQueryOrder => query(self, &|_| "get_image_channel_order(h0) - CLK_R".into(), &[])?,
            Op::ImageQueryLevels => query(self, &|_| "get_image_num_mip_levels(h0)".into(), &[])?,
            Op::ImageQuerySize => query(self, &size, &[Value::i32(0)])?,
            Op::ImageQuerySizeLod => {
                let level = self.scalar_integer(operands, 1)?;
                query(self, &size, &[level])?
            }
            _ => return Ok(None),
        }))
    }

    /// False for any other instruction.
    pub(super) fn write_image(&mut self, Instruction { op, operands, .. }: Instruction) -> Result<bool> {
        if op != Op::ImageWrite {
            return Ok(false);
        }
        let (image, value) = self.image(operands)?;
        let mut arguments = vec![self.operand(operands, 1)?, self.operand(operands, 2)?];
        let (at, suffix) = (coordinate(arguments[0]), suffix(arguments[1].ty()));
        let color = if image.is_depth && arguments[1].ty().lanes().is_some() { "a1.x" } else { "a1" };
        arguments.extend(self.detail(operands.skip(3))?);
        let level = if arguments.len() > 2 { "a2, " } else { "" };
        let call = format!("write_image{suffix}(h0, {at}, {level}{color})");
        self.with_image(op, &call, &[(&format!("write_only {}", image.name), value)], &arguments, Type::void())?;
        Ok(true)
    }

    fn read_image(&mut self, op: Op, operands: Words, result: Type) -> Result<Value> {
        let mut arguments = vec![self.operand(operands, 1)?];
        arguments.extend(self.detail(operands.skip(2))?);
        let (image, value, mut sampler) = match op {
            Op::ImageRead => self.image(operands).map(|(image, value)| (image, value, None))?,
            _ => self.sampled_image(operands).map(|(image, value, sampler)| (image, value, Some(sampler)))?,
        };
        let mut at = coordinate(arguments[0]).to_owned();
        if arguments.len() > 1 && Class::of(arguments[0].ty()) == Some(Class::Integer) {
            // OpenCL C reads a level only at normalized coordinates, so this aims at the pixel's centre.
            let component =
                |axis| if image.dimensions == 1 && !image.is_array { "a0".into() } else { format!("a0.s{axis}") };
            let centre = |(axis, size)| format!("({} + 0.5f) / {size}", component(axis));
            let mut components: Vec<_> = image.sizes("a1").into_iter().enumerate().map(centre).collect();
            components.extend(image.is_array.then(|| component(image.dimensions)));
            components.extend((components.len() == 3).then(|| "0".into()));
            at = vector("float", &components);
            sampler = Some(sampler_from_bits(&self.builder, Value::i32(NORMALIZED_NEAREST), self.target));
        }
        let handles: Vec<_> =
            [(image.name, value)].into_iter().chain(sampler.map(|value| ("sampler_t", value))).collect();
        let (before, after) =
            (if sampler.is_some() { "h1, " } else { "" }, ["", ", (float)a1", ", a1, a2"][arguments.len() - 1]);
        let spread = if image.is_depth && result.lanes().is_some() { "(float4)" } else { "" };
        let call = format!("{spread}read_image{}(h0, {before}{at}{after})", suffix(result));
        self.with_image(op, &call, &handles, &arguments, result)
    }

    /// The level or the two gradients among an instruction's image operands. A level of 0 is left out.
    fn detail(&mut self, operands: Words) -> Result<Vec<Value>> {
        let hints = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND | ImageOperands::NONTEMPORAL;
        match ImageOperands::from_bits_retain(operands.get(0).unwrap_or(0)) - hints {
            ImageOperands::NONE => Ok(Vec::new()),
            ImageOperands::LOD => {
                let level = self.operand(operands, 1)?;
                Ok(Vec::from_iter((level != level.ty().zero()).then_some(level)))
            }
            ImageOperands::GRAD => Ok(vec![self.operand(operands, 1)?, self.operand(operands, 2)?]),
            other => Err(format!("the device does not support the image operands {other:?}")),
        }
    }

    pub(super) fn image(&mut self, operands: Words) -> Result<(ImageType, Value)> {
        let typed = self.typed(operands.get(0)?)?;
        let Some(Handle::Image(image)) = typed.ty.handle else { return Err("expected an image".into()) };
        Ok((image, typed.value))
    }

    fn sampled_image(&mut self, operands: Words) -> Result<(ImageType, Value, Value)> {
        let typed = self.typed(operands.get(0)?)?;
        let Some(Handle::Sampled(image)) = typed.ty.handle else { return Err("expected a sampled image".into()) };
        Ok((image, self.builder.extract_value(typed.value, 0), self.builder.extract_value(typed.value, 1)))
    }

    pub(super) fn with_image(
        &mut self,
        op: Op,
        text: &str,
        handles: &[(&str, Value)],
        values: &[Value],
        result: Type,
    ) -> Result<Value> {
        let arguments: Vec<_> = values.iter().copied().map(Argument::signed).collect();
        self.glue.evaluate_on(&self.builder, &format!("Op{op:?}"), text, handles, &arguments, result)
    }
}

/// OpenCL C has no coordinates of three components.
fn coordinate(value: Value) -> &'static str {
    if value.ty().lanes() == Some(3) { "a0.xyzz" } else { "a0" }
}

/// The image's format decides whether integers are signed.
fn suffix(color: Type) -> &'static str {
    match color.scalar().kind() {
        TypeKind::Float { bits: 16 } => "h",
        TypeKind::Float { .. } => "f",
        _ => "i",
    }
}

fn vector(scalar: &str, components: &[String]) -> String {
    let count = if components.len() > 1 { components.len().to_string() } else { String::new() };
    format!("({scalar}{count})({})", components.join(", "))
}
