//! The records that calls of `printf` leave for the host to turn into text.
//!
//! A record is made of 64-bit words: a [seal](sealed_words), the format, and the arguments. The format and each argument
//! are an [`Item`] and its payload. A work-item reserves zeroed room, fills it, and stores the seal last, so the host can
//! print while kernels run and no amount of text is too much. Room comes from a [`CpuHeader`] or a [`GpuHeader`].

use std::sync::atomic::AtomicU64;

/// The high half of a seal. It lets the host find the records behind one that a fault left unfinished.
const SEAL_TAG: u64 = 0xf0c1_5ea1;

/// If `word` is a seal, the length of its record, which includes the seal.
pub fn sealed_words(word: u64) -> Option<usize> {
    (word >> 32 == SEAL_TAG && word as u32 != 0).then_some(word as u32 as usize)
}

/// What `printf_buffer` points to on the CPU.
#[repr(C)]
pub struct CpuHeader {
    /// Makes room for a record of this many words. Returns its distance from this header in words, or 0 for none.
    pub reserve: extern "C" fn(u32) -> i64,
    /// Takes the stores of a record that has no room.
    pub spare: AtomicU64,
}

/// What `printf_buffer` points to on a GPU. The host only writes it before its first use, so the GPU's atomic additions
/// stay in its own cache and need no atomics on the bus.
#[repr(C)]
pub struct GpuHeader {
    /// The words that were ever reserved.
    pub reserved: u64,
    /// Takes the stores of a record that has no room.
    pub spare: u64,
    /// The address of a [`Ring`].
    pub ring: u64,
}

pub const RING_WORDS: usize = 2 << 20;

/// Fine-grained memory that a GPU's records go round in. A wave waits until the host has emptied the room that it reserved.
#[repr(C)]
pub struct Ring {
    /// The words that the host has ever emptied.
    pub emptied: AtomicU64,
    pub words: [AtomicU64; RING_WORDS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// The payload is the text without its NUL, padded to whole words.
    Text { bytes: u32 },
    /// The payload is one word for each element. A pointer is an integer.
    Integers { count: u32 },
    /// The payload is one word for each element, with its bits at the low end.
    Floats { count: u32, bits: u8 },
}

impl Item {
    /// The library's `printf.cl` relies on a text's word being its length.
    pub fn encode(self) -> u64 {
        match self {
            Item::Text { bytes } => bytes.into(),
            Item::Integers { count } => 1 << 32 | u64::from(count),
            Item::Floats { count, bits } => u64::from(bits) << 32 | u64::from(count),
        }
    }

    pub fn decode(word: u64) -> Item {
        match ((word >> 32) as u8, word as u32) {
            (0, bytes) => Item::Text { bytes },
            (1, count) => Item::Integers { count },
            (bits, count) => Item::Floats { count, bits },
        }
    }

    pub fn payload_words(self) -> usize {
        match self {
            Item::Text { bytes } => bytes.div_ceil(8) as usize,
            Item::Integers { count } | Item::Floats { count, .. } => count as usize,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Literal(&'a [u8]),
    Conversion(Conversion<'a>),
}

/// A conversion specification, which takes one argument. That argument itself tells how many elements it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion<'a> {
    /// The flags, width and precision, as C writes them.
    pub style: &'a [u8],
    /// The size of integer that the length modifier names.
    pub integer_bits: u32,
    pub specifier: u8,
}

/// Splits a format. A `%` that starts no valid specification is literal.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let piece;
        (piece, format) = match format {
            [] => return None,
            [b'%', b'%', rest @ ..] => (Piece::Literal(b"%"), rest),
            [b'%', rest @ ..] => conversion(rest).unwrap_or((Piece::Literal(b"%"), rest)),
            _ => {
                let (literal, rest) = split_while(format, |byte| byte != b'%');
                (Piece::Literal(literal), rest)
            }
        };
        Some(piece)
    })
}

fn conversion(text: &[u8]) -> Option<(Piece<'_>, &[u8])> {
    let rest = split_while(text, |byte| b"-+ #0".contains(&byte)).1;
    let rest = skip_digits(rest);
    let rest = rest.strip_prefix(b".").map_or(rest, skip_digits);
    let style = &text[..text.len() - rest.len()];
    let rest = rest.strip_prefix(b"v").map_or(rest, skip_digits);
    let (length, rest) = split_while(rest, |byte| b"hlzt".contains(&byte));
    let integer_bits = match length {
        b"hh" => 8,
        b"h" => 16,
        b"" | b"hl" => 32,
        b"l" | b"ll" | b"z" | b"t" => 64,
        _ => return None,
    };
    let (&specifier, rest) = rest.split_first().filter(|(specifier, _)| b"diouxXfFeEgGaAcsp".contains(specifier))?;
    Some((Piece::Conversion(Conversion { style, integer_bits, specifier }), rest))
}

fn skip_digits(text: &[u8]) -> &[u8] {
    split_while(text, |byte| byte.is_ascii_digit()).1
}

fn split_while(text: &[u8], test: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| test(byte)).count())
}
