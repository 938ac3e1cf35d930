//! The scripts that check and pack the self-contained tree. The usual tree stands in for it, since it is built already.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::package::output;
use crate::{User, files_below};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging").join(name))
}

/// A script stands in for the compiler, which would take most of a minute to compress.
fn packed(kind: &str) -> (User, PathBuf) {
    let compiler = crate::support::tree().join("libexec/amdocl-compiler");
    let user = User::new().with_moved_tree();
    fs::write(user.tree.join("libexec/amdocl-compiler"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", compiler.display()))
        .unwrap();
    fs::create_dir_all(user.tree.join("share/licenses/amdocl")).unwrap();
    fs::write(user.tree.join("share/licenses/amdocl/part.txt"), "terms").unwrap();
    fs::create_dir_all(user.tree.join("lib/amdocl")).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/for_pyopencl.c");
    output(
        Command::new("cc").args(["-shared", "-fPIC", source, "-olib/amdocl/for_pyopencl.so"]).current_dir(&user.tree),
    );
    let package = output(script("pack.py").arg(kind).arg(&user.tree).arg(user.path("")));
    (user, package.trim_end().into())
}

#[test]
fn the_tarball_runs_a_kernel_and_installs_what_it_carries() {
    let (mut user, package) = packed("tarball");
    output(Command::new("tar").arg("xf").arg(package).current_dir(&user.home));
    user.tree = user.path(&format!("amdocl-{VERSION}"));
    assert!(user.succeeds(&[&"devices"]).contains("results are right"));
    user.succeeds(&[&"install", &"--destdir", &"stage"]);
    assert_eq!(fs::read(user.path("stage/usr/local/share/licenses/amdocl/part.txt")).unwrap(), b"terms");
    user.succeeds(&[&"uninstall", &"--destdir", &"stage"]);
    assert_eq!(files_below(&user.path("stage")), 0);
}

#[test]
fn the_wheel_registers_with_pyopencl_and_uninstalls_whole() {
    let (mut user, package) = packed("wheel");
    user.tree = user.path("venv");
    output(Command::new("python3").args(["-m", "venv"]).arg(&user.tree));
    let python = || Command::new(user.tree.join("bin/python"));
    let site = output(python().args(["-c", "import sysconfig; print(sysconfig.get_path('platlib'))"]));
    let site = Path::new(site.trim_end());
    let before = files_below(site);

    output(python().args(["-m", "pip", "install", "--no-index"]).arg(package));
    assert!(user.succeeds(&[&"devices"]).contains("results are right"));
    let vendors = site.join("pyopencl/.libs");
    let named = fs::read_to_string(vendors.join("amdocl.icd")).unwrap();
    let library = vendors.join(named.trim_end().strip_prefix("$ORIGIN/").unwrap());
    let offers = "import ctypes, sys; find = ctypes.CDLL(sys.argv[1]).clGetExtensionFunctionAddress; \
                  print(find(b'clIcdGetPlatformIDsKHR') != 0)";
    assert_eq!(output(python().args(["-c", offers]).arg(&library).env_remove("OCL_ICD_VENDORS")), "True\n");
    assert_eq!(user.succeeds(&[&"run", &python().get_program(), &"-c", &offers, &library]), "False\n");

    output(python().args(["-m", "pip", "uninstall", "--yes", "amdocl"]));
    assert_eq!(files_below(site), before);
    assert!(!user.tree.join("bin/amdocl").exists());
}

#[test]
fn the_conda_package_lists_its_files_and_the_prefix_to_replace() {
    let (user, package) = packed("conda");
    let root = user.path("unpacked");
    output(Command::new("python3").args(["-m", "tarfile", "--extract"]).arg(package).arg(&root));
    let listed: serde_json::Value = serde_json::from_slice(&fs::read(root.join("info/paths.json")).unwrap()).unwrap();
    let listed = listed["paths"].as_array().unwrap();
    assert_eq!(listed.len(), files_below(&root) - files_below(&root.join("info")));
    let vendor_file = listed.iter().find(|file| file["_path"] == "etc/OpenCL/vendors/amdocl.icd").unwrap();
    let named = fs::read_to_string(root.join("etc/OpenCL/vendors/amdocl.icd")).unwrap();
    let library = named.trim_end().replace(vendor_file["prefix_placeholder"].as_str().unwrap(), root.to_str().unwrap());
    assert_eq!(Path::new(&library), root.join("lib/libamdocl.so"));
}

#[test]
fn a_tree_that_needs_more_than_an_old_glibc_is_refused() {
    let complaints_about = |function: &str, flags: &[&str]| {
        let user = User::new();
        fs::write(user.path("a.c"), format!("int {function}(); int f(void) {{ return {function}(); }}")).unwrap();
        output(Command::new("cc").args(["-shared", "-fPIC", "-oa.so", "a.c"]).args(flags).current_dir(&user.home));
        let verdict = script("portability.py").arg(user.path("")).output().unwrap();
        assert_eq!(verdict.status.success(), verdict.stderr.is_empty());
        String::from_utf8(verdict.stderr).unwrap().lines().skip(1).collect::<String>()
    };
    assert_eq!(complaints_about("getpid", &[]), "");
    assert_eq!(complaints_about("gettid", &[]), "a.so needs GLIBC_2.30");
    assert_eq!(complaints_about("zlibVersion", &["-lz"]), "a.so needs libz.so.1");
    assert_eq!(complaints_about("getpid", &["-Wl,-rpath,/opt/lib"]), "a.so searches /opt/lib");
}
