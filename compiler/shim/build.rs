use std::path::PathBuf;

fn main() {
    let prefix = PathBuf::from(std::env::var_os("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX names LLVM 22"));
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    println!("cargo::rerun-if-changed=src/shim.cpp");
    println!("cargo::rerun-if-changed=src/emit.cpp");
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
        .files(["src/shim.cpp", "src/emit.cpp"])
        .compile("amdocl_shim");
    println!("cargo::rustc-env=CLANG_HEADERS={}/lib/clang/22/include", prefix.display());
    println!("cargo::rustc-link-search=native={}/lib", prefix.display());
    for library in ["static:-bundle=lldELF", "static:-bundle=lldCommon", "clang-cpp", "z", "zstd"] {
        println!("cargo::rustc-link-lib={library}");
    }
}
