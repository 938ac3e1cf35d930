//! Program-scope variables, as one block that the driver allocates and all of a program's kernels share.
//!
//! Each kernel has its own code, and its own copy of the constants that it reads. A constant joins the block only when
//! its address must be the same everywhere: when it points into the block, or the block points at it.

use std::collections::{HashMap, HashSet};

use amdocl_abi::program::Variables;

use crate::conventions;
use crate::llvm::{Builder, Layout, Module, Opcode, Type, TypeKind, Value};

/// The `global` address space, on both targets.
pub(super) const GLOBAL: u32 = 1;

/// The most bytes of the block that may need an initial value other than zero.
const MAX_INITIALIZED_BYTES: u64 = 1 << 30;

pub(super) fn is_writable(global: Value) -> bool {
    global.ty().address_space() == Some(GLOBAL) && !global.is_read_only()
}

pub struct Block {
    layout: Layout,
    offsets: HashMap<Value, u64>,
    bytes: u64,
    alignment: u64,
}

impl Block {
    /// Reads no function, and gives one answer for one module.
    pub fn of(module: &Module) -> Block {
        let mut block = Block { layout: module.layout(), offsets: HashMap::new(), bytes: 0, alignment: 1 };
        let members = members(module);
        let mut ordered: Vec<_> = module.globals().filter(|global| members.contains(global)).collect();
        // Zeros go last, where they need not be stored.
        ordered.sort_by_key(|member| member.initializer().is_none_or(is_blank));
        for member in ordered {
            let alignment = u64::from(member.alignment().max(block.layout.alignment(member.content_type())));
            let offset = block.bytes.next_multiple_of(alignment);
            block.offsets.insert(member, offset);
            block.bytes = offset + block.layout.size(member.content_type());
            block.alignment = block.alignment.max(alignment);
        }
        block
    }

    pub fn offsets_by_name(&self) -> HashMap<String, u64> {
        self.offsets.iter().map(|(member, &offset)| (member.name(), offset)).collect()
    }

    pub fn describe(&self) -> Result<Variables, String> {
        let mut variables = Variables { bytes: self.bytes, alignment: self.alignment, ..Variables::default() };
        for (member, &offset) in &self.offsets {
            let written = member.initializer().and_then(|content| self.write(content, offset, &mut variables));
            written.ok_or_else(|| format!("the initial value of '{}' cannot be stored", member.name()))?;
        }
        variables.relocations.sort_unstable();
        Ok(variables)
    }

    fn write(&self, constant: Value, at: u64, variables: &mut Variables) -> Option<()> {
        if is_blank(constant) {
            return Some(());
        }
        let count = match constant.ty().kind() {
            TypeKind::Struct { fields } => fields.len() as u64,
            TypeKind::Array { count, .. } => count,
            TypeKind::Vector { count, .. } => count.into(),
            _ => {
                let (bits, is_relative) = self.evaluate(constant)?;
                let size = self.layout.stored_size(constant.ty());
                let end = Some(at + size).filter(|&end| end <= MAX_INITIALIZED_BYTES && (size == 8 || !is_relative))?;
                variables.initial.resize(variables.initial.len().max(end as usize), 0);
                variables.initial[at as usize..end as usize].copy_from_slice(bits.to_le_bytes().get(..size as usize)?);
                variables.relocations.extend(is_relative.then_some(at));
                return Some(());
            }
        };
        let is_struct = matches!(constant.ty().kind(), TypeKind::Struct { .. });
        (0..u32::try_from(count).ok()?).try_for_each(|index| {
            let member = constant.member(index)?;
            let offset = match is_struct {
                true => self.layout.field_offset(constant.ty(), index),
                false => u64::from(index) * self.layout.size(member.ty()),
            };
            self.write(member, at + offset, variables)
        })
    }

    /// The bits of a scalar, and whether they are an offset into the block.
    fn evaluate(&self, scalar: Value) -> Option<(i64, bool)> {
        if let Some(&offset) = self.offsets.get(&scalar) {
            return Some((offset as i64, true));
        }
        if !scalar.is_constant_expression() {
            return if is_blank(scalar) { Some((0, false)) } else { Some((scalar.bits()?, false)) };
        }
        let (base, is_relative) = self.evaluate(scalar.operand(0))?;
        match scalar.constant_opcode() {
            // The null of amdgcn's 32-bit spaces is all ones.
            Opcode::AddrSpaceCast if self.layout.size(scalar.ty()) == 4 => Some((-1, false)),
            Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr => Some((base, is_relative)),
            Opcode::Add => Some((base.wrapping_add(scalar.operand(1).as_int()?), is_relative)),
            Opcode::Gep => Some((base.wrapping_add(self.gep_offset(scalar)?), is_relative)),
            _ => None,
        }
    }

    fn gep_offset(&self, gep: Value) -> Option<i64> {
        let (mut ty, mut offset) = (gep.gep_type().array(0), 0i64);
        for index in gep.operands().skip(1) {
            let index = index.as_int()?;
            let (member, step) = match ty.kind() {
                TypeKind::Struct { fields } => {
                    (fields[index as usize], self.layout.field_offset(ty, index as u32) as i64)
                }
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                    (element, index.wrapping_mul(self.layout.size(element) as i64))
                }
                _ => return None,
            };
            (ty, offset) = (member, offset.wrapping_add(step));
        }
        Some(offset)
    }
}

fn is_blank(constant: Value) -> bool {
    constant.is_undefined() || constant == constant.ty().zero()
}

/// The writable variables, and all that initial values tie to them in either direction.
fn members(module: &Module) -> HashSet<Value> {
    let mut pending: Vec<_> = module.globals().filter(|&global| is_writable(global)).collect();
    let [mut members, mut parts, mut wholes] = [(); 3].map(|()| HashSet::new());
    while let Some(member) = pending.pop() {
        if members.insert(member) {
            pending.extend(nearest_variables(member, &mut parts, |constant| constant.operands().collect()));
            pending.extend(nearest_variables(member, &mut wholes, Value::users));
        }
    }
    members
}

/// The variables that `step` leads to through constants. These share their parts, so there may be exponentially many ways
/// to one, and only the first is taken.
fn nearest_variables(start: Value, seen: &mut HashSet<Value>, step: fn(Value) -> Vec<Value>) -> Vec<Value> {
    let (mut pending, mut found) = (vec![start], Vec::new());
    while let Some(constant) = pending.pop() {
        for next in
            step(constant).into_iter().filter(|&next| next.is_constant() && !next.is_function() && seen.insert(next))
        {
            if next.is_global_variable() { found.push(next) } else { pending.push(next) }
        }
    }
    found
}

/// Replaces the variables named in `offsets` with places in the block, which `__amdocl_variables` finds.
pub fn address_through_block(module: &Module, offsets: &HashMap<String, u64>) {
    let members: Vec<_> = module.globals().filter_map(|global| Some((global, *offsets.get(&global.name())?))).collect();
    if members.is_empty() {
        return;
    }
    let offsets: HashMap<_, _> = members.into_iter().collect();
    let find_block = module.declare("__amdocl_variables", Type::function(Type::pointer(GLOBAL), &[]));
    if module.functions().any(|function| function.calling_convention() == conventions::SPIR_KERNEL) {
        find_block.set_calling_convention(conventions::SPIR_FUNCTION);
    }
    for function in module.functions() {
        crate::rebase::replace_globals(function, |builder: &Builder, global| {
            let offset = Value::i64(*offsets.get(&global)? as i64);
            let address = builder.offset(builder.call(find_block, &[]), offset);
            Some(builder.cast(Opcode::AddrSpaceCast, address, global.ty()))
        });
    }
    offsets.into_keys().for_each(Value::erase);
}
