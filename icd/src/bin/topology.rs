//! Reads the machine's topology for the driver, which keeps hwloc out of its host's process.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use amdocl_abi::protocol;
use amdocl_abi::topology::{Cpu, Topology};
use anyhow::{Context, Result};
use hwloc2::{ObjectType, TopologyObject};

const DATA_CACHES: [ObjectType; 4] =
    [ObjectType::L1Cache, ObjectType::L2Cache, ObjectType::L3Cache, ObjectType::L4Cache];

fn main() -> Result<()> {
    // Plug-ins find devices, not CPUs, and one of them would load every OpenCL driver.
    // SAFETY: there is no other thread.
    unsafe { std::env::set_var("HWLOC_PLUGINS_PATH", "") };
    // The self-contained tree has only a stand-in for libxml2, and hwloc has a parser of its own.
    // SAFETY: there is no other thread.
    unsafe { std::env::set_var("HWLOC_LIBXML", "0") };
    let machine = hwloc2::Topology::new().context("hwloc cannot read this machine")?;
    let threads = machine.objects_at_depth(machine.depth() - 1);

    // Memory that hangs off the whole machine is in every CPU's node set, and tells none from another.
    let everywhere = threads.iter().map(|thread| nodes(thread)).reduce(|a, b| &a & &b).unwrap_or_default();
    let cpus = threads.iter().map(|thread| Cpu {
        id: thread.os_index(),
        node: nodes(thread).difference(&everywhere).next().copied(),
        caches: DATA_CACHES.map(|level| cache(thread, level)),
    });
    let driver = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    protocol::send(driver, &Topology(cpus.collect())).context("only the amdocl driver runs this program")
}

/// Asking this crate for the node objects themselves panics.
fn nodes(thread: &TopologyObject) -> BTreeSet<u32> {
    thread.nodeset().into_iter().flatten().collect()
}

fn cache(thread: &TopologyObject, level: ObjectType) -> Option<u32> {
    let mut ancestors = std::iter::successors(thread.parent(), |object| object.parent());
    ancestors.find(|object| object.object_type() as u32 == level.clone() as u32).map(TopologyObject::logical_index)
}
