//! The closure that an instruction is decoded into: what it is given, and how it can end.

use super::host::accelerator;
use super::place::Place;
use super::row::Row;
use super::wave::Wave;
use super::{FaultKind, Launch, Machine};

/// What a running wave can reach beyond its own registers.
pub struct Context<'a> {
    pub machine: &'a mut dyn Machine,
    pub launch: &'a Launch,
    pub place: &'a Place,
    pub lds: &'a mut [u8],
    /// Set by instructions with which a wave might be waiting for another group.
    pub polled: bool,
    /// On a card a group's waves start within a few cycles of each other, and a load from memory takes hundreds. So
    /// in the first round a wave stops after its first such load, and the others catch up.
    pub is_first_round: bool,
    /// Room for the results of a vector instruction, or of both halves of a dual one.
    pub outputs: [Output; 2],
}

/// Why a wave does not simply go on to its next instruction.
pub enum Stop {
    Barrier,
    Sleep,
    /// See [`Context::is_first_round`].
    Stall,
    End,
    Halt,
    InvalidateCode,
    Trap(u8),
    /// A fault, with the lane to blame if there is just one.
    Fault(Box<(FaultKind, Option<usize>)>),
}

impl From<FaultKind> for Stop {
    #[cold]
    fn from(kind: FaultKind) -> Self {
        Self::Fault(Box::new((kind, None)))
    }
}

pub type Executed = Result<(), Stop>;

/// A decoded instruction.
pub type Handler = Box<dyn Fn(&mut Wave, &mut Context<'_>) -> Executed + Send>;

accelerator! {
    /// A handler that works on whole rows.
    pub fn vector_handler(wave: &mut Wave, context: &mut Context<'_>) -> Executed
}

/// A handler that only touches the wave, and cannot fail.
pub fn simple_handler(body: impl Fn(&mut Wave) + Send + 'static) -> Handler {
    Box::new(move |wave, _| {
        body(wave);
        Ok(())
    })
}

/// What an instruction becomes.
pub enum Decoded {
    Nothing,
    Plain(Handler),
    /// It may change the program counter, or never lets the wave go on.
    Last(Handler),
}

pub fn illegal(text: &str) -> Decoded {
    let kind = FaultKind::Illegal(text.to_owned());
    Decoded::Last(Box::new(move |_, _| -> Executed { Err(kind.clone().into()) }))
}

/// What a vector instruction computed, before it is masked and written.
#[derive(Default)]
pub struct Output {
    pub low: Row,
    pub high: Row,
    /// All ones or zero.
    pub flags: Row,
}
