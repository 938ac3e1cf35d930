//! Links the built-in library into a program.
//!
//! The library (`compiler/library/`) is embedded as many small pieces of bitcode with an index by name, so the cost of
//! linking follows what a kernel calls rather than the library's size. It holds element-wise functions for scalars
//! alone; their vector overloads are made here.

pub mod handles;
mod index;
mod mangling;
mod printf;
mod queries;
mod widen;

use std::collections::{BTreeMap, HashSet};

use amdocl_abi::target::Target;

use crate::conventions::BUILT_IN;
use crate::llvm::{Module, Value};
use index::Index;
use mangling::Overload;
pub use queries::GROUP_SCRATCH;

/// Whether [`link`] supplies the function of this mangled name.
pub fn defines(name: &str, target: &Target) -> bool {
    name == printf::NAME || source_of(name, Index::of(target)).is_some()
}

/// Defines every built-in that `module` calls, with internal linkage. On the CPU, the primitives stay undefined.
pub fn link(module: &Module, target: &Target, sub_group_size: u32) -> Result<(), String> {
    let index = Index::of(target);
    let mut own = HashSet::new();
    for symbol in symbols(module).filter(|symbol| !symbol.is_declaration()) {
        // A program may have its own version of a built-in, which the library must not call.
        let name = symbol.name();
        if source_of(&name, index).is_some() {
            symbol.set_name(&format!("program.{name}"));
        }
        own.insert(symbol.name());
    }

    printf::lower(module, target)?;
    relax(module, index);
    while link_missing(module, index)? {}
    queries::answer(module, target, sub_group_size);
    for function in module.functions().filter(|function| function.is_declaration()) {
        let name = function.name();
        match source_of(&name, index).and_then(|scalar| module.function(&scalar)) {
            Some(scalar) => widen::define(function, scalar)?,
            None if name.starts_with("_Z") && !function.users().is_empty() => {
                return Err(format!("the built-in library has no function {name}"));
            }
            None => {}
        }
    }

    for symbol in symbols(module).filter(|symbol| !symbol.is_declaration() && !own.contains(&symbol.name())) {
        symbol.make_internal();
        if symbol.is_function() {
            symbol.set_text_attribute(BUILT_IN, "");
        }
    }
    Ok(())
}

fn symbols(module: &Module) -> impl Iterator<Item = Value> {
    module.functions().chain(module.globals())
}

/// The library's symbol that provides `name`: itself, or the scalar function that it is made from.
fn source_of(name: &str, index: &Index) -> Option<String> {
    if index.find(name).is_some() {
        return Some(name.to_owned());
    }
    let overload = Overload::parse(name)?;
    [overload.element_name(), overload.scalar_name()].into_iter().find(|scalar| index.find(scalar).is_some())
}

/// Sends calls that may be approximate, as under `-cl-fast-relaxed-math`, to the faster version where there is one.
fn relax(module: &Module, index: &Index) {
    for function in module.functions().filter(|function| function.is_declaration()) {
        let relaxed = mangling::relaxed_name(&function.name()).filter(|name| source_of(name, index).is_some());
        let Some(name) = relaxed else { continue };
        for call in function.users().into_iter().filter(|call| call.callee() == Some(function) && call.is_approximate())
        {
            let relaxed = module.declare(&name, function.content_type());
            relaxed.set_calling_convention(function.calling_convention());
            call.set_operand(call.operand_count() - 1, relaxed);
        }
        if function.users().is_empty() {
            function.erase();
        }
    }
}

/// Links what the module now lacks, and tells whether there was any. What comes in may lack more.
fn link_missing(module: &Module, index: &Index) -> Result<bool, String> {
    let is_defined = |name: &str| module.function(name).is_some_and(|function| !function.is_declaration());
    let mut wanted = BTreeMap::<usize, HashSet<String>>::new();
    for symbol in symbols(module).filter(|symbol| symbol.is_declaration()) {
        if let Some(name) = source_of(&symbol.name(), index).filter(|name| !is_defined(name)) {
            wanted.entry(index.find(&name).expect("a source is in the index")).or_default().insert(name);
        }
    }
    for (&piece, names) in &wanted {
        let piece = Module::from_bitcode_lazily(index.bitcode(piece))?;
        for symbol in symbols(&piece).filter(|symbol| !symbol.is_declaration()) {
            if !names.contains(&symbol.name()) {
                symbol.link_only_if_used();
            }
        }
        module.link(piece)?;
    }
    Ok(!wanted.is_empty())
}

#[cfg(test)]
mod tests;
