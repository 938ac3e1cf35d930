//! Calls from a checked kernel to the driver's [`Runtime`].
//!
//! Each goes through a small subroutine, which the widener calls for one lane after another.

use std::collections::HashMap;
use std::mem::offset_of;

use amdocl_abi::check::{RUNTIME_SYMBOL, Runtime};

use super::insertion::at_start;
use crate::cpu::work_item::item;
use crate::llvm::{Builder, Module, Type, Value};

pub struct Calls<'a> {
    module: &'a Module,
    table: Value,
}

impl<'a> Calls<'a> {
    pub fn new(module: &'a Module) -> Calls<'a> {
        let ty = Type::pointer(0).array((size_of::<Runtime>() / size_of::<usize>()) as u64);
        Calls { module, table: module.add_global(RUNTIME_SYMBOL, ty, 0, Some(ty.zero()), false) }
    }

    /// Calls the function at the offset `field` of the table, which returns nothing.
    pub fn make(&self, builder: &Builder, field: usize, arguments: &[Value]) {
        self.ask(builder, field, Type::void(), arguments);
    }

    pub fn ask(&self, builder: &Builder, field: usize, result: Type, arguments: &[Value]) -> Value {
        let function = self.module.function(&caller_name(field)).unwrap_or_else(|| {
            self.define(&caller_name(field), result, arguments, |builder, function| {
                let target = builder.load(Type::pointer(0), builder.offset(self.table, Value::i64(field as i64)));
                builder.call_through(function.content_type(), target, &function.parameters())
            })
        });
        builder.call(function, arguments)
    }

    /// The running work-item's linear local id, computed at the start of `function`.
    pub fn linear_id(&self, function: Value) -> Value {
        let builder = at_start(function);
        if function != item(self.module) {
            return self.ask(&builder, offset_of!(Runtime, entered), Type::int(32), &[]);
        }
        let inward = |outer, d| {
            builder.add(builder.mul(outer, self.query(&builder, "local_size", d)), self.query(&builder, "local_id", d))
        };
        builder.resize([1, 0].into_iter().fold(self.query(&builder, "local_id", 2), inward), Type::int(32), false)
    }

    fn query(&self, builder: &Builder, name: &str, dimension: usize) -> Value {
        let ty = Type::function(Type::int(64), &[]);
        builder.call(self.module.declare(&format!("__amdocl_{name}_{dimension}"), ty), &[])
    }

    /// Only the work-item function knows its id, so it gives that to the driver with each call that may be refused.
    pub fn name_work_item(&self, subroutines: &[Value]) {
        let refuse = self.module.function(&caller_name(offset_of!(Runtime, refuse)));
        let mut wrappers = HashMap::new();
        for call in item(self.module).instructions() {
            let may_refuse = |callee: &Value| Some(*callee) == refuse || subroutines.contains(callee);
            let Some(callee) = call.callee().filter(may_refuse) else { continue };
            let builder = Builder::before(call);
            let id = [0, 1, 2].map(|d| self.query(&builder, "global_id", d));
            let arguments = [&id[..], &call.arguments()].concat();
            let wrapper = *wrappers.entry(callee).or_insert_with(|| {
                self.define("check.call", call.ty(), &arguments, |builder, wrapper| {
                    let parameters = wrapper.parameters();
                    self.make(builder, offset_of!(Runtime, enter), &parameters[..id.len()]);
                    let inner = builder.copy(call, &parameters[id.len()..]);
                    inner.clear_metadata();
                    inner.set_location(None);
                    inner
                })
            });
            let wrapped = builder.call(wrapper, &arguments);
            if !call.ty().is_void() {
                call.replace_uses_with(wrapped);
            }
            call.erase();
        }
    }

    /// A function that takes values like `arguments`, and returns what `body` makes.
    fn define(&self, name: &str, result: Type, arguments: &[Value], body: impl Fn(&Builder, Value) -> Value) -> Value {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let function = self.module.add_function(name, Type::function(result, &parameters));
        function.make_internal();
        let builder = Builder::at_end(function.append_block(""));
        builder.ret(Some(body(&builder, function)).filter(|_| !result.is_void()));
        function
    }
}

fn caller_name(field: usize) -> String {
    format!("check.runtime.{field}")
}
