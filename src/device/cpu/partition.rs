//! Splitting a device's CPUs among sub-devices, as pure functions of the topology.
//!
//! A device is a list with the CPU of each compute unit. A CPU is listed twice if there are more units than CPUs.

use amdocl_abi::topology::{Cpu, Topology};

use crate::device::{AffinityDomains, Error, Result, Scheme};

/// In the order in which "next partitionable" tries them.
const LEVELS: [AffinityDomains; 5] =
    [AffinityDomains::NUMA, AffinityDomains::L4, AffinityDomains::L3, AffinityDomains::L2, AffinityDomains::L1];

/// The children's CPUs, and the scheme as it was applied.
pub fn split(topology: &Topology, parent: &[u32], scheme: &Scheme) -> Result<(Vec<Vec<u32>>, Scheme)> {
    if parent.len() < 2 {
        return Err(Error::UnsupportedPartition);
    }
    let parent = with_neighbours_adjacent(topology, parent);
    let children = match *scheme {
        Scheme::Equally(0) => return Err(Error::UnsupportedPartition),
        Scheme::Equally(size) if size > parent.len() => return Err(Error::InvalidPartitionCount),
        Scheme::Equally(size) if size == parent.len() => return Err(Error::PartitionFailed),
        Scheme::Equally(size) => parent.chunks_exact(size).map(Vec::from).collect(),
        Scheme::ByCounts(ref counts) => by_counts(&parent, counts).ok_or(Error::InvalidPartitionCount)?,
        Scheme::ByAffinity(wanted) => {
            let mut levels = LEVELS.into_iter().filter(|&level| level == wanted || wanted == AffinityDomains::NEXT);
            let first = levels.find_map(|level| Some((by_level(topology, &parent, level)?, Scheme::ByAffinity(level))));
            return first.ok_or(Error::UnsupportedPartition);
        }
    };
    Ok((children, scheme.clone()))
}

/// The domains for which [`split`] succeeds.
pub fn domains(topology: &Topology, cpus: &[u32]) -> AffinityDomains {
    let levels: AffinityDomains =
        LEVELS.into_iter().filter(|&level| by_level(topology, cpus, level).is_some()).collect();
    if levels.is_empty() { levels } else { levels | AffinityDomains::NEXT }
}

/// The NUMA node of these CPUs, if they have the same one.
pub fn node(topology: &Topology, cpus: &[u32]) -> Option<u32> {
    cpus.iter().map(|&id| find(topology, id)?.node).reduce(|a, b| a.filter(|_| a == b))?
}

fn find(topology: &Topology, id: u32) -> Option<&Cpu> {
    topology.0.iter().find(|cpu| cpu.id == id)
}

/// The kernel usually numbers a core's threads far apart.
fn with_neighbours_adjacent(topology: &Topology, cpus: &[u32]) -> Vec<u32> {
    let mut cpus = cpus.to_vec();
    cpus.sort_by_cached_key(|&id| (topology.0.iter().position(|cpu| cpu.id == id), id));
    cpus
}

fn by_counts(mut rest: &[u32], counts: &[usize]) -> Option<Vec<Vec<u32>>> {
    if counts.is_empty() || counts.contains(&0) {
        return None;
    }
    counts.iter().map(|&count| rest.split_off(..count).map(Vec::from)).collect()
}

/// `None` unless every CPU has this level and there is more than one part.
fn by_level(topology: &Topology, cpus: &[u32], level: AffinityDomains) -> Option<Vec<Vec<u32>>> {
    let mut parts: Vec<(u32, Vec<u32>)> = Vec::new();
    for &id in cpus {
        let Cpu { node, caches: [l1, l2, l3, l4], .. } = *find(topology, id)?;
        let (_, domain) = LEVELS.into_iter().zip([node, l4, l3, l2, l1]).find(|&(it, _)| it == level)?;
        match parts.iter_mut().find(|part| Some(part.0) == domain) {
            Some((_, members)) => members.push(id),
            None => parts.push((domain?, vec![id])),
        }
    }
    (parts.len() > 1).then(|| parts.into_iter().map(|(_, members)| members).collect())
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::device::AffinityDomains as Domains;

    /// Two threads to a core, which has its own L1 and L2. As on Linux, all first threads are numbered first.
    pub fn synthetic(nodes: &[u32], l3s_in_node: u32, cores_in_l3: u32) -> Topology {
        let cores = nodes.len() as u32 * l3s_in_node * cores_in_l3;
        let threads = (0..cores).flat_map(|core| {
            let l3 = core / cores_in_l3;
            let node = Some(nodes[(l3 / l3s_in_node) as usize]).filter(|_| nodes.len() > 1);
            [core, core + cores].map(|id| Cpu { id, node, caches: [Some(core), Some(core), Some(l3), None] })
        });
        Topology(threads.collect())
    }

    fn two_sockets() -> Topology {
        synthetic(&[0, 1], 2, 2)
    }

    fn all() -> Vec<u32> {
        (0..16).collect()
    }

    fn children(parent: &[u32], scheme: Scheme) -> Result<Vec<Vec<u32>>> {
        split(&two_sockets(), parent, &scheme).map(|(children, _)| children)
    }

    #[test]
    fn equal_parts_keep_cores_whole_and_leave_the_rest_unused() {
        assert_eq!(children(&all(), Scheme::Equally(6)).unwrap(), [[0, 8, 1, 9, 2, 10], [3, 11, 4, 12, 5, 13]]);
        assert_eq!(children(&all(), Scheme::Equally(16)), Err(Error::PartitionFailed));
        assert_eq!(children(&all(), Scheme::Equally(17)), Err(Error::InvalidPartitionCount));
        assert_eq!(children(&all(), Scheme::Equally(0)), Err(Error::UnsupportedPartition));
    }

    #[test]
    fn the_first_count_is_part_of_the_sum() {
        assert!(children(&all(), Scheme::ByCounts(vec![15, 1])).is_ok());
        for counts in [vec![17], vec![16, 1], vec![1, 16]] {
            assert_eq!(children(&all(), Scheme::ByCounts(counts)), Err(Error::InvalidPartitionCount));
        }
    }

    #[test]
    fn counts_neither_wrap_nor_vanish() {
        for counts in [vec![usize::MAX, 2], vec![2, usize::MAX], vec![(1 << 32) + 1], vec![1, 0], vec![]] {
            assert_eq!(children(&all(), Scheme::ByCounts(counts)), Err(Error::InvalidPartitionCount));
        }
    }

    #[test]
    fn children_come_in_the_order_of_the_counts() {
        assert_eq!(children(&all(), Scheme::ByCounts(vec![1, 3, 2])).unwrap(), [&[0][..], &[8, 1, 9], &[2, 10]]);
    }

    #[test]
    fn children_stay_within_a_parent_with_holes() {
        let parent = [1, 3, 9, 14];
        assert_eq!(children(&parent, Scheme::Equally(2)).unwrap(), [[1, 9], [3, 14]]);
        assert_eq!(children(&parent, Scheme::ByAffinity(Domains::NUMA)).unwrap(), [&[1, 9, 3][..], &[14]]);
        assert_eq!(children(&parent, Scheme::ByAffinity(Domains::L3)).unwrap(), [&[1, 9][..], &[3], &[14]]);
    }

    #[test]
    fn next_goes_down_through_the_levels_that_split() {
        let (topology, mut cpus, mut applied) = (two_sockets(), all(), Vec::new());
        while let Ok((mut children, scheme)) = split(&topology, &cpus, &Scheme::ByAffinity(Domains::NEXT)) {
            cpus = children.pop().unwrap();
            applied.push(scheme);
        }
        assert_eq!(applied, [Domains::NUMA, Domains::L3, Domains::L2].map(Scheme::ByAffinity));
        assert_eq!(cpus, [7, 15]);
    }

    #[test]
    fn a_child_advertises_only_what_splits_it() {
        let (topology, per_core) = (two_sockets(), Domains::L2 | Domains::L1 | Domains::NEXT);
        assert_eq!(domains(&topology, &all()), Domains::NUMA | Domains::L3 | per_core);
        assert_eq!(domains(&topology, &[0, 1, 2, 3]), Domains::L3 | per_core);
        assert_eq!(domains(&topology, &[0, 1]), per_core);
        assert_eq!(domains(&topology, &[0, 8]), Domains::empty());
    }

    #[test]
    fn a_node_without_cpus_makes_no_child_and_shifts_no_number() {
        let topology = synthetic(&[0, 2], 1, 1);
        let (children, _) = split(&topology, &[0, 1, 2, 3], &Scheme::ByAffinity(Domains::NUMA)).unwrap();
        assert_eq!(children.iter().map(|cpus| node(&topology, cpus)).collect::<Vec<_>>(), [Some(0), Some(2)]);
        assert_eq!(node(&topology, &[0, 1, 2]), None);
    }

    #[test]
    fn without_a_topology_only_affinity_is_lost() {
        let unknown = Topology::default();
        assert_eq!(split(&unknown, &[5, 2], &Scheme::Equally(1)).unwrap().0, [[2], [5]]);
        assert_eq!(domains(&unknown, &[5, 2]), Domains::empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_advertised_domains_share_out_the_parent(parent in prop::sample::subsequence(all(), 1..=16)) {
            for domain in Domains::all() {
                let result = children(&parent, Scheme::ByAffinity(domain));
                prop_assert_eq!(result.is_ok(), domains(&two_sockets(), &parent).contains(domain));
                if let Ok(children) = result {
                    let mut members = children.concat();
                    members.sort();
                    prop_assert!(children.len() > 1 && members == parent);
                }
            }
        }
    }
}
