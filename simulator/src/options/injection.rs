//! The errors that the option `inject` asks for, and on which occasion each strikes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::words::{choice, number};

/// Something that can be made to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Open,
    Render,
    Busy,
    Alloc,
    Vram,
    Userptr,
    Mmio,
    Map,
    Queue,
    Event,
    Interrupted,
    Spurious,
    LostInterrupt,
    Fault,
    Reset,
    Hang,
    Cached,
    Peer,
}

const NAMES: [(&str, Failure); 18] = [
    ("open", Failure::Open),
    ("render", Failure::Render),
    ("busy", Failure::Busy),
    ("alloc", Failure::Alloc),
    ("vram", Failure::Vram),
    ("userptr", Failure::Userptr),
    ("mmio", Failure::Mmio),
    ("map", Failure::Map),
    ("queue", Failure::Queue),
    ("event", Failure::Event),
    ("eintr", Failure::Interrupted),
    ("spurious", Failure::Spurious),
    ("lost-interrupt", Failure::LostInterrupt),
    ("fault", Failure::Fault),
    ("reset", Failure::Reset),
    ("hang", Failure::Hang),
    ("cached", Failure::Cached),
    ("peer", Failure::Peer),
];

#[derive(Debug)]
pub struct Injection {
    failure: Failure,
    /// The one occasion on which to fail, from 1.
    only: Option<u64>,
    occasions: AtomicU64,
}

impl Injection {
    /// Reads `NAME` or `NAME@N`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, only) = match text.split_once('@') {
            Some((name, occasion)) => (name, Some(number(occasion, 1..=u64::MAX)?)),
            None => (text, None),
        };
        Ok(Self { failure: choice(name, &NAMES)?, only, occasions: AtomicU64::new(0) })
    }

    fn fails_on(&self, occasion: u64) -> bool {
        // A client repeats these two until they pass, so they must pass sometimes.
        let repeated = matches!(self.failure, Failure::Interrupted | Failure::Spurious);
        self.only.map_or(!repeated || occasion % 2 == 1, |only| only == occasion)
    }
}

impl Failure {
    /// Counts an occasion for this failure, and says whether it happens.
    pub fn strikes(self) -> bool {
        self.injections().filter(|injection| injection.fails_on(injection.occasions.fetch_add(1, Relaxed) + 1)).count()
            > 0
    }

    /// For a failure that belongs to a GPU and not to an occasion.
    pub fn strikes_gpu(self, gpu: usize) -> bool {
        self.injections().any(|injection| injection.fails_on(gpu as u64 + 1))
    }

    fn injections(self) -> impl Iterator<Item = &'static Injection> {
        super::get().injections.iter().filter(move |injection| injection.failure == self)
    }
}
