//! Entry points.

use spirv::{Decoration, ExecutionMode, FunctionParameterAttribute as Attribute};

use super::images::{Handle, ImageType};
use super::operation::{Words, require};
use super::types::sized;
use super::{Id, Reader, Result, Ty};
use crate::blocks;
use crate::conventions::BODY_PREFIX;
use crate::il::entry::{self, Parameter, Passing};
use crate::il::space::Space;
use crate::llvm::{Note, Type, Value};
use crate::program::type_name;

impl Reader<'_> {
    pub(super) fn define_kernels(&mut self) -> Result<()> {
        std::mem::take(&mut self.preamble.entry_points).into_iter().try_for_each(|(id, name)| {
            self.define_kernel(id, &name)
                .map_err(|reason| format!("SPIR-V instruction OpEntryPoint '{name}': {reason}"))
        })
    }

    fn define_kernel(&self, id: Id, name: &str) -> Result<()> {
        let function = self.functions.get(&id).filter(|function| !function.value.is_declaration());
        let function = function.ok_or_else(|| format!("%{id} is not a function with a body"))?;
        require(!name.is_empty() && !name.starts_with("llvm."), || "a kernel cannot have that name".into())?;
        // llvm-spirv lists each block as an entry point, which no application could call.
        let takes_literal =
            matches!(function.parameters.first(), Some((_, Ty { pointer: Some((Space::Generic, _)), .. })));
        if takes_literal && (name.contains(blocks::INVOKE) || self.blocks.keys().any(|&(block, _)| block == id)) {
            return Ok(());
        }
        let mut parameters: Vec<_> =
            function.parameters.iter().map(|&(id, ty)| self.parameter(id, ty)).collect::<Result<_>>()?;
        let words =
            |what| self.preamble.argument_words.get(&format!("{what}.{name}")).map(|list| list.split_terminator(','));
        for (parameter, word) in parameters.iter_mut().zip(words("kernel_arg_type").into_iter().flatten()) {
            // Images, samplers and queues are known by their type's own name, so a typedef cannot stand for it.
            if !parameter.type_name.ends_with("_t") {
                parameter.type_name = word.into();
            }
        }
        for (parameter, word) in parameters.iter_mut().zip(words("kernel_arg_type_qual").into_iter().flatten()) {
            if !parameter.qualifiers.contains("pipe") {
                parameter.qualifiers = word.into();
            }
        }

        let uniform = self.input.options.uniform_groups;
        let kernel = entry::define(self.module, self.target, name, function.value, &parameters, uniform);
        require(kernel.name() == name, || "the name is used twice".into())?;
        let body_name = format!("{BODY_PREFIX}{name}");
        if self.preamble.linkage(id)?.is_none() && self.module.function(&body_name).is_none() {
            function.value.set_name(&body_name);
        }
        self.preamble.execution_modes.get(&id).into_iter().flatten().try_for_each(|&mode| self.apply_mode(kernel, mode))
    }

    fn parameter(&self, id: Id, ty: Ty) -> Result<Parameter> {
        let has = |attribute| self.preamble.has_attribute(id, attribute);
        let (passing, type_name) = match ty.pointer.map(|_| self.pointee(ty)).transpose()? {
            None => match ty.handle {
                Some(Handle::Image(image)) => (Passing::Plain, image.name.into()),
                Some(Handle::Sampler) => (Passing::Plain, "sampler_t".into()),
                Some(Handle::Sampled(_)) => return Err(format!("a kernel cannot take the sampled image %{id}")),
                Some(Handle::Queue) => (Passing::Plain, "queue_t".into()),
                Some(Handle::Pipe { .. }) | None => (Passing::Plain, type_name(ty.llvm, true)),
            },
            Some((_, content)) if has(Attribute::ByVal) => (Passing::InMemory(sized(content)?), "struct".into()),
            Some((Space::Private | Space::Generic, _)) => {
                return Err(format!("a kernel cannot take the pointer %{id}"));
            }
            Some((space, content)) => (Passing::Pointer(space), type_name(content, true) + "*"),
        };
        let qualifiers = [
            (has(Attribute::NoWrite) || matches!(passing, Passing::Pointer(Space::Constant)), "const "),
            (has(Attribute::NoAlias) || self.preamble.has(id, Decoration::Restrict), "restrict "),
            (self.preamble.has(id, Decoration::Volatile), "volatile "),
            (matches!(ty.handle, Some(Handle::Pipe { .. })), "pipe "),
        ];
        let qualifiers = qualifiers.into_iter().filter_map(|(applies, word)| applies.then_some(word)).collect();
        Ok(Parameter {
            name: self.preamble.names.get(&id).cloned().unwrap_or_default(),
            type_name,
            qualifiers,
            access: match ty.handle {
                Some(Handle::Image(ImageType { access, .. }) | Handle::Pipe { access }) => access.into(),
                _ => String::new(),
            },
            passing,
        })
    }

    fn apply_mode(&self, kernel: Value, mode: Words) -> Result<()> {
        let (kind, operands) = (ExecutionMode::from_u32(mode.get(0)?), mode.skip(1));
        let (name, count) = match kind {
            Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId) => ("reqd_work_group_size", 3),
            Some(ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId) => ("work_group_size_hint", 3),
            Some(ExecutionMode::SubgroupSize) => ("intel_reqd_sub_group_size", 1),
            Some(ExecutionMode::SubgroupsPerWorkgroup | ExecutionMode::SubgroupsPerWorkgroupId) => {
                ("required_num_sub_groups", 1)
            }
            Some(ExecutionMode::VecTypeHint) => {
                let example = hinted_type(operands.get(0)?).ok_or("its VecTypeHint names no type")?.poison();
                kernel.set_notes("vec_type_hint", &[example, Value::i32(1)].map(Note::Constant));
                return Ok(());
            }
            // Nothing is ever contracted that the module did not write as one operation.
            Some(ExecutionMode::ContractionOff) => return Ok(()),
            Some(other) => return Err(format!("the device lacks the execution mode {other:?}")),
            None => return Err("an execution mode is unknown".into()),
        };
        let size = |index| {
            let word = operands.get(index)?;
            let size = match kind {
                Some(
                    ExecutionMode::LocalSizeId
                    | ExecutionMode::LocalSizeHintId
                    | ExecutionMode::SubgroupsPerWorkgroupId,
                ) => self.globals.get(&word).and_then(|constant| constant.value.as_int()),
                _ => Some(word.into()),
            };
            let size = size.and_then(|size| i32::try_from(size).ok()).filter(|&size| size > 0);
            Ok(Note::Constant(Value::i32(size.ok_or_else(|| format!("its {name} is out of range"))?)))
        };
        kernel.set_notes(name, &(0..count).map(size).collect::<Result<Vec<_>>>()?);
        Ok(())
    }
}

fn hinted_type(hint: u32) -> Option<Type> {
    let scalars = [8, 16, 32, 64].map(Type::int).into_iter().chain([16, 32, 64].map(Type::float));
    let scalar = scalars.into_iter().nth(hint as usize & 0xffff)?;
    match hint >> 16 {
        0 | 1 => Some(scalar),
        count @ (2 | 3 | 4 | 8 | 16) => Some(scalar.vector(count)),
        _ => None,
    }
}
