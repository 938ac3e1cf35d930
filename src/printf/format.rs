//! Turns the record of one `printf` call into text. [`amdocl_abi::printf`] has its layout.
//!
//! A kernel can write anything to a record, so a damaged one ends early and does nothing worse.

use std::ffi::CString;

use amdocl_abi::printf::{Conversion, Item, Piece, pieces};

/// The largest width or precision that is honoured, as a format spells it. C promises only 4095.
const LARGEST_NUMBER: &[u8] = b"999999";

/// Room for a field at the first attempt.
const USUAL_FIELD_BYTES: usize = 64;

pub type Word = [u8; 8];

pub fn render_record(mut words: &[Word], text: &mut Vec<u8>) {
    let mut items = std::iter::from_fn(|| {
        let (&first, rest) = words.split_first()?;
        let item = Item::decode(u64::from_le_bytes(first));
        let payload;
        (payload, words) = rest.split_at_checked(item.payload_words())?;
        Some((item, payload))
    });
    let Some((Item::Text { bytes }, format)) = items.next() else { return };
    for piece in pieces(&format.as_flattened()[..bytes as usize]) {
        match piece {
            Piece::Literal(literal) => text.extend(literal),
            Piece::Conversion(conversion) => {
                if let Some((item, payload)) = items.next() {
                    render_argument(conversion, item, payload, text);
                }
            }
        }
    }
}

fn render_argument(conversion: Conversion, item: Item, payload: &[Word], text: &mut Vec<u8>) {
    if let Item::Text { bytes } = item {
        let string = &payload.as_flattened()[..bytes as usize];
        return match (conversion.style, CString::new(string)) {
            (b"", _) | (_, Err(_)) => text.extend(string),
            (style, Ok(string)) => append(style, Field::Text(string), text),
        };
    }
    for (index, word) in payload.iter().map(|&word| u64::from_le_bytes(word)).enumerate() {
        if index > 0 {
            text.push(b',');
        }
        let unused = 64 - conversion.integer_bits;
        let field = match conversion.specifier {
            b'd' | b'i' => Field::Integer(b'd', (word as i64) << unused >> unused),
            specifier @ (b'o' | b'u' | b'x' | b'X') => Field::Integer(specifier, (word << unused >> unused) as i64),
            b'c' => Field::Character(word as u8),
            b'p' | b's' => Field::Text(CString::new(format!("{word:#x}")).expect("digits are not NUL")),
            specifier => Field::Float(specifier, float(item, word)),
        };
        append(conversion.style, field, text);
    }
}

fn float(item: Item, word: u64) -> f64 {
    match item {
        Item::Floats { bits: 16, .. } => half::f16::from_bits(word as u16).into(),
        Item::Floats { bits: 32, .. } => f32::from_bits(word as u32).into(),
        _ => f64::from_bits(word),
    }
}

/// One value for the C library to format. Numbers come with their conversion specifier.
enum Field {
    Integer(u8, i64),
    Float(u8, f64),
    Character(u8),
    Text(CString),
}

fn append(style: &[u8], field: Field, text: &mut Vec<u8>) {
    let (start, mut room) = (text.len(), USUAL_FIELD_BYTES);
    loop {
        text.resize(start + room, 0);
        let length = format_field(style, &field, &mut text[start..]);
        if length < room {
            return text.truncate(start + length);
        }
        room = length + 1;
    }
}

/// Returns the length of the whole field, which is cut short unless `output` is longer.
fn format_field(style: &[u8], field: &Field, output: &mut [u8]) -> usize {
    macro_rules! format {
        ($specifier:expr, $value:expr) => {{
            let format = [b"%", &*capped(style), $specifier, b"\0"].concat();
            // SAFETY: the format ends with a NUL and is one conversion, of the value's type: a style holds only flags
            // and numbers. The output's size is passed with it.
            unsafe { libc::snprintf(output.as_mut_ptr().cast(), output.len(), format.as_ptr().cast(), $value) }
        }};
    }
    let length = match *field {
        Field::Integer(specifier, value) => format!(&[b'l', specifier], value),
        Field::Float(specifier, value) => format!(&[specifier], value),
        Field::Character(value) => format!(b"c", libc::c_int::from(value)),
        Field::Text(ref value) => format!(b"s", value.as_ptr()),
    };
    usize::try_from(length).unwrap_or(0)
}

/// A width or precision in the billions would take seconds and gigabytes.
fn capped(style: &[u8]) -> Vec<u8> {
    let is_huge = |digits: &[u8]| digits[0] != b'0' && digits.iter().all(u8::is_ascii_digit);
    let Some(start) = style.windows(LARGEST_NUMBER.len() + 1).position(is_huge) else { return style.to_vec() };
    let digits = style[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    [&style[..start], LARGEST_NUMBER, &capped(&style[start + digits..])].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn huge_widths_and_precisions_are_capped() {
        assert_eq!(capped(b"-02000000000.1000000"), b"-0999999.999999");
        assert_eq!(capped(b"+0000012.409600"), b"+0000012.409600");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_record_gives_bounded_text(
            format in "(%[-+ #0]{0,2}[0-9]{0,4}[.v]?[0-9]{0,3}[hl]{0,2}[a-z%]){1,4}",
            arguments in prop::collection::vec((0..4u64, prop::sample::select(&[0u64, 1, 16, 64][..]), any::<u64>()), 0..6),
        ) {
            let mut items = [&format.len().to_le_bytes(), format.as_bytes()].concat();
            items.resize(items.len().next_multiple_of(8), 0);
            for (count, kind, payload) in arguments {
                items.extend([kind << 32 | count, payload].into_iter().flat_map(u64::to_le_bytes));
            }
            let (words, mut text) = (items.as_chunks().0, Vec::new());
            render_record(words, &mut text);
            prop_assert!(text.len() <= words.len() * 1_000_000);
        }
    }
}
