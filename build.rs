use std::path::Path;

fn main() {
    // The driver's threads outlive `dlclose`, so its code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The loader exports some of the same names, and must not capture the driver's own references to them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");

    // An upgrade of the compiler's shared libraries has to outdate the code that it made.
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let folder =
        Path::new(&std::env::var_os("LLVM_SYS_221_PREFIX").expect("LLVM_SYS_221_PREFIX names LLVM 22")).join("lib");
    let files = ["libLLVM.so", "libclang-cpp.so"].map(|link| folder.join(link).canonicalize().expect(link));
    println!("cargo::rustc-env=AMDOCL_LLVM_LIBRARIES={}:{}", files[0].display(), files[1].display());
}
