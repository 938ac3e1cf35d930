//! The parameters and variables of the function that is being emitted, which is a kernel's entry or the wide form of a
//! subroutine. The code of all its regions shares them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use amdocl_abi::cpu::{Launch, entry_symbol};
use amdocl_abi::kernel::Signature;

use super::analysis::Shape;
use super::ir::LOCAL_SPACE;
use super::processor::Processor;
use super::route::LARGEST_VECTOR_BYTES;
use super::work_item::describe_argument_block;
use crate::llvm::{Block, Builder, Module, Place, Type, Value};

/// The work-group that is running. All are 64-bit integers.
pub struct Group {
    pub id: [Value; 3],
    pub size: [Value; 3],
    /// The global id of its first work-item.
    pub origin: [Value; 3],
}

/// A value that is the same in the whole group. Later vectors still need the old one after the first has moved on.
#[derive(Clone, Copy)]
pub struct Shared {
    pub current: Value,
    pub next: Value,
}

/// The form of a subroutine that runs for a whole vector of work-items, and the shapes in which it takes its parameters.
#[derive(Clone)]
pub struct WideSubroutine {
    pub function: Value,
    pub parameters: Vec<Shape>,
}

pub struct Frame {
    pub function: Value,
    pub processor: &'static Processor,
    /// The code should be short, even where a test could give it a faster path.
    pub is_draft: bool,
    /// The wide forms that it may call, by their scalar functions.
    pub subroutines: HashMap<Value, WideSubroutine>,
    pub arguments: Value,
    pub local: Value,
    pub private: Value,
    pub groups: [Value; 2],
    /// The block at which the group resumes once all its vectors have run; 0 if they returned.
    pub next_region: Value,
    /// With stragglers: the set of regions that some work-item waits for, and whether the round is odd.
    pub awaited_regions: Value,
    pub round_parity: Value,
    /// Whether the region is being run again for suspended vectors, and whether it will have to be.
    pub is_repeat: Value,
    pub any_suspended: Value,
    /// Room for one value of any type, which idle lanes may read and write.
    pub spare: Value,
    /// Where the code goes, after the variables.
    pub start: Block,
    pub goes_in_rounds: bool,
    /// How often the widener has begun a region, which tells the copies of a line apart.
    pub copies: Cell<u32>,
    launch: Value,
    prologue: Builder,
    shared: RefCell<HashMap<Value, Shared>>,
}

impl Frame {
    /// Starts a function of the type [`amdocl_abi::cpu::Entry`].
    pub fn new(
        module: &Module,
        signature: &Signature,
        processor: &'static Processor,
        is_draft: bool,
        region_set: Type,
    ) -> Frame {
        let (pointer, count) = (Type::pointer(0), Type::int(64));
        let ty = Type::function(Type::void(), &[pointer, pointer, Type::pointer(LOCAL_SPACE), pointer, count, count]);
        let function = module.declare(&entry_symbol(&signature.name), ty);
        describe_argument_block(function, signature);
        (1..4).for_each(|area| function.add_attribute(Place::Parameter(area), "noalias", 0));
        function.add_attribute(Place::Parameter(1), "dereferenceable", size_of::<Launch>() as u64);
        let parameters = function.parameters().try_into().expect("an entry has six parameters");
        Frame::start(function, parameters, processor, is_draft, region_set)
    }

    /// Starts the wide form of one of this kernel's subroutines, which never asks about the launch.
    pub fn of_subroutine(&self, function: Value, subroutines: HashMap<Value, WideSubroutine>) -> Frame {
        let unknown = [Type::pointer(0).poison(); 6];
        Frame { subroutines, ..Frame::start(function, unknown, self.processor, self.is_draft, Type::int(64)) }
    }

    fn start(
        function: Value,
        [arguments, launch, local, private, first, end]: [Value; 6],
        processor: &'static Processor,
        is_draft: bool,
        region_set: Type,
    ) -> Frame {
        let (entry, start) = (function.append_block("entry"), function.append_block("start"));
        Builder::at_end(entry).jump(start);
        let prologue = Builder::before(entry.terminator());
        let [next_region, round_parity] = [0; 2].map(|_| prologue.alloca(Type::int(32)));
        let awaited_regions = prologue.alloca(region_set);
        let spare = prologue.alloca(Type::int(64).array(LARGEST_VECTOR_BYTES / 8));
        let [is_repeat, any_suspended] = [0; 2].map(|_| prologue.alloca(Type::int(1)));
        let (groups, shared) = ([first, end], RefCell::default());
        Frame {
            function,
            processor,
            is_draft,
            subroutines: HashMap::new(),
            local,
            private,
            groups,
            next_region,
            awaited_regions,
            round_parity,
            is_repeat,
            any_suspended,
            spare,
            start,
            goes_in_rounds: false,
            copies: Cell::new(0),
            arguments,
            launch,
            prologue,
            shared,
        }
    }

    pub fn variable(&self, ty: Type) -> Value {
        let variable = self.prologue.alloca(ty);
        variable.set_alignment(variable.alignment().min(64));
        variable
    }

    /// The 64-bit field of the [`Launch`] at `offset`.
    pub fn launch_field(&self, offset: usize) -> Value {
        self.prologue.load(Type::int(64), self.prologue.offset(self.launch, Value::i64(offset as i64)))
    }

    pub fn shared(&self, value: Value) -> Shared {
        // In rounds, any region may follow any other, so registers would have to hold every value everywhere.
        let variable = || self.variable(if self.goes_in_rounds { value.ty().array(2) } else { value.ty() });
        let new = || Shared { current: variable(), next: variable() };
        *self.shared.borrow_mut().entry(value).or_insert_with(new)
    }
}
