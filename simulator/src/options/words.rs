//! Reads one word of an option, or says what it could have been.

use std::ops::RangeInclusive;

pub fn choice<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("'{word}' is not one of {}", names.join(", "))
    })
}

pub fn number(word: &str, range: RangeInclusive<u64>) -> Result<u64, String> {
    let value = word.parse().ok().filter(|value| range.contains(value));
    value.ok_or_else(|| format!("'{word}' is not a number from {} to {}", range.start(), range.end()))
}
