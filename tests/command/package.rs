//! The Debian package, built and unpacked but not installed.

use std::fs;
use std::process::Command;

use crate::User;

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[cfg_attr(not(built_on_debian), ignore = "needs Debian's database of packages")]
fn it_depends_only_on_libraries_and_its_files_run_a_kernel() {
    let mut user = User::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/debian/build.sh");
    output(Command::new(script).arg(&user.tree).arg(user.path("")));
    let architecture = output(Command::new("dpkg").arg("--print-architecture"));
    let package = user.path(&format!("amdocl_{}_{}.deb", env!("CARGO_PKG_VERSION"), architecture.trim_end()));

    let depends = output(Command::new("dpkg-deb").arg("--field").arg(&package).arg("Depends"));
    let names: Vec<_> = depends.split([',', '|']).flat_map(|each| each.split_whitespace().next()).collect();
    for needed in ["libstdc++6", "libhwloc15", "ocl-icd-libopencl1"] {
        assert!(names.contains(&needed), "{depends}");
    }
    assert!(names.iter().all(|name| name.contains("lib") && !name.ends_with("-dev")), "{depends}");

    output(Command::new("dpkg-deb").arg("--extract").arg(&package).arg(user.path("root")));
    let registered = fs::read_to_string(user.path("root/etc/OpenCL/vendors/amdocl.icd")).unwrap();
    assert_eq!(registered, "/usr/lib/libamdocl.so\n");
    user.tree = user.path("root/usr");
    assert!(user.succeeds(&[&"devices"]).contains("results are right"));
}
