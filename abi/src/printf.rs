//! The buffer that `printf` appends to, which the host turns into text.
//!
//! It is made of 64-bit words. The header's three are the index of the first free word, the capacity, and a spare that
//! takes the writes of records that do not fit. A record is its length, the format, and the arguments. The format and
//! each argument are an [`Item`] and its payload. A length of 0 ends a buffer that overflowed.

pub const HEADER_WORDS: usize = 3;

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
