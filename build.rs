fn main() {
    // The driver's threads outlive `dlclose`, so its code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The loader exports some of the same names, and must not capture the driver's own references to them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    println!("cargo::rerun-if-changed=build.rs");
}
