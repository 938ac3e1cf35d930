//! Finds GPUs by reading sysfs. Nothing is opened, so another driver in the process may still take them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rustix::fs::{Access, access};

use crate::device::PciAddress;
use crate::device::gpu::chip::{self, Chip};
use crate::device::gpu::quirks::{self, Facts, Quirk, Quirks};

const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology";
pub const KFD_PATH: &str = "/dev/kfd";

const HSA_MEM_HEAP_TYPE_SYSTEM: u64 = 0;
const HSA_MEM_HEAP_TYPE_FB_PUBLIC: u64 = 1;
const HSA_MEM_HEAP_TYPE_FB_PRIVATE: u64 = 2;
const HSA_CAP_DOORBELL_TYPE_2_0: u64 = 2;
const HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED: u64 = 1 << 29;
/// Of 32 bits, and of 64.
const HSA_IOLINK_FLAGS_NO_ATOMICS: u64 = 0b1100;
const HSA_IOLINK_FLAGS_NO_PEER_TO_PEER_DMA: u64 = 1 << 4;

/// A GPU that this driver can use.
#[derive(Clone, Debug)]
pub struct Node {
    pub chip: Chip,
    pub quirks: Quirks,
    pub vendor_id: u32,
    pub device_id: u32,
    pub pci_address: PciAddress,
    pub firmware: u32,
    pub compute_units: u32,
    pub shader_engines: u32,
    /// Compute dies. The counts above are totals over all of them.
    pub dies: u32,
    pub simds_per_unit: u32,
    pub waves_per_unit: u32,
    pub scratch_slots_per_unit: u32,
    pub clock_mhz: u32,
    pub local_memory_bytes: u64,
    pub vram_bytes: u64,
    pub system_bytes: u64,
    pub memory_bus_bits: u32,
    /// The CPU can reach all of VRAM.
    pub large_bar: bool,
    pub integrated: bool,
    /// The links to the host carry atomic operations.
    pub host_atomics: bool,
    pub copy_engines: u32,
    pub(super) index: u32,
    pub(super) gpu_id: u32,
    pub(super) render_path: String,
    /// The control stack and save area sizes, from kernels that publish them.
    pub(super) published_save_area: Option<(u64, u64)>,
    caches: u64,
    /// The nodes whose memory it has a way to.
    linked_nodes: Vec<u32>,
}

/// Why a GPU, or every GPU, cannot be used.
#[derive(Debug)]
pub enum Obstacle {
    NoDriver,
    NoGpu,
    Missing { path: String },
    Forbidden { path: String },
    Hidden { node: u32 },
    UnknownChip { name: String },
    Malformed { node: u32 },
    Taken,
}

impl Obstacle {
    pub fn remedy(&self) -> &'static str {
        match self {
            Obstacle::NoDriver => "If this machine has an AMD GPU, load the amdgpu module (built with CONFIG_HSA_AMD).",
            Obstacle::NoGpu => "`dmesg | grep kfd` says why the kernel skipped a card; some need PCIe atomics.",
            Obstacle::Missing { .. } | Obstacle::Hidden { .. } => {
                "In a container, pass `--device /dev/kfd --device /dev/dri`."
            }
            Obstacle::Forbidden { .. } => "Join the file's group (`sudo usermod -aG render $USER`) and log in again.",
            Obstacle::UnknownChip { .. } => "gfx9 (Vega) to gfx12 (RDNA 4) work; a later chip needs a later amdocl.",
            Obstacle::Malformed { .. } => "Try a later kernel, and report this with the output of `amdocl doctor`.",
            Obstacle::Taken => "Use one driver in a process: start it with `amdocl run`, and without HIP or ROCr.",
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Obstacle::NoDriver => write!(f, "there is no {KFD_PATH}: the kernel's AMD compute driver is not running"),
            Obstacle::NoGpu => write!(f, "the kernel's AMD compute driver lists no GPU"),
            Obstacle::Missing { path } => write!(f, "{path} does not exist"),
            Obstacle::Forbidden { path } => write!(f, "this user has no permission to open {path}"),
            Obstacle::Hidden { node } => write!(f, "this process may not use node {node}"),
            Obstacle::UnknownChip { name } => write!(f, "{name} is not a chip that this driver knows"),
            Obstacle::Malformed { node } => write!(f, "the kernel's description of node {node} is incomplete"),
            Obstacle::Taken => write!(f, "another driver in this process, such as AMD's ROCr, already owns the GPU"),
        }
    }
}

impl std::error::Error for Obstacle {}

/// One entry for each GPU that the kernel lists, in its order, or a single obstacle if it lists none.
pub fn survey() -> Vec<Result<Node, Obstacle>> {
    let mut system_bytes = 0;
    let mut gpus = Vec::new();
    for index in 0.. {
        // With IOMMUv2, an APU's GPU shares the node of the CPU, so any node may have system memory.
        let system_banks = banks(index).filter(|bank| bank.get("heap_type") == HSA_MEM_HEAP_TYPE_SYSTEM);
        system_bytes += system_banks.map(|bank| bank.get("size_in_bytes")).sum::<u64>();
        match fs::read_to_string(folder(index).join("gpu_id")).map(|text| text.trim().parse::<u32>()) {
            Ok(Ok(0)) => {}
            Ok(Ok(gpu_id)) => gpus.push(describe(index, gpu_id)),
            Ok(Err(_)) => gpus.push(Err(Obstacle::Malformed { node: index })),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                gpus.push(Err(Obstacle::Hidden { node: index }));
            }
            Err(_) if index == 0 => return vec![Err(Obstacle::NoDriver)],
            Err(_) => break,
        }
    }
    if gpus.is_empty() {
        return vec![Err(Obstacle::NoGpu)];
    }
    if let Err(obstacle) = check_access(KFD_PATH) {
        return vec![Err(obstacle)];
    }
    gpus.into_iter().map(|gpu| gpu.map(|node| Node { system_bytes, ..node })).collect()
}

fn describe(index: u32, gpu_id: u32) -> Result<Node, Obstacle> {
    let properties = Properties::read(&folder(index));
    let get = |key| properties.get(key) as u32;
    let require = |key| Some(get(key)).filter(|&value| value != 0).ok_or(Obstacle::Malformed { node: index });

    let version = require("gfx_target_version")?;
    let chip = Chip::find(version)
        .filter(|_| properties.get("capability") >> 12 & 3 == HSA_CAP_DOORBELL_TYPE_2_0)
        .ok_or_else(|| Obstacle::UnknownChip { name: chip::name(version) })?;
    let render_path = format!("/dev/dri/renderD{}", get("drm_render_minor"));
    check_access(&render_path)?;

    let banks: Vec<_> = banks(index).collect();
    let heap = |kind| banks.iter().filter(|b| b.get("heap_type") == kind).map(|b| b.get("size_in_bytes")).sum::<u64>();
    let arrays_per_engine = require("simd_arrays_per_engine")?;
    let location = get("location_id");
    let pci_address = PciAddress {
        domain: get("domain"),
        bus: (location >> 8) as u8,
        device: location as u8 >> 3,
        function: location as u8 & 7,
    };
    let published = (properties.get("ctl_stack_size"), properties.get("cwsr_size"));
    let published_save_area = (published.0 != 0 && published.1 != 0).then_some(published);
    let quirks = Quirks::of(&Facts {
        chip: chip.version,
        linux: quirks::version_of(&quirks::linux_release()),
        mes_firmware: quirks::mes_firmware(pci_address),
        firmware_reports_exceptions: properties.get("capability") & HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED != 0,
        lists_save_area: published_save_area.is_some(),
    });
    let links = |kind: &'static str| {
        (0..properties.get(&format!("{kind}_count")))
            .map(move |n| Properties::read(&folder(index).join(format!("{kind}/{n}"))))
    };
    // xGMI's links are among the first kind, and those through a PCIe bridge among the second.
    let open_links = links("io_links")
        .chain(links("p2p_links"))
        .filter(|link| link.get("flags") & HSA_IOLINK_FLAGS_NO_PEER_TO_PEER_DMA == 0);
    Ok(Node {
        chip,
        quirks,
        vendor_id: get("vendor_id"),
        device_id: get("device_id"),
        pci_address,
        firmware: get("fw_version"),
        compute_units: require("simd_count")?.div_ceil(require("simd_per_cu")?),
        shader_engines: require("array_count")?.div_ceil(arrays_per_engine),
        dies: get("num_xcc").max(1),
        simds_per_unit: get("simd_per_cu"),
        waves_per_unit: require("max_waves_per_simd")? * get("simd_per_cu"),
        scratch_slots_per_unit: require("max_slots_scratch_cu")?,
        clock_mhz: get("max_engine_clk_fcompute"),
        local_memory_bytes: u64::from(require("lds_size_in_kb")?) << 10,
        vram_bytes: heap(HSA_MEM_HEAP_TYPE_FB_PUBLIC) + heap(HSA_MEM_HEAP_TYPE_FB_PRIVATE),
        system_bytes: 0,
        memory_bus_bits: banks.first().map_or(0, |bank| bank.get("width") as u32),
        large_bar: heap(HSA_MEM_HEAP_TYPE_FB_PUBLIC) > 0 && heap(HSA_MEM_HEAP_TYPE_FB_PRIVATE) == 0,
        integrated: chip.is_integrated || get("cpu_cores_count") > 0,
        host_atomics: links("io_links").all(|link| link.get("flags") & HSA_IOLINK_FLAGS_NO_ATOMICS == 0),
        copy_engines: if quirks.has(Quirk::NoSdma) { 0 } else { get("num_sdma_engines") },
        index,
        gpu_id,
        render_path,
        published_save_area,
        caches: properties.get("caches_count"),
        linked_nodes: open_links.map(|link| link.get("node_to") as u32).collect(),
    })
}

impl Node {
    pub fn is_linked_to(&self, other: &Node) -> bool {
        self.linked_nodes.contains(&other.index)
    }

    /// The size and line size of the level 2 cache, if the kernel lists one.
    pub fn cache(&self) -> Option<(u64, u32)> {
        // A large chip lists hundreds of first-level caches, and the shared levels after them.
        let caches = (0..self.caches).rev().map(|n| Properties::read(&folder(self.index).join(format!("caches/{n}"))));
        let cache = caches.take_while(|cache| cache.get("level") >= 2).find(|cache| cache.get("level") == 2)?;
        Some((cache.get("size") << 10, cache.get("cache_line_size") as u32))
    }
}

fn folder(node: u32) -> PathBuf {
    Path::new(ROOT).join(format!("nodes/{node}"))
}

fn banks(node: u32) -> impl Iterator<Item = Properties> {
    let bank = move |n| Properties::read(&folder(node).join(format!("mem_banks/{n}")));
    (0u32..).map(bank).take_while(|bank| !bank.0.is_empty())
}

/// Asks without opening, because opening a device wakes a sleeping card.
fn check_access(path: &str) -> Result<(), Obstacle> {
    access(path, Access::READ_OK | Access::WRITE_OK).map_err(|error| refusal(path, &error.into()))
}

pub(super) fn refusal(path: &str, error: &io::Error) -> Obstacle {
    match error.kind() {
        io::ErrorKind::PermissionDenied => Obstacle::Forbidden { path: path.into() },
        _ => Obstacle::Missing { path: path.into() },
    }
}

/// A file of `name value` lines. Keys come and go between kernels, so an absent one reads as 0.
struct Properties(HashMap<String, u64>);

impl Properties {
    fn read(folder: &Path) -> Properties {
        let text = fs::read_to_string(folder.join("properties")).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        Properties(pairs.filter_map(|(key, value)| Some((key.to_owned(), value.parse().ok()?))).collect())
    }

    fn get(&self, key: &str) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }
}

#[cfg(test)]
impl Node {
    pub fn example(version: u32, compute_units: u32, shader_engines: u32, dies: u32) -> Node {
        Node {
            chip: Chip::find(version).unwrap(),
            quirks: Quirks::of(&Facts { chip: version, ..Facts::default() }),
            vendor_id: 0x1002,
            device_id: 0,
            pci_address: PciAddress::default(),
            firmware: 0,
            compute_units,
            shader_engines,
            dies,
            simds_per_unit: 2,
            waves_per_unit: 32,
            scratch_slots_per_unit: 32,
            clock_mhz: 1000,
            local_memory_bytes: 0x10000,
            vram_bytes: 8 << 30,
            system_bytes: 8 << 30,
            memory_bus_bits: 256,
            large_bar: false,
            integrated: false,
            host_atomics: true,
            copy_engines: 2,
            index: 1,
            gpu_id: 1,
            render_path: String::new(),
            published_save_area: None,
            caches: 0,
            linked_nodes: Vec::new(),
        }
    }
}
