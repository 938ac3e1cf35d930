//! Compiles the shim, and links clang, lld and LLVM statically. Loading their shared libraries would take longer than
//! compiling a small kernel.

use std::path::PathBuf;
use std::process::Command;

const SOURCES: [&str; 3] = ["src/shim.cpp", "src/emit.cpp", "src/unused.cpp"];

const CLANG_PARTS: &str = "CodeGen Frontend Options Driver Parse Serialization Sema APINotes Analysis \
                           AnalysisLifetimeSafety Edit ASTMatchers AST Lex Basic Support";
const LLVM_COMPONENTS: &str = "x86 amdgpu passes lto dtlto option irreader coverage frontenddriver frontendopenmp \
                               windowsdriver";

fn main() {
    let prefix = PathBuf::from(std::env::var_os("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX names LLVM 22"));
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    SOURCES.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    cc::Build::new()
        .cpp(true)
        .compiler(prefix.join("bin/clang++"))
        .std("c++17")
        .flag("-fno-exceptions")
        .flag(format!("-isystem{}/include", prefix.display()))
        .define("NDEBUG", None)
        .debug(false)
        // Its callbacks run for every token.
        .opt_level(2)
        .files(SOURCES)
        .compile("amdocl_shim");
    println!("cargo::rustc-env=CLANG_HEADERS={}/lib/clang/22/include", prefix.display());
    println!("cargo::rustc-link-search=native={}/lib", prefix.display());

    let mut config = Command::new(prefix.join("bin/llvm-config"));
    let listed = config.args(["--link-static", "--libs"]).args(LLVM_COMPONENTS.split_whitespace()).output();
    let listed = listed.ok().filter(|listed| listed.status.success()).expect("llvm-config lists LLVM's archives");
    let llvm = String::from_utf8(listed.stdout).expect("archives have plain names");
    let llvm = llvm.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")).filter(|it| it.starts_with("LLVM"));
    let clang = CLANG_PARTS.split_whitespace().map(|part| format!("clang{part}"));
    for archive in clang.chain(["lldELF", "lldCommon"].into_iter().chain(llvm).map(String::from)) {
        println!("cargo::rustc-link-lib=static:-bundle={archive}");
    }
    ["z", "zstd"].iter().for_each(|library| println!("cargo::rustc-link-lib={library}"));
}
