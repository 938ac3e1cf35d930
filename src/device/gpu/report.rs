//! What `amdocl doctor` says about GPUs.

use std::io::{self, Write};
use std::time::Instant;

use super::kfd::{self, Node, Obstacle};
use super::open::Gpu;
use super::{is_visible, quirks, self_test, sentence};
use crate::device::Result;

/// Describes each GPU and tests it stage by stage, or says why it is missing and what to do. Returns whether all is
/// well, which it is on a machine that simply has no GPU.
pub fn report(out: &mut dyn Write) -> io::Result<bool> {
    let mut healthy = true;
    for (number, found) in kfd::survey().into_iter().enumerate() {
        match found {
            Err(obstacle @ (Obstacle::NoDriver | Obstacle::NoGpu)) => {
                writeln!(out, "No GPU: {obstacle}.\n  {}", obstacle.remedy())?;
            }
            _ if !is_visible(number) => writeln!(out, "GPU {number} is hidden by AMDOCL_GPU_VISIBLE.")?,
            Err(obstacle) => {
                writeln!(out, "GPU {number} cannot be used: {obstacle}.\n  {}", obstacle.remedy())?;
                healthy = false;
            }
            Ok(node) => {
                describe(out, number, &node)?;
                healthy &= test(out, number, &node)?;
            }
        }
    }
    Ok(healthy)
}

fn describe(out: &mut dyn Write, number: usize, node: &Node) -> io::Result<()> {
    let Node { vendor_id, device_id, pci_address, firmware, compute_units, shader_engines, dies, .. } = node;
    let memory = match (node.integrated, node.large_bar) {
        (true, _) => "integrated",
        (false, true) => "large BAR",
        (false, false) => "small BAR",
    };
    let linux = quirks::linux_release();
    writeln!(out, "GPU {number}: {} [{vendor_id:04x}:{device_id:04x}] at {pci_address}", node.chip.name())?;
    writeln!(
        out,
        "  compute units {compute_units}, shader engines {shader_engines}, dies {dies}, {} MHz",
        node.clock_mhz
    )?;
    writeln!(out, "  VRAM {} MiB ({memory}), SDMA engines {}", node.vram_bytes >> 20, node.copy_engines)?;
    writeln!(out, "  firmware {firmware}, Linux {linux}")?;
    let handled: Vec<_> = node.quirks.handled().map(|quirk| format!("{quirk:?}")).collect();
    if !handled.is_empty() {
        writeln!(out, "  worked round: {}", handled.join(", "))?;
    }
    for row in node.quirks.rows() {
        row.advice.iter().try_for_each(|advice| writeln!(out, "  warning: {advice} (Source: {})", row.source))?;
    }
    Ok(())
}

/// Goes on after a failure for as long as later stages can say something.
fn test(out: &mut dyn Write, number: usize, node: &Node) -> io::Result<bool> {
    let Some(gpu) = stage(out, "open", || Gpu::open(number, node))? else { return Ok(false) };
    let (major, minor) = gpu.adapter.interface_version;
    writeln!(out, "  KFD interface {major}.{minor}")?;
    let mut healthy = true;
    for (name, run) in self_test::STAGES {
        healthy &= stage(out, name, || run(gpu))?.is_some();
        if !healthy && (gpu.check().is_err() || !gpu.is_equipped()) {
            break;
        }
    }
    if !healthy {
        writeln!(out, "  Please report this text, with the output of `sudo dmesg | grep -iE 'amdgpu|kfd'`.")?;
    }
    Ok(healthy)
}

/// Names the stage before it runs, in case the machine does not survive it.
fn stage<T>(out: &mut dyn Write, name: &str, run: impl FnOnce() -> Result<T>) -> io::Result<Option<T>> {
    write!(out, "  {name}: ")?;
    out.flush()?;
    let began = Instant::now();
    match run() {
        Ok(value) => writeln!(out, "ok ({:.1?})", began.elapsed()).map(|()| Some(value)),
        Err(error) => writeln!(out, "FAILED: {}", sentence(error)).map(|()| None),
    }
}
