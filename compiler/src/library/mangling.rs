//! From the mangled name of a vector overload to that of its scalar function.
//!
//! This reads the small part of the Itanium scheme that element-wise built-ins use: arithmetic types, vectors of them,
//! and a last parameter that may be a pointer to either.

use crate::conventions::split_mangled;

/// A function with vector parameters, all of one length.
pub struct Overload {
    name: String,
    /// The mangled parameters, each vector replaced by its element.
    scalar_parameters: String,
}

impl Overload {
    pub fn parse(mangled: &str) -> Option<Overload> {
        let (name, mut rest) = split_mangled(mangled)?;
        let mut scalar_parameters = String::new();
        let mut elements = Vec::new();
        let mut width = None;
        while !rest.is_empty() {
            let pointer = pointer_prefix(rest);
            rest = &rest[pointer.len()..];
            let scalar;
            if let Some(vector) = rest.strip_prefix("Dv") {
                let (count, element) = vector.split_once('_')?;
                if *width.get_or_insert(count) != count {
                    return None;
                }
                (scalar, rest) = split_scalar(element)?;
                elements.push(scalar);
            } else if let Some(reference) = rest.strip_prefix('S') {
                let (number, after) = reference.split_once('_')?;
                let position = if number.is_empty() { 0 } else { usize::from(number.parse::<u8>().ok()?) + 1 };
                (scalar, rest) = (elements.get(position)?, after);
            } else {
                (scalar, rest) = split_scalar(rest)?;
            }
            if !pointer.is_empty() && !rest.is_empty() {
                return None;
            }
            scalar_parameters.extend([pointer, scalar]);
        }
        // Conversions alone carry the width in their name.
        let width = width?;
        let name = match name.starts_with("convert_") {
            true => name.split_once(width).map(|(before, after)| [before, after].concat())?,
            false => name.to_owned(),
        };
        Some(Overload { name, scalar_parameters })
    }

    pub fn scalar_name(&self) -> String {
        mangle(&self.name, &self.scalar_parameters)
    }

    /// The name of the library's `ELEMENT` function, which exists where a vector's elements differ from scalars.
    pub fn element_name(&self) -> String {
        mangle(&format!("__amdocl_element_{}", self.name), &self.scalar_parameters)
    }
}

/// The name of a function's version for relaxed maths, with the same parameters.
pub fn relaxed_name(mangled: &str) -> Option<String> {
    split_mangled(mangled).map(|(name, parameters)| mangle(&format!("__amdocl_relaxed_{name}"), parameters))
}

fn mangle(name: &str, parameters: &str) -> String {
    format!("_Z{}{name}{parameters}", name.len())
}

/// The leading `P` with its address space, or nothing.
fn pointer_prefix(parameters: &str) -> &str {
    let length = if parameters.starts_with("PU3AS") { "PU3AS0".len() } else { parameters.starts_with('P').into() };
    parameters.get(..length).unwrap_or_default()
}

fn split_scalar(parameters: &str) -> Option<(&str, &str)> {
    let codes = ["c", "h", "s", "t", "i", "j", "l", "m", "f", "d", "Dh"];
    codes.into_iter().find_map(|code| Some((code, parameters.strip_prefix(code)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalar(mangled: &str) -> Option<String> {
        Overload::parse(mangled).map(|overload| overload.scalar_name())
    }

    #[test]
    fn vectors_become_their_elements() {
        for (vector, expected) in [
            ("_Z4fmaxDv16_DhDh", "_Z4fmaxDhDh"),
            ("_Z5atan2Dv2_fS_", "_Z5atan2ff"),
            ("_Z6selectDv4_fS_Dv4_j", "_Z6selectffj"),
            ("_Z3fooDv4_fDv4_jS0_", "_Z3foofjj"),
            ("_Z5fractDv3_dPU3AS1S_", "_Z5fractdPU3AS1d"),
            ("_Z6remquoDv4_fS_PDv4_i", "_Z6remquoffPi"),
            ("_Z23convert_uchar16_sat_rteDv16_f", "_Z21convert_uchar_sat_rtef"),
        ] {
            assert_eq!(scalar(vector).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_names_are_not_overloads() {
        for name in ["sin", "_Z3sinf", "_Z9sinDv2_f", "_Z3minDv2_fDv4_f", "_Z3minDv2_fS0_", "_Z12convert_int2Dv4_f"] {
            assert_eq!(scalar(name), None, "{name}");
        }
    }
}
