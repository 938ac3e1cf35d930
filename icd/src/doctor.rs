//! `amdocl doctor`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use amdocl_abi::protocol;
use amdocl_abi::topology::Topology;
use anyhow::{Context, Result, ensure};

use crate::opencl::Loader;
use crate::tree::{COMPILER, LIBRARY, TOPOLOGY, Tree};
use crate::vendors::{VENDOR_FILE, registered_library};
use crate::{cache, devices, settings};

const REINSTALL: &str = "Build the driver with `make run`, which installs what it needs, and keep target/dist whole.";

/// Returns whether programs can use the driver. What costs only speed or convenience is a warning.
pub fn examine(tree: &Tree, out: &mut impl Write) -> Result<bool> {
    writeln!(out, "amdocl {} in {}", env!("CARGO_PKG_VERSION"), tree.root.display())?;
    let mut report = Report { out, is_healthy: true };
    report.advise(
        "vendor file",
        vendor_file(tree),
        "Run `amdocl install` as root, or start programs with `amdocl run`.",
    )?;
    report.require("compiler", compiler(tree), REINSTALL)?;
    report.advise("topology", topology(tree), "Install Debian's libhwloc15 to partition by affinity domain.")?;
    report.advise(
        "cache",
        cache(),
        "Builds work, but slowly. Set AMDOCL_CACHE_DIR to a folder that only you can write.",
    )?;
    if !report.require("driver", tree.file(LIBRARY).map(|path| path.display().to_string()), REINSTALL)? {
        return Ok(false);
    }
    match Loader::open(tree).and_then(|loader| Ok((loader, loader.devices()?))) {
        Ok((loader, found)) => {
            report.require("loader", Ok("libOpenCL.so.1 loads the driver".into()), "")?;
            report.out.flush()?;
            report.is_healthy &= loader.report_gpus()?;
            for device in found {
                let name = devices::describe(&device)?;
                let result = devices::check(&device).context(name.clone()).map(|()| format!("{name}; ran a kernel"));
                report.require("device", result, "Run this again with AMDOCL_LOG=1, and report what it prints.")?;
            }
        }
        Err(error) => _ = report.require("loader", Err(error), "Install Debian's ocl-icd-libopencl1.")?,
    }
    Ok(report.is_healthy)
}

struct Report<'a> {
    out: &'a mut dyn Write,
    is_healthy: bool,
}

impl Report<'_> {
    fn require(&mut self, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<bool> {
        let is_fine = finding.is_ok();
        self.is_healthy &= is_fine;
        self.print("PROBLEM", subject, finding, remedy).map(|()| is_fine)
    }

    fn advise(&mut self, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<()> {
        self.print("warning", subject, finding, remedy)
    }

    fn print(&mut self, severity: &str, subject: &str, finding: Result<String>, remedy: &str) -> io::Result<()> {
        match finding {
            Ok(text) => writeln!(self.out, "{:8} {subject:12} {text}", "ok"),
            Err(error) => writeln!(self.out, "{severity:8} {subject:12} {error:#}\n{:21} {remedy}", ""),
        }
    }
}

fn vendor_file(tree: &Tree) -> Result<String> {
    let path = Path::new("/").join(VENDOR_FILE);
    let library = registered_library(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let finding = format!("{} names {}", path.display(), library.display());
    // A bare name is for the dynamic linker to find.
    if library.is_absolute() {
        let library = library.canonicalize().with_context(|| finding.clone())?;
        ensure!(library == tree.file(LIBRARY)?.canonicalize()?, "{finding}, which is another copy of the driver");
    }
    Ok(finding)
}

fn compiler(tree: &Tree) -> Result<String> {
    let path = settings::get().compiler.clone().map_or_else(|| tree.file(COMPILER), Ok)?;
    // With nothing to read, a server that could start ends at once.
    let output = Command::new(&path).arg("--serve").stdin(idle_socket()?).output();
    let output = output.with_context(|| format!("cannot start {}", path.display()))?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    Ok(path.display().to_string())
}

fn idle_socket() -> io::Result<Stdio> {
    Ok(OwnedFd::from(UnixStream::pair()?.0).into())
}

fn topology(tree: &Tree) -> Result<String> {
    let (ours, theirs) = UnixStream::pair()?;
    let helper = Command::new(tree.file(TOPOLOGY)?).stdin(OwnedFd::from(theirs)).stderr(Stdio::piped()).spawn()?;
    let answer = protocol::receive(io::BufReader::new(ours));
    let complaint = helper.wait_with_output()?.stderr;
    let Topology(cpus) = answer.context(String::from_utf8_lossy(&complaint).trim().to_owned())?;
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
