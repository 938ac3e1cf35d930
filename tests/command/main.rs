//! The `amdocl` command, from the tree that `make` leaves.

mod package;
mod self_contained;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use amdocl_test_support as support;
use tempfile::TempDir;

/// A user with an empty home, and the tree that their `amdocl` is from.
struct User {
    home: TempDir,
    tree: PathBuf,
}

impl User {
    fn new() -> User {
        User { home: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), tree: support::tree() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// The exit status and all that was printed.
    fn amdocl(&self, words: &[&dyn AsRef<OsStr>]) -> (i32, String) {
        let mut command = Command::new(self.tree.join("bin/amdocl"));
        let output =
            command.args(words).env("XDG_CACHE_HOME", self.path("cache")).current_dir(&self.home).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn succeeds(&self, words: &[&dyn AsRef<OsStr>]) -> String {
        let (status, text) = self.amdocl(words);
        assert_eq!(status, 0, "{text}");
        text
    }

    /// Goes on with a copy of the tree, which has been installed under one name and then moved.
    fn with_moved_tree(mut self) -> User {
        self.succeeds(&[&"install", &"--prefix", &"/here", &"--destdir", &self.path("")]);
        self.tree = self.path("somewhere else");
        fs::rename(self.path("here"), &self.tree).unwrap();
        self
    }
}

fn files_below(folder: &Path) -> usize {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { files_below(&path) } else { 1 }).sum()
}

#[test]
fn a_moved_tree_runs_kernels_and_its_cache_can_be_emptied() {
    let user = User::new().with_moved_tree();
    let devices = user.succeeds(&[&"run", &"--simulate", &"gfx1100", &user.tree.join("bin/amdocl"), &"devices"]);
    assert!(devices.contains("GPU  gfx1100") && devices.matches("results are right").count() == 2, "{devices}");
    assert!(!user.succeeds(&[&"cache"]).contains(": 0 entries"));
    fs::write(user.path("cache/amdocl/notes.txt"), "").unwrap();
    user.succeeds(&[&"cache", &"clear"]);
    assert!(user.succeeds(&[&"cache"]).contains(": 0 entries"));
    assert!(user.path("cache/amdocl/notes.txt").exists());
}

#[test]
fn run_registers_the_driver_once_and_needs_no_writable_folder() {
    let user = User::new();
    let named = user.succeeds(&[&"run", &"sh", &"-c", &r#"cat "$OCL_ICD_VENDORS"*; printf "$OCL_ICD_FILENAMES""#]);
    assert_eq!(Path::new(named.trim()), user.tree.join("lib/libamdocl.so").canonicalize().unwrap());
    fs::remove_dir_all(user.path("cache")).unwrap();
    fs::write(user.path("cache"), "").unwrap();
    assert!(user.succeeds(&[&"devices"]).contains("results are right"));
}

#[test]
fn run_passes_on_arguments_and_status() {
    let user = User::new();
    assert_eq!(
        user.amdocl(&[&"run", &"--", &"printf", &"%s|", &"$HOME", &"--simulate"]),
        (0, "$HOME|--simulate|".into())
    );
    assert_eq!(user.amdocl(&[&"run", &"sh", &"-c", &"exit 3"]).0, 3);
    assert_eq!(user.amdocl(&[&"run", &"no-such-program"]).0, 127);
}

#[test]
fn uninstalling_removes_its_own_copy_and_no_other() {
    let (user, stage) = (User::new(), "stage");
    let at = |verb: &str, prefix: &str| user.amdocl(&[&verb, &"--prefix", &prefix, &"--destdir", &stage]).0;
    let registered = || fs::read_to_string(user.path("stage/etc/OpenCL/vendors/amdocl.icd")).unwrap();
    assert_eq!((at("install", "/opt/old"), at("install", "/opt/new")), (0, 0));
    assert_eq!((at("uninstall", "/opt/old"), at("uninstall", "/opt/other")), (0, 1));
    assert_eq!(registered(), "/opt/new/lib/libamdocl.so\n");
    assert_eq!(at("uninstall", "/opt/new"), 0);
    assert_eq!(files_below(&user.path(stage)), 0);
}

#[test]
fn the_doctor_names_what_is_missing() {
    let user = User::new().with_moved_tree();
    assert!(!user.succeeds(&[&"doctor"]).contains("PROBLEM"));
    fs::remove_file(user.tree.join("libexec/amdocl-compiler")).unwrap();
    let (status, report) = user.amdocl(&[&"doctor"]);
    assert_eq!(status, 1);
    assert!(report.lines().any(|line| line.starts_with("PROBLEM") && line.ends_with("amdocl-compiler is missing")));
    fs::write(user.tree.join("lib/libamdocl.so"), "").unwrap();
    let (status, report) = user.amdocl(&[&"doctor"]);
    assert!(status == 1 && report.contains("PROBLEM  driver") && report.contains("file too short"), "{report}");
}

#[test]
fn the_doctor_warns_of_a_hidden_or_unprotected_driver() {
    let user = User::new().with_moved_tree();
    let amdocl = user.tree.join("bin/amdocl");
    let report = user.succeeds(&[&"run", &amdocl, &"doctor"]);
    assert!(report.contains("ok       vendor file"), "{report}");
    fs::set_permissions(user.tree.join("bin"), Permissions::from_mode(0o777)).unwrap();
    let report = user.succeeds(&[&"run", &"env", &"OCL_ICD_VENDORS=.", &amdocl, &"doctor"]);
    assert!(report.contains("OCL_ICD_VENDORS=. hides this driver"), "{report}");
    assert!(report.lines().any(|line| line.contains("any user can change") && line.ends_with("/bin")), "{report}");
}

#[test]
fn the_doctor_gives_one_remedy_for_one_problem() {
    let user = User::new();
    let amdocl = user.tree.join("bin/amdocl");
    let (status, report) = user.amdocl(&[&"run", &"--simulate", &"gfx1100,inject=busy", &amdocl, &"doctor"]);
    assert!(status == 1 && report.contains("Use one driver") && !report.contains("AMDOCL_LOG"), "{report}");
}

#[test]
fn the_man_page_has_the_version_and_every_command_and_setting() {
    let user = User::new();
    let version = user.succeeds(&[&"--version"]);
    assert_eq!(version, concat!("amdocl ", env!("CARGO_PKG_VERSION"), "\n"));
    let page = fs::read_to_string(user.tree.join("share/man/man1/amdocl.1")).unwrap().replace(r"\-", "-");
    for words in [version.trim(), "amdocl run", "--simulate", "amdocl cache clear", "amdocl uninstall", "--destdir"] {
        assert!(page.contains(words), "{words}");
    }
    let settings = include_str!("../../docs/settings.md").matches("\n| `AMDOCL_").count();
    assert_eq!(page.matches(".TP\n\\fBAMDOCL_").count(), settings);
}

#[test]
fn a_bad_setting_gets_one_warning_though_the_command_and_the_driver_both_read_it() {
    let user = User::new();
    let amdocl = user.tree.join("bin/amdocl");
    for words in [&["cache"][..], &["doctor"], &["run", amdocl.to_str().unwrap(), "devices"]] {
        let mut command = Command::new(&amdocl);
        command.args(words).env("XDG_CACHE_HOME", user.path("cache")).env("AMDOCL_CACHE_SIZE", "big");
        let complaints = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert_eq!(complaints.matches("ignoring AMDOCL_CACHE_SIZE=big: expected a size").count(), 1, "{complaints}");
    }
}
