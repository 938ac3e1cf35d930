//! The embedded pieces of the library, and which of them defines each name.

use std::collections::HashMap;
use std::sync::LazyLock;

use amdocl_abi::target::Target;

pub struct Piece {
    bitcode: &'static [u8],
    /// The external symbols that it defines, one on each line.
    pub names: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/pieces.rs"));

pub struct Index {
    pieces: &'static [Piece],
    by_name: HashMap<&'static str, usize>,
}

impl Index {
    pub fn of(target: &Target) -> &'static Index {
        static FOR_CPU: LazyLock<Index> = LazyLock::new(|| Index::new(CPU));
        static FOR_GPU: LazyLock<Index> = LazyLock::new(|| Index::new(GPU));
        match target {
            Target::Cpu(_) => &FOR_CPU,
            Target::Gpu(_) => &FOR_GPU,
        }
    }

    fn new(pieces: &'static [Piece]) -> Index {
        let names = |(number, piece): (usize, &Piece)| piece.names.lines().map(move |name| (name, number));
        // A table that grows as it is filled would hash each name twice over, at every start.
        let all: Vec<_> = pieces.iter().enumerate().flat_map(names).collect();
        Index { pieces, by_name: all.into_iter().collect() }
    }

    /// The number of the piece that defines `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn bitcode(&self, piece: usize) -> &'static [u8] {
        self.pieces[piece].bitcode
    }
}
