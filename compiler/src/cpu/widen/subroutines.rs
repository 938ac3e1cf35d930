//! Gives each subroutine a wide form, which runs for a whole vector of work-items, and emits the calls of it.
//!
//! The wide form takes the lanes that call it, the vector's record, and then the parts of each parameter's shape. It
//! returns the parts of its result in a struct.

use std::collections::HashMap;

use super::{Present, Vector, Wide, Widener};
use crate::cpu::analysis::{Analysis, Shape};
use crate::cpu::frame::{Frame, Group, WideSubroutine};
use crate::cpu::ir::{PURE, calls_pure_subroutine};
use crate::llvm::{Builder, Module, Place, Type, TypeKind, Value};

/// Adds the wide forms of the subroutines of the kernel that `frame` is for, and returns them by their scalar functions.
pub fn widen_all(module: &Module, kernel: &Analysis, frame: &Frame, width: u32) -> HashMap<Value, WideSubroutine> {
    let mut done = HashMap::new();
    for analysis in &kernel.subroutines {
        let scalar = analysis.flow.function();
        let parameters: Vec<_> = scalar.parameters().into_iter().map(|it| analysis.shapes.of(it)).collect();
        let parts = |(shape, parameter): (&Shape, Value)| shape.parts(parameter.ty(), width, analysis.layout);
        let mut types = vec![Type::int(1).vector(width), Type::pointer(0)];
        types.extend(parameters.iter().zip(scalar.parameters()).flat_map(parts));
        let TypeKind::Function { result, .. } = scalar.content_type().kind() else { unreachable!() };
        let results =
            if result.is_void() { Vec::new() } else { result_shape(width).parts(result, width, kernel.layout) };

        let name = scalar.name();
        scalar.set_name("");
        let function = module.add_function(&name, Type::function(Type::structure(&results, false), &types));
        function.make_internal();
        function.take_lines_of(scalar);
        if scalar.text_attribute(PURE).is_some() {
            ["memory", "willreturn"].iter().for_each(|it| function.add_attribute(Place::Function, it, 0));
        }
        if scalar.has_attribute(Place::Function, "cold") {
            function.add_attribute(Place::Function, "cold", 0);
        }
        let own_frame = frame.of_subroutine(function, done.clone());
        emit_body(analysis, &own_frame, width, &results);
        done.insert(scalar, WideSubroutine { function, parameters });
    }
    done
}

fn result_shape(width: u32) -> Shape {
    if width == 1 { Shape::Uniform } else { Shape::Varying }
}

fn emit_body(analysis: &Analysis, frame: &Frame, width: u32, results: &[Type]) {
    let builder = Builder::at_end(frame.start);
    let mut given = frame.function.parameters().into_iter();
    let [callers, record] = [0; 2].map(|_| given.next().expect("every wide form has these parameters"));
    let gather = |parameter: Value| {
        let shape = analysis.shapes.of(parameter);
        let count = shape.parts(parameter.ty(), width, analysis.layout).len();
        (parameter, Wide::from_parts(shape, given.by_ref().take(count).collect()))
    };
    let parameters = analysis.flow.function().parameters().into_iter().map(gather).collect();
    // Whatever asks for ids is inlined, so none are needed here.
    let unknown = Type::int(64).poison();
    let group = Group { id: [unknown; 3], size: [unknown; 3], origin: [unknown; 3] };
    let local_id = [unknown; 3].map(Wide::Uniform);
    let vector = Vector { width, first: unknown, local_id, present: Present::Callers(callers), record };

    let mut widener = Widener::new(&builder, analysis, frame, &group, &vector, parameters);
    widener.results = results.iter().map(|&ty| frame.variable(ty)).collect();
    widener.region(0);
    let insert = |whole, (&variable, index): (&Value, u32)| {
        builder.insert_value(whole, builder.load(variable.allocated_type(), variable), index)
    };
    builder.ret(Some(widener.results.iter().zip(0..).fold(Type::structure(results, false).poison(), insert)));
}

impl Widener<'_> {
    pub(super) fn call_subroutine(&self, call: Value, arguments: &[Wide]) -> Wide {
        let builder = self.builder;
        let callee = &self.frame.subroutines[&call.callee().expect("a direct call")];
        // All lanes would compute the same, so any of them has the result, whichever lanes are active.
        let is_uniform = calls_pure_subroutine(call) && self.analysis.shapes.is_uniform(call) && self.width > 1;
        let mut parts = vec![if is_uniform { self.mask_type().constant(-1) } else { self.active_lanes() }];
        parts.push(self.vector.record);
        for (argument, &shape) in arguments.iter().zip(&callee.parameters) {
            parts.extend(self.reshape(argument.clone(), shape).into_parts());
        }
        let returned = builder.call(callee.function, &parts);
        let TypeKind::Struct { fields } = returned.ty().kind() else { unreachable!() };
        let mut results = (0..fields.len() as u32).map(|index| builder.extract_value(returned, index));
        match call.ty() {
            ty if ty.is_void() => Wide::Varying(Vec::new()),
            ty if is_uniform => {
                let mut first_lanes = results.map(|lanes| builder.extract_element(lanes, Value::i32(0)));
                Wide::Uniform(self.put_together(ty, &mut first_lanes))
            }
            _ => Wide::from_parts(result_shape(self.width), results.by_ref().collect()),
        }
    }

    /// A subroutine has one return, at which all its lanes have met again.
    pub(super) fn note_result(&mut self, end: Value) {
        if let Some(result) = end.operands().next() {
            let result = self.get(result);
            let parts = self.reshape(result, result_shape(self.width)).into_parts();
            parts.into_iter().zip(&self.results).for_each(|(part, &variable)| _ = self.builder.store(part, variable));
        }
    }
}
