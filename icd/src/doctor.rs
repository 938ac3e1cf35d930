//! `amdocl doctor`: checks the driver's files, its registration and its devices, and gives a remedy for each problem.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use amdocl_abi::protocol;
use amdocl_abi::topology::Topology;
use anyhow::{Context, Result, bail, ensure};
use libloading::Library;

use crate::opencl::Loader;
use crate::tree::{COMPILER, LIBRARY, TOPOLOGY, Tree};
use crate::vendors::{self, VENDOR_FILE, registered_library};
use crate::{cache, devices, permissions, settings};

const REINSTALL: &str = "Install the package again, or build with `make run`, which installs what the driver needs.";
const INSTALL_LOADER: &str = "Install an OpenCL loader: Debian's ocl-icd-libopencl1, or ocl-icd elsewhere.";

/// Returns whether programs can use the driver. What costs only speed or convenience is a warning.
pub fn examine(tree: &Tree, out: &mut impl Write) -> Result<bool> {
    writeln!(out, "amdocl {} in {}", env!("CARGO_PKG_VERSION"), tree.root.display())?;
    let mut report = Report { out, is_healthy: true };
    registration(tree, &mut report)?;
    let is_replaced = settings::get().compiler.is_some();
    report.require(
        "compiler",
        compiler(tree),
        if is_replaced { "Correct or unset AMDOCL_COMPILER." } else { REINSTALL },
    )?;
    report.advise(
        "topology",
        topology(tree),
        "Install hwloc (Debian's libhwloc15) to partition by affinity domain.",
    )?;
    report.advise(
        "cache",
        cache(),
        "Builds work, but slowly. Set AMDOCL_CACHE_DIR to a folder that only you can write.",
    )?;
    if !report.require("driver", driver(tree), REINSTALL)? {
        return Ok(false);
    }
    match Loader::open(tree).and_then(|loader| Ok((loader, loader.devices()?))) {
        Ok((loader, found)) => {
            report.advise("loader", loader_for_programs(tree, loader), INSTALL_LOADER)?;
            report.out.flush()?;
            report.is_healthy &= loader.report_gpus()?;
            // A problem that was found above has its remedy there.
            let remedy =
                if report.is_healthy { "Run this again with AMDOCL_LOG=1, and report what it prints." } else { "" };
            for device in found {
                let name = devices::describe(&device)?;
                let result = devices::check(&device).context(name.clone()).map(|()| format!("{name}; ran a kernel"));
                report.require("device", result, remedy)?;
            }
        }
        Err(error) => _ = report.require("loader", Err(error), INSTALL_LOADER)?,
    }
    Ok(report.is_healthy)
}

struct Report<'a> {
    out: &'a mut dyn Write,
    is_healthy: bool,
}

impl Report<'_> {
    fn require(&mut self, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<bool> {
        let is_fine = self.print("PROBLEM", subject, finding, remedy)?;
        self.is_healthy &= is_fine;
        Ok(is_fine)
    }

    fn advise(&mut self, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<bool> {
        self.print("warning", subject, finding, remedy)
    }

    /// Returns whether the finding is good.
    fn print(&mut self, severity: &str, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<bool> {
        match &finding {
            Ok(text) => writeln!(self.out, "{:8} {subject:12} {text}", "ok"),
            Err(error) if remedy.is_empty() => writeln!(self.out, "{severity:8} {subject:12} {error:#}"),
            Err(error) => writeln!(self.out, "{severity:8} {subject:12} {error:#}\n{:21} {remedy}", ""),
        }
        .map(|()| finding.is_ok())
    }
}

/// Loads it, because a loader does not say why it could not.
fn driver(tree: &Tree) -> Result<String> {
    let path = tree.file(LIBRARY)?;
    // SAFETY: the driver's initializers have no preconditions.
    unsafe { Library::new(&path) }?;
    Ok(path.display().to_string())
}

fn loader_for_programs(tree: &Tree, loader: &Loader) -> Result<String> {
    Ok(match (loader.is_carried, vendors::of_environment(tree)) {
        (false, _) => "libOpenCL.so.1 loads the driver".into(),
        (true, Some(_)) => "the system has none, and the environment's programs bring their own".into(),
        (true, None) => bail!("the system has no libOpenCL.so.1, so only programs that bring their own can run"),
    })
}

/// Whether programs will find this copy of the driver, and who can use and change it.
fn registration(tree: &Tree, report: &mut Report<'_>) -> io::Result<bool> {
    let mut system_wide = None;
    if let Some(choice) = std::env::var_os("OCL_ICD_VENDORS").filter(|choice| !choice.is_empty()) {
        report.advise(
            "vendor file",
            chosen(tree, choice.as_ref()),
            "Unset it, or start programs with `amdocl run`.",
        )?;
    } else if let Some(vendor_file) = vendors::of_environment(tree) {
        report.advise("vendor file", registered(tree, &vendor_file), "Install the package again.")?;
    } else {
        let vendor_file = Path::new("/").join(VENDOR_FILE);
        let is_closed = File::open(&vendor_file).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        let remedy = if is_closed { "" } else { "Run `amdocl install` as root, or start programs with `amdocl run`." };
        let is_ours = report.advise("vendor file", registered(tree, &vendor_file), remedy)?;
        system_wide = (is_ours || is_closed).then_some(vendor_file);
    }
    report.advise("permissions", access(tree, system_wide), "Run `chmod o=rX` on it, or `amdocl install` as root.")
}

fn registered(tree: &Tree, vendor_file: &Path) -> Result<String> {
    let library = registered_library(vendor_file).with_context(|| format!("cannot read {}", vendor_file.display()))?;
    let finding = format!("{} names {}", vendor_file.display(), library.display());
    // A bare name, or one that starts with `$ORIGIN`, is for the dynamic linker to find.
    if library.is_absolute() {
        let library = library.canonicalize().with_context(|| finding.clone())?;
        ensure!(library == tree.file(LIBRARY)?.canonicalize()?, "{finding}, which is another copy of the driver");
    }
    Ok(finding)
}

fn chosen(tree: &Tree, choice: &Path) -> Result<String> {
    let ours = tree.file(LIBRARY)?.canonicalize()?;
    let is_chosen = vendors::libraries_in(choice).iter().flat_map(|path| path.canonicalize()).any(|path| path == ours);
    ensure!(is_chosen, "OCL_ICD_VENDORS={} hides this driver from programs", choice.display());
    Ok(format!("OCL_ICD_VENDORS={} selects this driver", choice.display()))
}

/// Only a copy that the system's `vendor_file` names is meant for every user.
fn access(tree: &Tree, vendor_file: Option<PathBuf>) -> Result<String> {
    let is_for_all = vendor_file.is_some();
    for file in tree.files()?.iter().flat_map(|(name, _)| tree.file(name)).chain(vendor_file) {
        permissions::protected(&file)?;
        if is_for_all {
            permissions::usable_by_all(&file)?;
        }
    }
    Ok(format!("other users {}cannot change the driver", if is_for_all { "can use but " } else { "" }))
}

fn compiler(tree: &Tree) -> Result<String> {
    let path = settings::get().compiler.clone().map_or_else(|| tree.file(COMPILER), Ok)?;
    // With nothing to read, a server that could start ends at once.
    let output = helper(&path).arg("--serve").stdin(idle_socket()?).output();
    let output = output.with_context(|| format!("cannot start {}", path.display()))?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    Ok(path.display().to_string())
}

/// The driver's helpers must start without the user's library path.
fn helper(path: &Path) -> Command {
    let mut command = Command::new(path);
    command.env_remove("LD_LIBRARY_PATH").env_remove("LD_PRELOAD");
    command
}

fn idle_socket() -> io::Result<Stdio> {
    Ok(OwnedFd::from(UnixStream::pair()?.0).into())
}

fn topology(tree: &Tree) -> Result<String> {
    let (ours, theirs) = UnixStream::pair()?;
    let process = helper(&tree.file(TOPOLOGY)?).stdin(OwnedFd::from(theirs)).stderr(Stdio::piped()).spawn()?;
    let answer = protocol::receive(io::BufReader::new(ours));
    let complaint = process.wait_with_output()?.stderr;
    let Topology(cpus) = answer.ok().context(String::from_utf8_lossy(&complaint).trim().to_owned())?;
    let nodes: BTreeSet<_> = cpus.iter().map(|cpu| cpu.node).collect();
    Ok(format!("CPUs: {}, NUMA nodes: {}", cpus.len(), nodes.len()))
}

fn cache() -> Result<String> {
    if settings::get().cache_bytes > 0 {
        let folder = cache::private_folder()?;
        tempfile::tempfile_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    cache::describe()
}
