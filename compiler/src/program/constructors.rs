//! The constructors and destructors of program-scope variables.
//!
//! Constructors that LLVM can evaluate become initial values. The others become one kernel, and the destructors another.
//! The application sees neither: the driver runs them when it makes the program's variables and when it frees them.

use amdocl_abi::kernel::{CONSTRUCTORS, DESTRUCTORS};
use amdocl_abi::target::Target;

use super::variables::GLOBAL;
use crate::il;
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};

/// LLVM's lists of functions to call first and last. Each entry starts with a priority and the function.
pub const AT_START: &str = "llvm.global_ctors";
pub const AT_END: &str = "llvm.global_dtors";

/// C++ calls this with a destructor and its object, once it has constructed the object.
const REGISTER: &str = "__cxa_atexit";

/// Makes the list [`AT_START`] or [`AT_END`], unless it would be empty.
pub fn add_list(module: &Module, list: &str, functions: &[Value]) {
    const USUAL_PRIORITY: i32 = 65535;
    let pointer = Type::pointer(0);
    let ty = Type::structure(&[Type::int(32), pointer, pointer], false);
    let entry = |&function| ty.aggregate(&[Value::i32(USUAL_PRIORITY), function, pointer.zero()]);
    let entries: Vec<_> = functions.iter().filter_map(entry).collect();
    if !entries.is_empty() {
        let ty = ty.array(entries.len() as u64);
        module.add_global(list, ty, 0, ty.aggregate(&entries), false).append_when_linked();
    }
}

/// Needs: a module as clang left it, with its uses in the order in which they were made.
///
/// Clang passes null in place of an object whose address space is not the default. The shim has annotated those objects,
/// and clang lists the annotations in the order in which it made the calls.
pub fn name_destroyed_objects(module: &Module) -> Result<(), String> {
    let Some(register) = module.function(REGISTER) else { return Ok(()) };
    let annotations = module.global("llvm.global.annotations");
    let mark = module.add_text("amdocl.destroyed");
    let is_ours = |entry: &Value| without_cast(entry.operand(1)).initializer() == mark.initializer();
    let objects: Vec<_> = entries(annotations).filter(is_ours).map(|entry| without_cast(entry.operand(0))).collect();
    mark.erase();
    annotations.into_iter().for_each(Value::erase);

    let calls: Vec<_> = register.users().into_iter().rev().filter(|&call| needs_object(call)).collect();
    if calls.len() != objects.len() {
        return Err("error: only a variable in the global address space can have a destructor\n".into());
    }
    for (call, object) in calls.into_iter().zip(objects) {
        call.set_operand(1, Builder::before(call).cast(Opcode::AddrSpaceCast, object, call.operand(1).ty()));
    }
    Ok(())
}

/// A temporary comes with its address, and for an array clang registers a function of its own that knows the address.
fn needs_object(call: Value) -> bool {
    is_registration(call)
        && call.operand(1) == call.operand(1).ty().zero()
        && !call.operand(0).name().starts_with("__cxx_global_array_dtor")
}

fn is_registration(call: Value) -> bool {
    let arguments = call.callee().filter(|callee| callee.name() == REGISTER).map(|_| call.arguments());
    matches!(arguments.as_deref(), Some(&[destructor, object, _])
        if destructor.is_function() && destructor.parameters().len() == 1 && object.is_constant())
}

/// Needs: a whole program. One that has been through this before is left as it is.
pub(super) fn define_kernels(module: &Module, target: &Target) -> Result<(), String> {
    let registered = Registered::record(module);
    let last = listed(module, AT_END, target);
    if registered.is_some() || !last.is_empty() {
        let builder = define_kernel(module, target, DESTRUCTORS);
        registered.into_iter().for_each(|registered| registered.destroy(&builder));
        last.into_iter().rev().for_each(|function| _ = builder.call(function, &[]));
        builder.ret(None);
    }
    if entries(module.global(AT_START)).next().is_some() {
        module.run_passes("function(sroa),globalopt", None)?;
    }
    let first = listed(module, AT_START, target);
    if !first.is_empty() {
        let builder = define_kernel(module, target, CONSTRUCTORS);
        first.into_iter().for_each(|function| _ = builder.call(function, &[]));
        builder.ret(None);
    }
    Ok(())
}

/// The builder is at the start of the kernel's empty body.
fn define_kernel(module: &Module, target: &Target, name: &str) -> Builder {
    Builder::at_end(il::kernel_without_arguments(module, target, name).append_block(""))
}

/// The functions of a list by their priority. Clang makes kernels of them, and they become ordinary functions.
fn listed(module: &Module, list: &str, target: &Target) -> Vec<Value> {
    let mut entries: Vec<_> = entries(module.global(list)).collect();
    entries.sort_by_key(|entry| entry.operand(0).as_int());
    let is_callable = |function: &Value| function.is_function() && function.parameters().is_empty();
    let functions: Vec<_> = entries.into_iter().map(|entry| entry.operand(1)).filter(is_callable).collect();
    functions.iter().for_each(|function| function.set_calling_convention(il::convention(target)));
    functions
}

fn entries(list: Option<Value>) -> impl Iterator<Item = Value> {
    let entries = list.and_then(Value::initializer).into_iter().flat_map(Value::operands);
    entries.filter(|entry| entry.operand_count() >= 2)
}

fn without_cast(constant: Value) -> Value {
    let is_cast = constant.operation() == Some(Opcode::AddrSpaceCast);
    if is_cast { constant.operand(0) } else { constant }
}

/// Objects are destroyed in the reverse of the order in which they were constructed. For a function's `static` objects
/// that order is known only at run time, so each registration takes the next turn.
struct Registered {
    /// A variable that holds the last turn that was taken.
    turns: Value,
    objects: Vec<Object>,
}

struct Object {
    address: Value,
    destructor: Value,
    /// A variable, which holds 0 until the object is constructed.
    turn: Value,
}

impl Registered {
    /// Replaces the registrations. One that names no object, as in a binary from 0.3.0, stays a call of an undefined
    /// function.
    fn record(module: &Module) -> Option<Registered> {
        let is_whole = |&call: &Value| is_registration(call) && !needs_object(call);
        let calls: Vec<_> = module.function(REGISTER)?.users().into_iter().filter(is_whole).collect();
        let int = Type::int(32);
        let variable = |name| module.add_global(name, int, GLOBAL, Some(int.zero()), false);
        let turns = calls.first().map(|_| variable("amdocl.turns"))?;
        let replace = |call: Value| {
            let object = Object {
                address: without_cast(call.operand(1)),
                destructor: call.operand(0),
                turn: variable("amdocl.turn"),
            };
            let builder = Builder::before(call);
            let next = builder.add(builder.load(int, turns), Value::i32(1));
            builder.store(next, object.turn);
            builder.store(next, turns);
            call.replace_uses_with(call.ty().zero());
            call.erase();
            object
        };
        Some(Registered { turns, objects: calls.into_iter().map(replace).collect() })
    }

    /// Counts the turns down, and calls the destructor of each object whose turn it is.
    fn destroy(self, builder: &Builder) {
        let (int, before) = (Type::int(32), builder.block());
        let new_block = || before.function().append_block("");
        let (last, head, body, after) = (builder.load(int, self.turns), new_block(), new_block(), new_block());
        builder.jump(head);
        builder.move_to_end(head);
        let turn = builder.phi(int, &[(last, before)]);
        builder.branch(builder.compare(IntPredicate::LLVMIntNE, turn, int.zero()), body, after);
        builder.move_to_end(body);
        for Object { address, destructor, turn: own_turn } in self.objects {
            let (call, next) = (new_block(), new_block());
            builder.branch(builder.compare(IntPredicate::LLVMIntEQ, builder.load(int, own_turn), turn), call, next);
            builder.move_to_end(call);
            builder.call(destructor, &[builder.cast(Opcode::AddrSpaceCast, address, destructor.parameters()[0].ty())]);
            builder.jump(next);
            builder.move_to_end(next);
        }
        turn.add_incoming(builder.sub(turn, Value::i32(1)), builder.block());
        builder.jump(head);
        builder.move_to_end(after);
    }
}
