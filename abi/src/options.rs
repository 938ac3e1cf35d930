//! Build, compile and link options.
//!
//! Options are parsed into fields, and the compiler makes clang's command line from the fields alone. No text of the
//! user's becomes a flag, so no option can load a plug-in or write a file.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Which of `clBuildProgram`, `clCompileProgram` and `clLinkProgram` was given the options. Each accepts its own set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiCall {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// In the order given, since a later one overrides an earlier one.
    pub macros: Vec<Macro>,
    pub include_folders: Vec<ByteBuf>,
    /// `None` without `-cl-std`.
    pub language: Option<Language>,
    pub math: Math,
    /// What follows each `-W`: `error`, `no-unused-variable`.
    pub warnings: Vec<String>,
    pub no_warnings: bool,
    pub optimization_disabled: bool,
    /// The program promises to keep C's rules on which types may alias.
    pub strict_aliasing: bool,
    pub debug_info: bool,
    pub uniform_groups: bool,
    pub create_library: bool,
    /// A library lets the options of a later link change its maths.
    pub enable_link_options: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Macro {
    /// `name` or `name=value`.
    Define(ByteBuf),
    Undefine(ByteBuf),
}

/// A version is written as in `__OPENCL_C_VERSION__` or `__OPENCL_CPP_VERSION__`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    C(u32),
    Cxx(u32),
}

/// Each option that implies others has set them too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Math {
    pub single_precision_constants: bool,
    pub denormals_are_zero: bool,
    pub correctly_rounded: bool,
    pub mad: bool,
    pub no_signed_zeros: bool,
    pub unsafe_optimizations: bool,
    pub finite_only: bool,
    pub fast_relaxed: bool,
}

impl Options {
    /// The error is a sentence for the build log.
    pub fn parse(text: impl AsRef<[u8]>, call: ApiCall) -> Result<Options, String> {
        let mut options = Options::default();
        let mut words = split(text.as_ref())?.into_iter();
        while let Some(word) = words.next() {
            let name = String::from_utf8_lossy(&word);
            let known = options.math.relax(&name)
                || match call {
                    ApiCall::Link => options.take_link_option(&name),
                    ApiCall::Build | ApiCall::Compile => options.take_compile_option(&word, &name, &mut words)?,
                };
            // Devices that have sub-groups always give them independent forward progress.
            if !known && name != "-cl-no-subgroup-ifp" {
                let kind = if call == ApiCall::Link { "link" } else { "compile" };
                return Err(format!("'{name}' is not a {kind} option"));
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err("'-enable-link-options' needs '-create-library'".into());
        }
        Ok(options)
    }

    fn take_link_option(&mut self, name: &str) -> bool {
        match name {
            "-create-library" => self.create_library = true,
            "-enable-link-options" => self.enable_link_options = true,
            // Clients pass one string to both calls. These have had their effect by now.
            "-g" | "-w" | "-Werror" | "-cl-opt-disable" | "-cl-kernel-arg-info" | "-cl-mad-enable" => {}
            _ => return name.starts_with("-cl-std="),
        }
        true
    }

    fn take_compile_option(
        &mut self,
        word: &[u8],
        name: &str,
        rest: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<bool, String> {
        let mut value = || match &word[2..] {
            [] => rest.next().map(ByteBuf::from).ok_or_else(|| format!("'{name}' needs a value")),
            joined => Ok(ByteBuf::from(joined)),
        };
        match word {
            [b'-', b'D', ..] => self.macros.push(Macro::Define(value()?)),
            [b'-', b'U', ..] => self.macros.push(Macro::Undefine(value()?)),
            [b'-', b'I', ..] => self.include_folders.push(value()?),
            // Intermediate code is recognized by its content.
            b"-x" => return Ok(value()?.as_slice() == b"spir"),
            b"-spir-std=1.2" => {}
            b"-w" => self.no_warnings = true,
            b"-g" => self.debug_info = true,
            b"-cl-opt-disable" | b"-O0" => self.optimization_disabled = true,
            b"-cl-single-precision-constant" => self.math.single_precision_constants = true,
            b"-cl-fp32-correctly-rounded-divide-sqrt" => self.math.correctly_rounded = true,
            b"-cl-mad-enable" => self.math.mad = true,
            b"-cl-uniform-work-group-size" => self.uniform_groups = true,
            // Argument information is always kept, because it helps users and harms nobody.
            b"-cl-kernel-arg-info" => {}
            b"-cl-strict-aliasing" => self.strict_aliasing = true,
            b"-fno-strict-aliasing" => self.strict_aliasing = false,
            // Programs written for other drivers carry these.
            b"-O" | b"-O1" | b"-O2" | b"-O3" | b"-O4" | b"-O5" => {}
            _ => match (name.strip_prefix("-cl-std="), name.strip_prefix("-W")) {
                (Some(standard), _) => self.language = Some(Language::parse(standard)?),
                (_, Some(warning)) if is_warning_name(warning) => self.warnings.push(warning.into()),
                _ => return Ok(false),
            },
        }
        Ok(true)
    }
}

impl Math {
    /// Takes an option that both compiling and linking accept.
    fn relax(&mut self, name: &str) -> bool {
        match name {
            "-cl-denorms-are-zero" => self.denormals_are_zero = true,
            // The specification has used both spellings.
            "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => self.no_signed_zeros = true,
            "-cl-finite-math-only" => self.finite_only = true,
            "-cl-unsafe-math-optimizations" => self.unsafe_optimizations = true,
            "-cl-fast-relaxed-math" => self.fast_relaxed = true,
            _ => return false,
        }
        self.finite_only |= self.fast_relaxed;
        self.unsafe_optimizations |= self.fast_relaxed;
        self.no_signed_zeros |= self.unsafe_optimizations;
        self.mad |= self.unsafe_optimizations;
        true
    }
}

impl Language {
    fn parse(name: &str) -> Result<Language, String> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "CL1.0" => Language::C(100),
            "CL1.1" => Language::C(110),
            "CL1.2" => Language::C(120),
            "CL2.0" => Language::C(200),
            "CL3.0" => Language::C(300),
            "CL3.1" => Language::C(310),
            "CLC++" | "CLC++1.0" => Language::Cxx(100),
            "CLC++2021" => Language::Cxx(202100),
            _ => return Err(format!("'-cl-std={name}' names no version of OpenCL C or C++ for OpenCL")),
        })
    }
}

fn is_warning_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-=+#".contains(&byte))
}

/// Splits at white space outside quotes.
///
/// A shell's rules would break ordinary options, so these differ from them: a single quote groups only at the start of
/// a word or folder (`-DEND='\n'` and `-I/home/o'hara` stay as they are), and a backslash escapes only a double quote,
/// a space or itself.
fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (0, _) => return Err("the options contain a null character".into()),
            (b'\\', _) => word.get_or_insert_default().push(bytes.next_if(|b| b"\" \\".contains(b)).unwrap_or(byte)),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) if byte == b'"' || matches!(word.as_deref(), None | Some(b"-I")) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        return Err("a quote in the options is never closed".into());
    }
    words.extend(word);
    Ok(words)
}
