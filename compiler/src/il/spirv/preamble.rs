//! What a module says before its types: entry points, names and decorations.

use std::collections::{HashMap, HashSet};

use spirv::{AddressingModel, Decoration, ExecutionModel, LinkageType, MemoryModel, Op};

use super::operation::{Instruction, Words, require};
use super::{Id, Result};

#[derive(Default)]
pub struct Preamble<'a> {
    has_memory_model: bool,
    /// Instruction sets that only describe the code.
    pub ignored_sets: HashSet<Id>,
    pub opencl_sets: HashSet<Id>,
    /// The function and name of each kernel.
    pub entry_points: Vec<(Id, String)>,
    pub kernel_names: HashSet<String>,
    pub execution_modes: HashMap<Id, Vec<Words<'a>>>,
    pub names: HashMap<Id, String>,
    /// llvm-spirv keeps the source's words for kernel arguments in strings of the form `what.kernel.first,second,`.
    pub argument_words: HashMap<String, String>,
    /// Each starts with its kind.
    decorations: HashMap<Id, Vec<Words<'a>>>,
    groups_joined: HashMap<Id, Vec<Id>>,
}

impl<'a> Preamble<'a> {
    /// False if the instruction belongs elsewhere.
    pub fn take(&mut self, Instruction { op, operands, .. }: Instruction<'a>) -> Result<bool> {
        let (first, rest) = (operands.get(0), operands.skip(1));
        match op {
            // These were checked before anything else was read.
            Op::Capability => {}
            Op::MemoryModel => {
                let is_ours = operands.0 == [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32];
                require(is_ours, || "the device needs Physical64 addressing and the OpenCL memory model".into())?;
                self.has_memory_model = true;
            }
            Op::ExtInstImport => match rest.string()?.0.as_str() {
                "OpenCL.std" => _ = self.opencl_sets.insert(first?),
                "DebugInfo" | "OpenCL.DebugInfo.100" | "SPIRV.debug" => _ = self.ignored_sets.insert(first?),
                set if set.starts_with("NonSemantic.") => _ = self.ignored_sets.insert(first?),
                set => return Err(format!("the device lacks the instruction set '{set}'")),
            },
            Op::EntryPoint => {
                require(first? == ExecutionModel::Kernel as u32, || "the entry point is not a kernel".into())?;
                let name = rest.skip(1).string()?.0;
                self.kernel_names.insert(name.clone());
                self.entry_points.push((rest.get(0)?, name));
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_modes.entry(first?).or_default().push(rest),
            Op::Name => _ = self.names.insert(first?, rest.string()?.0),
            Op::String => {
                let text = rest.string()?.0;
                self.argument_words.extend(text.rsplit_once('.').map(|(key, words)| (key.into(), words.into())));
            }
            Op::Decorate | Op::DecorateId => self.decorations.entry(first?).or_default().push(rest),
            Op::GroupDecorate => {
                let group = first?;
                rest.0.iter().for_each(|&member| self.groups_joined.entry(member).or_default().push(group));
            }
            // An extension matters only through its capabilities, and no decoration of a member changes a kernel.
            Op::Extension | Op::DecorationGroup | Op::DecorateString => {}
            Op::MemberDecorate | Op::MemberDecorateString | Op::GroupMemberDecorate => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn check_complete(&self) -> Result<()> {
        require(self.has_memory_model, || "the SPIR-V module has no OpMemoryModel".into())
    }

    /// The operands of each decoration of this kind on `id`.
    pub fn decorations(&self, id: Id, kind: Decoration) -> impl Iterator<Item = Words<'a>> {
        let holders = std::iter::once(id).chain(self.groups_joined.get(&id).into_iter().flatten().copied());
        let all = holders.filter_map(|holder| self.decorations.get(&holder)).flatten();
        all.filter(move |words| words.0.first() == Some(&(kind as u32))).map(|words| words.skip(1))
    }

    pub fn has(&self, id: Id, kind: Decoration) -> bool {
        self.decorations(id, kind).next().is_some()
    }

    /// The operand of a decoration that has one.
    pub fn number(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id, kind).next()?.get(0).ok()
    }

    pub fn has_attribute(&self, parameter: Id, attribute: spirv::FunctionParameterAttribute) -> bool {
        self.decorations(parameter, Decoration::FuncParamAttr).any(|words| words.0 == [attribute as u32])
    }

    pub fn linkage(&self, id: Id) -> Result<Option<(String, LinkageType)>> {
        let Some(words) = self.decorations(id, Decoration::LinkageAttributes).next() else { return Ok(None) };
        let (mut name, rest) = words.string()?;
        // llvm-spirv leaves the declarations of intrinsics that it has replaced. They must not become intrinsics again.
        if name.starts_with("llvm.") {
            name.insert(0, '_');
        }
        Ok(Some((name, LinkageType::from_u32(rest.get(0)?).ok_or("its kind of linkage is unknown")?)))
    }
}

/// Producers write 0 for an alignment that they do not know, and LLVM 22 extends the sign of 128.
pub fn checked_alignment(word: u32) -> Result<u32> {
    let bytes = (word as i32).unsigned_abs().max(1);
    Some(bytes).filter(|bytes| bytes.is_power_of_two()).ok_or_else(|| format!("{word} is no alignment"))
}
