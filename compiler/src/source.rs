//! The front end for source: runs clang to turn OpenCL C or C++ for OpenCL into LLVM IR.

use std::ffi::CString;

use amdocl_abi::language::Dialect;
use amdocl_abi::options::{Language, Macro, Options};
use amdocl_abi::protocol::Source;
use amdocl_abi::target::Target;
use amdocl_shim::{Limits, OPENCL_BASE_HEADER, Report};

use crate::kept_source::KeptSource;
use crate::llvm::Module;
use crate::program::constructors;
use crate::{blocks, conventions, gpu, library};

/// The x86 triple would drop address spaces and pass small vectors as doubles.
pub const CPU_TRIPLE: &str = "spir64-unknown-unknown";

const LIMITS: Limits = Limits { file_bytes: 128 << 20, tokens: 1 << 26 };

/// These exist only in the file system that clang is given.
const BASE_HEADER: &str = "/<amdocl>/opencl-c-base.h";
const PRELUDE: &str = "/<amdocl>/prelude.h";

/// `-O2` with no passes gives plain IR with the hints (types of accesses, lifetimes) that later optimization uses.
const FIXED_ARGUMENTS: &[&str] = &[
    "-O2",
    "-disable-llvm-passes",
    "-disable-llvm-verifier",
    "-discard-value-names",
    "-fdeclare-opencl-builtins",
    "-cl-kernel-arg-info",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-fno-ident",
    "-fno-threadsafe-statics",
    "-fno-rtti",
    // Otherwise a constant that is out of range has become poison before `leniency` sees it.
    "-fno-strict-float-cast-overflow",
    "-fdebug-compilation-dir=.",
    "-disable-pragma-debug-crash",
    "-ferror-limit",
    "50",
    "-Wno-unknown-warning-option",
    "-Wno-psabi",
    "-include",
    BASE_HEADER,
    "-include",
    PRELUDE,
    // Calls on a pointer of known address space then skip the generic overload's tests.
    "-D__opencl_c_named_address_space_builtins=1",
];

/// Faults of old C that clang has turned into errors, and that other drivers still only warn of.
const TOLERATED: &[&str] = &["incompatible-pointer-types", "int-conversion", "implicit-int"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lines {
    /// Line tables only under `-g`, and for the checking mode.
    AsAsked,
    Kept,
}

/// Replaces `report` with clang's, whose log explains a failure. Messages call the source `name`.
///
/// The specification takes a source that names no version for OpenCL C 1.2. PoCL takes it for 3.0, and programs have come
/// to depend on that, so 3.0 gets its turn when 1.2 fails.
pub fn compile(
    name: &str,
    source: &Source,
    target: &Target,
    lines: Lines,
    report: &mut Report,
) -> Result<Module, String> {
    let named = source.options.language;
    let errors = match compile_as(named.unwrap_or(Language::C(120)), name, source, target, lines, report) {
        Err(errors) if named.is_none() => errors,
        outcome => return outcome,
    };
    let mut second = Report::default();
    let module = compile_as(Language::C(300), name, source, target, lines, &mut second).map_err(|_| errors);
    // Either outcome depends on the files that both attempts read.
    report.look_ups.append(&mut second.look_ups);
    report.read_clock |= second.read_clock;
    if module.is_ok() {
        let note = "warning: the source is not valid OpenCL C 1.2, and was built as with -cl-std=CL3.0\n";
        report.log = if source.options.no_warnings { second.log } else { second.log + note };
    }
    module
}

fn compile_as(
    language: Language,
    name: &str,
    source: &Source,
    target: &Target,
    lines: Lines,
    report: &mut Report,
) -> Result<Module, String> {
    let mut files = vec![
        (name.as_bytes(), &source.text[..]),
        (BASE_HEADER.as_bytes(), OPENCL_BASE_HEADER),
        (PRELUDE.as_bytes(), include_bytes!("../library/prelude.h")),
    ];
    files.extend(source.headers.iter().map(|(name, text)| (name.as_bytes(), &text[..])));
    if files.iter().any(|(_, text)| text.len() as u64 > LIMITS.file_bytes) {
        return Err(format!("error: the source is larger than {} MiB\n", LIMITS.file_bytes >> 20));
    }

    let mut line = CommandLine::default();
    line.extend(FIXED_ARGUMENTS);
    line.add_target(target);
    line.add_language(language, &source.dialect);
    if !source.headers.is_empty() {
        // They lie over the current folder, and come before the user's folders.
        line.add("-I.");
    }
    line.add_options(&source.options);
    if lines == Lines::Kept || source.options.debug_info || target.checks_bounds() {
        line.extend(&["-debug-info-kind=line-tables-only", "-dwarf-version=5"]);
    }
    let kept = (source.options.debug_info && matches!(target, Target::Cpu(_))).then(|| KeptSource::of(source));
    kept.iter().flat_map(KeptSource::arguments).for_each(|argument| line.add(argument));
    line.add(name);

    let arguments: Result<Vec<_>, _> = line.0.into_iter().map(CString::new).collect();
    let arguments = arguments.map_err(|_| "error: an option contains a null character\n")?;
    let module;
    (module, *report) = Module::from_clang(&arguments, &files, &LIMITS);
    let mut module = module.ok_or_else(String::new)?;
    constructors::name_destroyed_objects(&module)?;
    if !matches!(language, Language::C(..200)) {
        module = library::handles::lower_global(module)?;
        blocks::adopt(&module, target)?;
    }
    // Programs use `inline` and never give the external definition that C asks for.
    module.functions().filter(|function| function.is_inline_copy()).for_each(|function| function.make_internal());
    crate::denormals::apply_option(&module, &source.options, target);
    if trusts_aliasing_rules(&source.options) {
        let definitions = module.functions().filter(|function| !function.is_declaration());
        definitions.for_each(|function| function.set_text_attribute(conventions::STRICT_ALIASING, ""));
    }
    if source.options.debug_info {
        module.mark(conventions::DEBUG_MARK);
    }
    kept.into_iter().for_each(|kept| kept.store_in(&module));
    Ok(module)
}

/// A macro tells a program that it can use an extension or a feature, so it is defined exactly where that is true.
fn has_macro(feature: &str, language: Language) -> bool {
    let has_atomic_types = !matches!(language, Language::C(..200));
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| feature.starts_with(prefix));
    if starts_with_any(&["cl_ext_float_atomics", "__opencl_c_ext_fp"]) {
        return has_atomic_types;
    }
    // The features that came with an extension are what makes clang declare its functions and constants.
    starts_with_any(&["cl_", "__opencl_c_ext_image", "__opencl_c_integer_dot_product", "__opencl_c_kernel_clock"])
        || matches!(language, Language::C(300..) | Language::Cxx(202100..))
}

/// Much published code reads its data through pointers of another type, so only an explicit promise counts.
fn trusts_aliasing_rules(options: &Options) -> bool {
    options.strict_aliasing && !options.optimization_disabled
}

#[derive(Default)]
struct CommandLine(Vec<Vec<u8>>);

impl CommandLine {
    fn add(&mut self, argument: impl AsRef<[u8]>) {
        self.0.push(argument.as_ref().into());
    }

    fn extend(&mut self, arguments: &[&str]) {
        arguments.iter().for_each(|argument| self.add(argument));
    }

    fn add_target(&mut self, target: &Target) {
        match target {
            Target::Cpu(_) => self.extend(&["-triple", CPU_TRIPLE]),
            Target::Gpu(chip) => {
                self.extend(&["-triple", gpu::TRIPLE, "-target-cpu", &chip.chip]);
                self.extend(&["-target-feature", &gpu::wave_feature(chip)]);
            }
        }
    }

    fn add_language(&mut self, language: Language, dialect: &Dialect) {
        let (kind, standard) = match language {
            // clang knows no 3.1, which adds only built-ins to 3.0.
            Language::C(310) => ("cl", "CL3.0".into()),
            Language::C(version) => ("cl", format!("CL{}.{}", version / 100, version / 10 % 10)),
            Language::Cxx(100) => ("clcpp", "CLC++1.0".into()),
            Language::Cxx(_) => ("clcpp", "CLC++2021".into()),
        };
        self.extend(&["-x", kind, &format!("-cl-std={standard}"), "-DCL_VERSION_3_1=310"]);
        if language == Language::C(310) {
            self.extend(&["-U__OPENCL_C_VERSION__", "-D__OPENCL_C_VERSION__=310"]);
        }
        if matches!(language, Language::Cxx(_)) {
            self.extend(&["-D__opencl_cpp_destructor_with_address_spaces=1", "-D__opencl_cpp_global_destructor=1"]);
        }
        self.add(format!("-D__OPENCL_VERSION__={}", dialect.version));

        let enabled: String =
            dialect.features.iter().chain(&dialect.api_extensions).map(|name| format!(",+{name}")).collect();
        self.add(format!("-cl-ext=-all{enabled}"));
        // clang defines macros only for what it knows, and ties many extensions to 2.0 for no reason.
        for feature in dialect.features.iter().filter(|name| has_macro(name, language)) {
            self.add(format!("-D{feature}=1"));
        }
        if dialect.features.iter().any(|feature| feature == "__opencl_c_images") {
            self.add("-D__IMAGE_SUPPORT__=1");
        } else {
            // clang defines it for every SPIR target.
            self.add("-U__IMAGE_SUPPORT__");
        }
    }

    /// The user's text only ever follows a flag that takes it as a value.
    fn add_options(&mut self, options: &Options) {
        for change in &options.macros {
            let (flag, text) = match change {
                Macro::Define(text) => ("-D", text),
                Macro::Undefine(text) => ("-U", text),
            };
            self.add(flag);
            self.add(text);
        }
        for folder in &options.include_folders {
            self.add("-I");
            self.add(folder);
        }
        if !options.warnings.iter().any(|warning| warning == "error") {
            TOLERATED.iter().for_each(|warning| self.add(format!("-Wno-error={warning}")));
        }
        options.warnings.iter().for_each(|warning| self.add(format!("-W{warning}")));
        let math = options.math;
        let flags = [
            (options.no_warnings, "-w"),
            (options.uniform_groups || options.language.is_none(), "-cl-uniform-work-group-size"),
            (!trusts_aliasing_rules(options), "-relaxed-aliasing"),
            (math.single_precision_constants, "-cl-single-precision-constant"),
            (math.correctly_rounded, "-cl-fp32-correctly-rounded-divide-sqrt"),
            (math.mad, "-cl-mad-enable"),
            (math.no_signed_zeros, "-cl-no-signed-zeros"),
            (math.unsafe_optimizations, "-cl-unsafe-math-optimizations"),
            (math.finite_only, "-cl-finite-math-only"),
            (math.fast_relaxed, "-cl-fast-relaxed-math"),
        ];
        flags.into_iter().filter(|&(given, _)| given).for_each(|(_, flag)| self.add(flag));
    }
}
