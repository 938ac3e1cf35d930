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
use crate::program::{constructors, obstacles, type_name};

/// The execution modes that promise or permit something, and ask for nothing.
const HINTS: &[ExecutionMode] = &[
    ExecutionMode::FPFastMathDefault,
    ExecutionMode::MaxWorkDimINTEL,
    ExecutionMode::MaxWorkgroupSizeINTEL,
    ExecutionMode::MaximumRegistersINTEL,
    ExecutionMode::MaximumRegistersIdINTEL,
    ExecutionMode::NamedMaximumRegistersINTEL,
    ExecutionMode::NoGlobalOffsetINTEL,
    ExecutionMode::NumSIMDWorkitemsINTEL,
    ExecutionMode::RegisterMapInterfaceINTEL,
    ExecutionMode::SchedulerTargetFmaxMhzINTEL,
    ExecutionMode::StreamingInterfaceINTEL,
];

impl Reader<'_> {
    pub(super) fn define_kernels(&mut self) -> Result<()> {
        self.list_entry_points(ExecutionMode::Initializer, constructors::AT_START)?;
        self.list_entry_points(ExecutionMode::Finalizer, constructors::AT_END)?;
        for (id, name) in std::mem::take(&mut self.preamble.entry_points) {
            let blame = |reason| format!("SPIR-V instruction OpEntryPoint '{name}': {reason}");
            let is_free = !name.is_empty() && !name.starts_with("llvm.") && self.module.function(&name).is_none();
            require(is_free && self.module.global(&name).is_none(), || blame("the name is reserved or taken".into()))?;
            if let Err(reason) = self.define_kernel(id, &name) {
                let obstacle = self.lacking.excuse(blame(reason))?;
                // There is no kernel yet if it is the types of its parameters that the device lacks.
                let stand_in = || entry::kernel_without_arguments(self.module, self.target, &name);
                let kernel = self.module.function(&name).unwrap_or_else(stand_in);
                obstacles::replace_body(self.module, kernel, &obstacle);
            }
        }
        Ok(())
    }

    /// Takes the entry points that have this execution mode, which are no kernels, and makes LLVM's `list` of them.
    fn list_entry_points(&mut self, mode: ExecutionMode, list: &str) -> Result<()> {
        let modes = &self.preamble.execution_modes;
        let has_mode =
            |(id, _): &mut (Id, String)| modes.get(id).into_iter().flatten().any(|words| words.0 == [mode as u32]);
        let taken: Vec<_> = self.preamble.entry_points.extract_if(.., has_mode).collect();
        let mut functions = Vec::new();
        for (id, name) in taken {
            let function = self.function(id).ok().filter(|function| function.parameters().is_empty());
            functions
                .push(function.ok_or_else(|| format!("the {mode:?} '{name}' is not a function without parameters"))?);
        }
        constructors::add_list(self.module, list, &functions);
        Ok(())
    }

    fn define_kernel(&self, id: Id, name: &str) -> Result<()> {
        let function = self.functions.get(&id).filter(|function| !function.value.is_declaration());
        let function = function.ok_or_else(|| format!("%{id} is not a function with a body"))?;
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
            // The devices do these anyway.
            Some(ExecutionMode::RoundingModeRTE | ExecutionMode::SignedZeroInfNanPreserve) => return Ok(()),
            Some(ExecutionMode::DenormPreserve) if !self.input.options.math.denormals_are_zero => return Ok(()),
            Some(hint) if HINTS.contains(&hint) => return Ok(()),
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
