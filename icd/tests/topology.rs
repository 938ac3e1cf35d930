//! The topology helper on machines that hwloc makes up.

use std::io::BufReader;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use amdocl_abi::protocol;
use amdocl_abi::topology::{Cpu, Topology};

fn read(machine: &str) -> Vec<Cpu> {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut helper = Command::new(env!("CARGO_BIN_EXE_amdocl-topology"));
    assert!(helper.env("HWLOC_SYNTHETIC", machine).stdin(OwnedFd::from(theirs)).status().unwrap().success());
    protocol::receive::<Topology>(BufReader::new(ours)).unwrap().0
}

fn nodes(machine: &str) -> Vec<Option<u32>> {
    read(machine).iter().map(|cpu| cpu.node).collect()
}

#[test]
fn threads_of_a_core_are_adjacent_and_share_its_caches() {
    let cpus = read("pack:2 [numa] l3:2 l2:1 l1d:1 core:1 pu:2(indexes=0,4,1,5,2,6,3,7)");
    assert_eq!(cpus.iter().map(|cpu| cpu.id).collect::<Vec<_>>(), [0, 4, 1, 5, 2, 6, 3, 7]);
    assert_eq!(cpus[5], Cpu { id: 6, node: Some(1), caches: [Some(2), Some(2), Some(2), None] });
    assert_eq!(cpus[4], Cpu { id: 2, ..cpus[5] });
}

#[test]
fn an_instruction_cache_is_no_level() {
    let level_1 = |machine| read(machine).iter().map(|cpu| cpu.caches[0]).collect::<Vec<_>>();
    assert_eq!(level_1("l2:1 l1d:1 l1i:2 core:1 pu:1"), [Some(0), Some(0)]);
    assert_eq!(level_1("l2:1 l1i:2 core:1 pu:1"), [None, None]);
}

#[test]
fn memory_without_cpus_of_its_own_is_no_node() {
    assert_eq!(nodes("[numa] pack:2 pu:1"), [None, None]);
    assert_eq!(nodes("pack:2 [numa] [numa] pu:1"), [Some(0), Some(2)]);
    let beside_a_shared_node = nodes("[numa] pack:2 [numa] pu:1");
    assert!(matches!(beside_a_shared_node[..], [Some(first), Some(second)] if first != second));
}
