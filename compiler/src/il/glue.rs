//! Calls from translated code into the built-in library.
//!
//! Each distinct use becomes a one-line function in OpenCL C, and clang compiles them together at the end. So clang
//! alone picks overloads and mangles names, as it does for source, and a call with operands of the wrong types gets its
//! diagnostic.

use std::collections::HashMap;
use std::fmt::Write;

use amdocl_abi::il::Il;
use amdocl_abi::options::{Language, Math, Options};
use amdocl_abi::protocol::Source;
use amdocl_abi::target::Target;
use amdocl_shim::Report;

use super::space::Space;
use crate::library::handles;
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Type, TypeKind, Value};
use crate::program::type_name;
use crate::source::{self, Lines};

/// What the glue itself needs, whatever the device lets source use.
const FEATURES: &[&str] = &[
    "cl_intel_subgroups",
    "cl_khr_fp16",
    "__opencl_c_generic_address_space",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_atomic_scope_all_devices",
];

const PROLOGUE: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";

/// A value, with what its LLVM type leaves unsaid.
#[derive(Clone, Copy)]
pub struct Argument {
    pub value: Value,
    /// Of an integer, or of the integer that a pointer points to.
    pub signed: bool,
    pub points_to: Option<(Space, Type)>,
}

impl Argument {
    pub fn signed(value: Value) -> Argument {
        Argument { value, signed: true, points_to: None }
    }
}

pub struct Glue<'a> {
    module: &'a Module,
    target: &'a Target,
    source: String,
    /// By their text, less the name.
    functions: HashMap<String, Value>,
}

impl<'a> Glue<'a> {
    pub fn new(module: &'a Module, target: &'a Target) -> Glue<'a> {
        Glue { module, target, source: PROLOGUE.into(), functions: HashMap::new() }
    }

    /// Evaluates `expression`, in which the arguments are `a0`, `a1` and so on. Booleans are `int`s there: 0 or -1 going
    /// in, and anything coming out. A diagnostic names `origin`.
    pub fn evaluate(
        &mut self,
        builder: &Builder,
        origin: &str,
        expression: &str,
        arguments: &[Argument],
        result: Type,
    ) -> Result<Value, String> {
        self.evaluate_on(builder, origin, expression, &[], arguments, result)
    }

    /// As [`Glue::evaluate`], with handles `h0`, `h1` and so on. Each comes as its type in OpenCL C and its pointer.
    pub fn evaluate_on(
        &mut self,
        builder: &Builder,
        origin: &str,
        expression: &str,
        handles: &[(&str, Value)],
        arguments: &[Argument],
        result: Type,
    ) -> Result<Value, String> {
        let handles = handles.iter().enumerate().map(|(index, &(ty, value))| (value, format!("{ty} h{index}")));
        let (mut values, mut parameters): (Vec<_>, Vec<_>) = handles.unzip();
        for (index, &Argument { value, signed, points_to }) in arguments.iter().enumerate() {
            let (value, ty) = match points_to {
                Some((space, pointee)) => (
                    builder.cast(Opcode::AddrSpaceCast, value, Type::pointer(space.number(self.target))),
                    format!("{} {} *", space.keyword(), type_name(pointee, signed)),
                ),
                None => {
                    let wide = without_booleans(value.ty());
                    (builder.cast(Opcode::SExt, value, wide), number_name(wide, signed || wide != value.ty())?)
                }
            };
            values.push(value);
            parameters.push(format!("{ty} a{index}"));
        }
        let returned = without_booleans(result);
        let (returns, body) = match returned.kind() {
            TypeKind::Void => ("void".into(), expression.into()),
            TypeKind::Vector { .. } => {
                let name = number_name(returned, true)?;
                (name.clone(), format!("return __builtin_convertvector({expression}, {name})"))
            }
            _ => (number_name(returned, true)?, format!("return {expression}")),
        };
        let rest = format!("({}) {{ {body}; }}", parameters.join(", "));

        let name = format!("__amdocl_glue_{}", self.functions.len());
        let function = *self.functions.entry(format!("{returns}{rest}")).or_insert_with(|| {
            _ = writeln!(self.source, "#line 1 \"{origin}\"\n{returns} {name}{rest}");
            let types: Vec<_> = values.iter().map(|value| value.ty()).collect();
            let function = self.module.add_function(&name, Type::function(returned, &types));
            function.set_calling_convention(super::convention(self.target));
            function
        });
        let value = builder.call(function, &values);
        Ok(if returned == result { value } else { builder.compare(IntPredicate::LLVMIntNE, value, returned.zero()) })
    }

    /// Checks the module, and defines in it the functions that were used.
    pub fn finish(self, input: &Il) -> Result<(), String> {
        self.module.verify().map_err(|faults| format!("the module is not valid: {faults}"))?;
        if self.functions.is_empty() {
            return Ok(());
        }
        let math = Math { single_precision_constants: false, ..input.options.math };
        let options = Options { language: Some(Language::C(300)), math, no_warnings: true, ..Options::default() };
        let mut source = Source {
            text: self.source.into_bytes().into(),
            headers: Vec::new(),
            options,
            dialect: input.dialect.clone(),
        };
        source.dialect.features.extend(FEATURES.iter().map(|&feature| feature.into()));
        let mut report = Report::default();
        let compiled = source::compile("<built-ins>", &source, self.target, Lines::AsAsked, &mut report);
        let names: Vec<_> = self.functions.values().map(|function| function.name()).collect();
        self.module.link(handles::lower(compiled.map_err(|_| {
            let errors: Vec<_> = report.log.lines().filter(|line| line.contains("error: ")).collect();
            format!("the device has no built-in for these operands:\n{}", errors.join("\n"))
        })?)?)?;
        names.iter().filter_map(|name| self.module.function(name)).for_each(Value::make_internal);
        Ok(())
    }
}

/// `name(a0, a1, ...)`.
pub fn call_text(name: &str, count: usize) -> String {
    format!("{name}({})", (0..count).map(|index| format!("a{index}")).collect::<Vec<_>>().join(", "))
}

/// An asynchronous copy that is over when it returns, so that translated code needs no events.
pub fn finished_copy(call: &str) -> String {
    format!("event_t copy = {call}; wait_group_events(1, &copy)")
}

fn without_booleans(ty: Type) -> Type {
    if ty.scalar() == Type::int(1) { ty.with_scalar(Type::int(32)) } else { ty }
}

fn number_name(ty: Type, signed: bool) -> Result<String, String> {
    Some(type_name(ty, signed)).filter(|name| name != "void").ok_or_else(|| format!("expected a number, found {ty:?}"))
}
