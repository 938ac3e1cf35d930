//! The files under `/sys/devices/virtual/kfd/kfd/topology`.
//!
//! They are real files in the temporary directory, so that any way of reading or listing them works. The directory is
//! named after its contents: every process that simulates the same machine shares it, and none has to clean up.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use crate::chip::Chip;
use crate::options::{self, Kernel, Options};
use crate::report::stop;

/// Far above the minors of real cards, whose render nodes stay usable.
const FIRST_RENDER_MINOR: u32 = 240;
pub const SDMA_ENGINES: u32 = 2;
pub const SDMA_QUEUES_PER_ENGINE: u32 = 6;

/// KFD's id of the GPU with this index: a 16-bit hash, and never the node's number.
pub fn gpu_id(gpu: usize) -> u32 {
    0xb2d5 + 0x0713 * gpu as u32
}

pub fn gpu_with_id(id: u32) -> Option<usize> {
    (0..options::get().gpus.len()).find(|&gpu| gpu_id(gpu) == id)
}

pub fn gpu_with_render_minor(minor: u32) -> Option<usize> {
    let gpu = minor.checked_sub(FIRST_RENDER_MINOR)? as usize;
    (gpu < options::get().gpus.len()).then_some(gpu)
}

pub fn system_memory_bytes() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * crate::chip::host_page() }
}

/// The directory that stands for `/sys/devices/virtual/kfd/kfd`.
pub fn directory() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        publish(&Tree::describe(options::get())).unwrap_or_else(|error| stop!("cannot write the topology: {error}"))
    })
}

fn publish(tree: &Tree) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&tree.0);
    let directory = std::env::temp_dir().join(format!("amdocl-sim-{user}-{hash:016x}"));
    if !directory.exists() {
        let draft = tempfile::tempdir()?;
        for (path, text) in &tree.0 {
            let path = draft.path().join("topology").join(path);
            fs::create_dir_all(path.parent().expect("the path has several parts"))?;
            fs::write(path, text)?;
        }
        // This fails if another process came first, whose copy is as good.
        let _ = fs::rename(&draft, &directory);
    }
    if fs::symlink_metadata(&directory)?.uid() != user {
        return Err(io::Error::other(format!("{} belongs to another user", directory.display())));
    }
    Ok(directory)
}

/// Paths and contents.
struct Tree(Vec<(String, String)>);

impl Tree {
    fn describe(options: &Options) -> Self {
        let mut tree = Self(vec![("generation_id".into(), "1\n".into())]);
        tree.properties("system_properties".into(), &[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]);
        let [major, minor, patch] = options.linux;
        tree.0.push(("../osrelease".into(), format!("{major}.{minor}.{patch}\n")));
        tree.0.push(("../parameters/cwsr_enable".into(), format!("{}\n", u8::from(options.cwsr))));
        tree.cpu(options);
        for (gpu, chip) in options.gpus.iter().enumerate() {
            tree.gpu(options, gpu, chip);
        }
        tree
    }

    fn properties(&mut self, path: String, properties: &[(&str, u64)]) {
        self.0.push((path, properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect()));
    }

    fn node(&mut self, node: usize, id: u32, name: &str, properties: &[(&str, u64)]) {
        self.0.push((format!("nodes/{node}/gpu_id"), format!("{id}\n")));
        self.0.push((format!("nodes/{node}/name"), format!("{name}\n")));
        self.properties(format!("nodes/{node}/properties"), properties);
    }

    fn bank(&mut self, node: usize, heap_type: u64, bytes: u64) {
        self.properties(
            format!("nodes/{node}/mem_banks/0/properties"),
            &[("heap_type", heap_type), ("size_in_bytes", bytes), ("flags", 0), ("width", 128), ("mem_clk_max", 1250)],
        );
    }

    fn link(&mut self, kind: &str, index: usize, from: usize, to: usize, flags: u64) {
        const PCI_EXPRESS: u64 = 2;
        self.properties(
            format!("nodes/{from}/{kind}/{index}/properties"),
            &[
                ("type", PCI_EXPRESS),
                ("version_major", 0),
                ("version_minor", 0),
                ("node_from", from as u64),
                ("node_to", to as u64),
                ("weight", 20),
                ("min_latency", 0),
                ("max_latency", 0),
                ("min_bandwidth", 312),
                ("max_bandwidth", 32000),
                ("recommended_transfer_size", 0),
                ("flags", flags),
            ],
        );
    }

    fn cpu(&mut self, options: &Options) {
        // SAFETY: `sysconf` has no preconditions.
        let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        let properties = [
            ("cpu_cores_count", cores as u64),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", options.gpus.len() as u64),
            ("p2p_links_count", 0),
            ("cpu_core_id_base", 0),
            ("simd_id_base", 0),
            ("gfx_target_version", 0),
            ("drm_render_minor", 0),
            ("max_engine_clk_ccompute", 3000),
        ];
        self.node(0, 0, "", &properties);
        self.bank(0, 0, system_memory_bytes());
    }

    fn gpu(&mut self, options: &Options, gpu: usize, chip: &Chip) {
        const DOORBELL_TYPE_2: u64 = 2 << 12;
        /// ROCr enables the runtime and installs its trap handler only if this is set.
        const FIRMWARE_REPORTS_EXCEPTIONS: u64 = 1 << 29;
        const LINK_ENABLED: u64 = 1;
        const LINK_WITHOUT_ATOMICS: u64 = 0b1100;
        let node = gpu + 1;
        let arrays = chip.engines * chip.arrays_per_engine();
        let first_simd = 0x8000_0000 + 0x1000 * node as u64;
        // Cards reach each other through their BARs.
        let has_links = |gpu: &usize| !options.gpus[*gpu].apu && options.vram_is_visible(&options.gpus[*gpu]);
        let peers =
            Vec::from_iter((0..options.gpus.len()).filter(|peer| *peer != gpu && has_links(peer) && has_links(&gpu)));
        let mut properties = vec![
            ("cpu_cores_count", 0),
            ("simd_count", (chip.compute_units * chip.simds_per_cu()).into()),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", 1),
            ("p2p_links_count", peers.len() as u64),
            ("cpu_core_id_base", 0),
            ("simd_id_base", first_simd),
            ("max_waves_per_simd", chip.waves_per_simd().into()),
            ("lds_size_in_kb", (chip.lds_bytes() >> 10).into()),
            ("gds_size_in_kb", 0),
            ("num_gws", 0),
            ("wave_front_size", if chip.major() == 9 { 64 } else { 32 }),
            ("array_count", arrays.into()),
            ("simd_arrays_per_engine", chip.arrays_per_engine().into()),
            ("cu_per_simd_array", chip.compute_units.div_ceil(arrays).into()),
            ("simd_per_cu", chip.simds_per_cu().into()),
            ("max_slots_scratch_cu", Chip::SCRATCH_SLOTS_PER_CU.into()),
            ("gfx_target_version", chip.version.into()),
            ("vendor_id", 0x1002),
            ("device_id", chip.device_id.into()),
            ("location_id", (2 + node as u64) << 8),
            ("domain", 0),
            ("drm_render_minor", u64::from(FIRST_RENDER_MINOR) + gpu as u64),
            ("hive_id", 0),
            ("num_sdma_engines", SDMA_ENGINES.into()),
            ("num_sdma_xgmi_engines", 0),
            ("num_sdma_queues_per_engine", SDMA_QUEUES_PER_ENGINE.into()),
            ("num_cp_queues", 8),
            ("max_engine_clk_fcompute", 2400),
            ("local_mem_size", 0),
            ("fw_version", 550),
            ("capability", DOORBELL_TYPE_2 | if options.firmware_exceptions { FIRMWARE_REPORTS_EXCEPTIONS } else { 0 }),
            ("debug_prop", 0),
            ("sdma_fw_version", 21),
            ("unique_id", 0x51a1_0000_0000_0000 + node as u64),
            ("num_xcc", chip.xccs.into()),
            ("max_engine_clk_ccompute", 3000),
        ];
        if options.kernel == Kernel::AtLeast {
            let area = options.save_area(chip);
            properties.extend([("cwsr_size", area.size), ("ctl_stack_size", area.control_stack)]);
        }
        self.node(node, gpu_id(gpu), "ip discovery", &properties);

        // An APU lists only the memory that its firmware set aside.
        let vram = if chip.apu { options.vram_bytes.min(512 << 20) } else { options.vram_bytes };
        self.bank(node, if options.vram_is_visible(chip) { 1 } else { 2 }, vram);

        const GPU_DATA_CACHE: u64 = 0b1001;
        for (index, (level, kib)) in [(1, 32), (2, 6144)].into_iter().enumerate() {
            let properties = [
                ("processor_id_low", first_simd),
                ("level", level),
                ("size", kib),
                ("cache_line_size", 128),
                ("cache_lines_per_tag", 0),
                ("association", 0),
                ("latency", 0),
                ("type", GPU_DATA_CACHE),
                ("sibling_map", 1),
            ];
            self.properties(format!("nodes/{node}/caches/{index}/properties"), &properties);
        }

        let flags = LINK_ENABLED | if options.pcie_atomics { 0 } else { LINK_WITHOUT_ATOMICS };
        self.link("io_links", 0, node, 0, flags);
        self.link("io_links", gpu, 0, node, flags);
        for (index, peer) in peers.into_iter().enumerate() {
            self.link("p2p_links", index, node, peer + 1, flags);
        }
    }
}
