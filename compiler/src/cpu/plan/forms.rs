//! Rewrites the work-item function into a [`Form`], and lists the forms that are worth a price.

use amdocl_abi::variant::{Form, LONGEST_STEP};

use super::{Planner, frequency};
use crate::cpu::analysis::{Flow, Lanes, PrivateArrays, Shapes};
use crate::cpu::ir::subroutine_called_by;
use crate::cpu::prepare::coalesce::Coalescer;
use crate::cpu::prepare::objects::Objects;
use crate::cpu::prepare::{self, forward, jam, merge, small_indices, unroll};
use crate::cpu::primitive::{Primitive, Query};
use crate::cpu::work_item::item;
use crate::llvm::{Module, Opcode, Value};

/// Larger kernels are not made larger still by jamming or unrolling.
const MOST_INSTRUCTIONS_TO_REPEAT: usize = 400;
const JAMS: [u32; 2] = [2, 4];
/// Elements of 32 bits: one transposed piece, and one cache line.
const UNROLLS: [u32; 2] = [4, 16];

const TIDY: &str = "function(instcombine<no-verify-fixpoint>,gvn<no-pre>,loop-mssa(licm<allowspeculation>),adce)";
const VECTORIZE_LOOPS: &str = "function(loop(indvars),loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg)";

impl Planner<'_> {
    /// Without facts, lanes lie along x, unless the kernel is meant for groups of one column. One that shares local memory
    /// and tells its work-items apart by their y alone must be.
    pub(super) fn usual_axis(&self, item: Value) -> usize {
        let calls = |primitive| item.instructions().any(|call| Primitive::called_by(call) == Some(primitive));
        let asks_id = |dimension| calls(Primitive::Query(Query::LocalId, dimension));
        let is_column = match self.group_size() {
            Some([x, y, _]) => x == 1 && y > 1,
            None => calls(Primitive::Barrier) && asks_id(1) && !asks_id(0),
        };
        is_column.into()
    }

    pub(super) fn basic_forms(&self, item: Value) -> Vec<Form> {
        let usual = self.usual_axis(item);
        let mut forms = vec![Form::as_written(usual)];
        if let Some(facts) = self.facts.filter(|_| !self.keeps_order) {
            let is_long = |&axis: &usize| axis != usual && self.row_length(axis).is_none_or(|length| length >= 4);
            forms.extend((0..3).filter(is_long).map(Form::as_written));
            let calls_barrier = item.instructions().any(|call| Primitive::called_by(call) == Some(Primitive::Barrier));
            let shares_nothing = !calls_barrier && item.parameters()[1].users().is_empty();
            let is_short = facts
                .group_size
                .is_some_and(|[x, ..]| u64::from(x) < LONGEST_STEP && facts.global_size[0] != Some(x.into()));
            if shares_nothing && is_short && facts.starts_at_zero {
                forms.push(Form { merges_groups: true, ..Form::as_written(0) });
            }
            if item.instructions().count() <= MOST_INSTRUCTIONS_TO_REPEAT {
                forms.push(Form { vectorizes_loops: true, ..Form::as_written(usual) });
            }
        }
        // A built-in that stays a call may return two results as a vector, which is only taken apart.
        let is_pair_of_results = |value: Value| {
            subroutine_called_by(value).is_some()
                && value.users().iter().all(|it| it.opcode() == Some(Opcode::ExtractElement))
        };
        if item.instructions().any(|it| it.ty().lanes().is_some() && !is_pair_of_results(it)) {
            let split =
                forms.iter().filter(|form| !form.vectorizes_loops).map(|&form| Form { splits_vectors: true, ..form });
            forms.extend(split.collect::<Vec<_>>());
        }
        forms
    }

    /// `basic` with its rows jammed, its loops unrolled, or both. Some of these may turn out not to apply.
    pub(super) fn refinements(&self, basic: Form, item: Value) -> Vec<Form> {
        if self.facts.is_none()
            || self.keeps_order
            || basic.vectorizes_loops
            || item.instructions().count() > MOST_INSTRUCTIONS_TO_REPEAT
        {
            return Vec::new();
        }
        let jams = JAMS.into_iter().filter(|&jam| self.rows_divide_by(basic.row_axis(), jam));
        let jammed = jams.flat_map(|jam| [Form { jam, ..basic }, Form { jam, unroll: UNROLLS[0], ..basic }]);
        jammed.chain(UNROLLS.map(|unroll| Form { unroll, ..basic })).collect()
    }

    /// A copy of `written` in `form` and in normal form, or `None` if the kernel has nothing that `form` could change.
    /// `is_wide` says that it will run in more than one lane.
    pub(super) fn rewrite(&self, written: &Module, form: Form, is_wide: bool) -> Result<Option<Module>, String> {
        let (module, machine) = (written.clone(), Some(self.machine));
        if form.merges_groups {
            merge::groups(&module, self.facts.expect("groups are merged by their known size"));
            module.run_passes(TIDY, machine)?;
        }
        if form.splits_vectors {
            prepare::scalarize(&module, self.machine)?;
        } else {
            prepare::rejoin(&module, self.machine)?;
        }
        let applies = (form.jam == 1 || self.jam(&module, form)?)
            && (form.unroll == 1 || self.unroll(&module, form)?)
            && (!form.vectorizes_loops || self.vectorize_loops(&module)?);
        if !applies {
            return Ok(None);
        }
        prepare::normalize(&module, self.machine)?;
        self.mark_small_indices(&module);
        if form.jam > 1 || form.unroll > 1 {
            forward::within_blocks(item(&module), module.layout());
        }
        if is_wide {
            self.with_shapes(&module, form.axis, |_, coalescer| coalescer.join_all(item(&module)))?;
        }
        // What all this has left unused would be priced.
        module.run_passes("function(dce)", machine)?;
        Ok(Some(module))
    }

    fn jam(&self, module: &Module, form: Form) -> Result<bool, String> {
        prepare::simplify_loops(module, self.machine)?;
        let is_jammed = self.with_shapes(module, form.row_axis(), |flow, Coalescer { shapes, .. }| {
            let is_possible = jam::is_possible(flow, shapes);
            is_possible.then(|| jam::rows(flow, shapes, form.row_axis(), form.jam)).is_some()
        })?;
        if is_jammed {
            module.run_passes(TIDY, Some(self.machine))?;
        }
        Ok(is_jammed)
    }

    fn unroll(&self, module: &Module, form: Form) -> Result<bool, String> {
        prepare::simplify_loops(module, self.machine)?;
        self.mark_small_indices(module);
        self.with_shapes(module, form.axis, |flow, coalescer| {
            let mut walks = unroll::row_walks(flow, coalescer);
            walks.retain(|walk| {
                frequency::trips_of(walk.counter()) > 2.0 * f64::from(form.unroll) || form.unroll == UNROLLS[0]
            });
            walks.iter().for_each(|walk| walk.unroll(form.unroll, frequency::trips_of(walk.counter())));
            !walks.is_empty()
        })
    }

    fn vectorize_loops(&self, module: &Module) -> Result<bool, String> {
        let vector_work = || {
            let is_work = |value: &Value| value.ty().lanes().is_some() && value.opcode() != Some(Opcode::Phi);
            item(module).instructions().filter(is_work).count()
        };
        let before = vector_work();
        crate::cpu::object::describe(item(module), self.machine);
        module.run_passes(VECTORIZE_LOOPS, Some(self.machine))?;
        Ok(vector_work() > before)
    }

    fn mark_small_indices(&self, module: &Module) {
        let objects = Objects { item: item(module), signature: self.signature, layout: module.layout() };
        small_indices::mark(
            &objects,
            self.facts.map_or(if self.is_draft { u64::MAX } else { 0 }, |facts| facts.buffers.small),
        );
    }

    /// Shows `look` how values differ between neighbours along `axis`.
    fn with_shapes<T>(
        &self,
        module: &Module,
        axis: usize,
        look: impl FnOnce(&Flow, &Coalescer) -> T,
    ) -> Result<T, String> {
        let (layout, width) = (module.layout(), self.processor.lanes());
        let (flow, arrays) = (Flow::new(item(module))?, PrivateArrays::new(item(module), layout, width)?);
        let shapes = Shapes::new(&flow, &arrays, layout, Lanes::Row(axis), width);
        Ok(look(&flow, &Coalescer { shapes: &shapes, arrays: &arrays, layout }))
    }
}
