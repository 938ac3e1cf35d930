//! Finds LLVM, compiles the shim, and links clang, lld and LLVM statically. Loading their shared libraries would take
//! longer than compiling a small kernel.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: [&str; 3] = ["src/shim.cpp", "src/emit.cpp", "src/unused.cpp"];

const CLANG_PARTS: &str = "CodeGen Frontend Options Driver Parse Serialization Sema APINotes Analysis \
                           AnalysisLifetimeSafety Edit ASTMatchers AST Lex Basic Support";
const LLVM_COMPONENTS: &str = "x86 aarch64 amdgpu passes lto dtlto option irreader coverage frontenddriver \
                               frontendopenmp windowsdriver";
const SYSTEM_LIBRARIES: [&str; 3] = ["z", "zstd", "stdc++"];

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    SOURCES.iter().chain(&["find-llvm.sh"]).for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let config = output(&mut Command::new("./find-llvm.sh"));
    let [programs, headers, libraries] =
        ["--bindir", "--includedir", "--libdir"].map(|option| PathBuf::from(output(Command::new(&config).arg(option))));
    let clang_headers = output(Command::new(programs.join("clang")).arg("-print-resource-dir")) + "/include";
    // Another release of the same LLVM may be installed over this one.
    println!("cargo::rerun-if-changed={}", libraries.join("libLLVMCore.a").display());
    println!("cargo::rustc-env=CLANG_HEADERS={clang_headers}");
    println!("cargo::metadata=programs={}", programs.display());
    println!("cargo::metadata=clang_headers={clang_headers}");

    let mut shim = cc::Build::new();
    // With the back ends of all hosts, every test of generated code runs on any of them. A package needs only its own.
    if !is_self_contained() {
        shim.define("ALL_HOSTS", None);
    }
    shim.cpp(true)
        .cpp_link_stdlib(None)
        .compiler(programs.join("clang++"))
        .std("c++17")
        .flag("-fno-exceptions")
        .flag(format!("-isystem{}", headers.display()))
        .define("NDEBUG", None)
        .debug(false)
        // Its callbacks run for every token.
        .opt_level(2)
        .files(SOURCES)
        .compile("amdocl_shim");
    link(&config, &libraries);
}

fn is_self_contained() -> bool {
    env::var_os("CARGO_FEATURE_SELF_CONTAINED").is_some()
}

fn link(config: &str, folder: &Path) {
    println!("cargo::rustc-link-search=native={}", folder.display());
    let llvm = output(Command::new(config).args(["--link-static", "--libs"]).args(LLVM_COMPONENTS.split_whitespace()));
    let llvm = llvm.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")).filter(|it| it.starts_with("LLVM"));
    let clang = CLANG_PARTS.split_whitespace().map(|part| format!("clang{part}"));
    for archive in clang.chain(["lldELF", "lldCommon"].into_iter().chain(llvm).map(String::from)) {
        println!("cargo::rustc-link-lib=static:-bundle={archive}");
    }

    let kind = if is_self_contained() { "static:-bundle" } else { "dylib" };
    SYSTEM_LIBRARIES.iter().for_each(|library| println!("cargo::rustc-link-lib={kind}={library}"));
    // An LLVM from conda or Spack may bring its own, and the driver starts the compiler without `LD_LIBRARY_PATH`.
    if !is_self_contained() && SYSTEM_LIBRARIES.iter().any(|library| folder.join(format!("lib{library}.so")).exists()) {
        println!("cargo::metadata=rpath={}", folder.display());
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("LLVM's paths are UTF-8").trim_end().into()
}
