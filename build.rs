fn main() {
    // The driver's threads outlive `dlclose`, so its code must too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The loader exports some of the same names, and must not capture the driver's own references to them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    // Elsewhere the test of the Debian package shows as ignored. The driver itself does not look at this.
    println!("cargo::rustc-check-cfg=cfg(built_on_debian)");
    if std::path::Path::new("/etc/debian_version").exists() {
        println!("cargo::rustc-cfg=built_on_debian");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
