//! The least that the interpreter needs around it: flat memory, and kernels compiled by clang.

use std::fs;
use std::process::Command;

use amdocl_sim::isa::{
    Cache, CodeCache, Denied, Descriptor, Dispatch, Fault, Isa, Launch, Machine, Path, Progress, Scratch, Site,
};
use bytemuck::Pod;
use object::{Object, ObjectSegment, ObjectSymbol};

/// Just below a multiple of 4 GiB, so that address arithmetic carries.
const BASE: u64 = 0x7f00_fff0_0000;

const PRELUDE: &str = "
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define GROUP_ID __builtin_amdgcn_workgroup_id_x()
#define ID (GROUP_ID * 64 + LOCAL_ID)
#define BARRIER (__builtin_amdgcn_fence(__ATOMIC_ACQ_REL, \"workgroup\"), __builtin_amdgcn_s_barrier())
#line 1
";

/// Compiles OpenCL C to a shared object.
pub fn clang(source: &str, options: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("kernels.cl"), folder.path().join("kernels.so"));
    fs::write(&input, [PRELUDE, source].concat()).unwrap();
    let mut command = Command::new("clang-22");
    command.args(["-O2", "-cl-std=CL2.0", "-w"]).args(options).arg(input).arg("-o").arg(&output);
    assert!(command.status().expect("clang-22 is needed").success());
    fs::read(output).unwrap()
}

#[derive(Default)]
pub struct Memory {
    bytes: Vec<u8>,
    pub interrupts: Vec<(u32, Site)>,
}

impl Memory {
    pub fn at(&mut self, address: u64, length: usize) -> Result<&mut [u8], Denied> {
        let end = BASE + self.bytes.len() as u64;
        let start = address.checked_sub(BASE).ok_or(Denied { address })? as usize;
        self.bytes.get_mut(start..start + length).ok_or(Denied { address: address.max(end) })
    }
}

impl Machine for Memory {
    fn read(&mut self, _: Path, address: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        self.at(address, bytes.len()).map(|place| bytes.copy_from_slice(place))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied> {
        self.at(address, bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    fn atomic(&mut self, address: u64, size: usize, update: &dyn Fn(u64) -> u64) -> Result<u64, Denied> {
        let (place, mut old) = (self.at(address, size)?, [0; 8]);
        old[..size].copy_from_slice(place);
        place.copy_from_slice(&update(u64::from_le_bytes(old)).to_le_bytes()[..size]);
        Ok(u64::from_le_bytes(old))
    }

    fn invalidate(&mut self, _: Cache) {}

    fn clock(&mut self) -> u64 {
        0
    }

    fn interrupt(&mut self, data: u32, site: &Site) {
        self.interrupts.push((data, *site));
    }
}

pub struct Card {
    pub chip: &'static str,
    pub memory: Memory,
    pub code: CodeCache,
    pub symbols: Vec<(String, u64)>,
    /// How many instructions the waves of the last dispatch ran.
    pub instructions: u64,
    kernarg: u64,
    scratch: Scratch,
}

impl Card {
    pub fn new(source: &str, chip: &'static str, wave_size: usize, options: &[&str]) -> Self {
        let wave = if wave_size == 64 { "-mwavefrontsize64" } else { "-mno-wavefrontsize64" };
        let target = ["--target=amdgcn-amd-amdhsa", &format!("-mcpu={chip}"), "-nogpulib", wave];
        let elf = clang(source, &[&target, options].concat());
        let file = object::File::parse(&*elf).unwrap();
        let mut memory = Memory::default();
        for segment in file.segments() {
            memory.bytes.resize((segment.address() + segment.size()) as usize, 0);
            memory.write(BASE + segment.address(), segment.data().unwrap()).unwrap();
        }
        let symbols = file.symbols().map(|symbol| (symbol.name().unwrap().into(), BASE + symbol.address())).collect();
        let scratch = Scratch { base: 0, descriptor: [0; 4], wave_bytes: 1 << 16, waves: 16 };
        let mut card = Self { chip, memory, code: CodeCache::default(), symbols, instructions: 0, kernarg: 0, scratch };
        card.kernarg = card.upload(&[0u8; 512]);
        card.scratch.base = card.upload(&vec![0u8; 1 << 20]);
        // What AMD's runtime writes: swizzled, with the lane added, and from gfx10 on with no range check.
        let format = if chip.starts_with("gfx9") { 0x00ea_4fac } else { 0x2181_4fac };
        card.scratch.descriptor =
            [card.scratch.base as u32, (card.scratch.base >> 32) as u32 | 1 << 31, 1 << 20, format];
        card
    }

    pub fn upload<T: Pod>(&mut self, values: &[T]) -> u64 {
        let bytes = &mut self.memory.bytes;
        let start = bytes.len().next_multiple_of(256);
        bytes.resize(start, 0);
        bytes.extend_from_slice(bytemuck::cast_slice(values));
        BASE + start as u64
    }

    pub fn download<T: Pod>(&mut self, address: u64, count: usize) -> Vec<T> {
        bytemuck::pod_collect_to_vec(self.memory.at(address, count * size_of::<T>()).unwrap())
    }

    pub fn symbol(&self, name: &str) -> u64 {
        self.symbols.iter().find(|(known, _)| known == name).unwrap_or_else(|| panic!("no symbol {name}")).1
    }

    fn descriptor(&mut self, address: u64) -> Descriptor {
        Descriptor::parse(self.memory.at(address, 64).unwrap().first_chunk().unwrap(), Isa::of(self.chip).unwrap())
    }

    /// A launch in groups of 64. Every argument takes eight bytes.
    pub fn launch(&mut self, kernel: &str, items: usize, arguments: &[u64]) -> Launch {
        let kernel_object = self.symbol(&format!("{kernel}.kd"));
        let descriptor = self.descriptor(kernel_object);
        self.memory.write(self.kernarg, bytemuck::cast_slice(arguments)).unwrap();
        Launch {
            kernel_object,
            kernarg: self.kernarg,
            group_size: [64, 1, 1],
            grid_size: [items as u32, 1, 1],
            private_size: descriptor.private_size,
            lds_size: descriptor.lds_size,
            scratch: self.scratch,
            lds_aperture: 0x1_0000,
            scratch_aperture: 0x2_0000,
            ..Launch::default()
        }
    }

    /// The budget only keeps a broken test from hanging.
    pub fn dispatch(&mut self, launch: Launch) -> Result<Progress, Fault> {
        let descriptor = self.descriptor(launch.kernel_object);
        let mut dispatch = Dispatch::new(launch, descriptor);
        let progress = dispatch.run(&mut self.code, &mut self.memory, 200_000_000);
        self.instructions = dispatch.instructions();
        progress
    }

    pub fn run(&mut self, kernel: &str, items: usize, arguments: &[u64]) {
        let launch = self.launch(kernel, items, arguments);
        assert_eq!(self.dispatch(launch), Ok(Progress::Finished), "{kernel}");
    }

    /// Runs a kernel whose one argument holds a value for each work-item, and gives the values that it leaves.
    pub fn map<T: Pod>(&mut self, kernel: &str, values: &[T]) -> Vec<T> {
        let address = self.upload(values);
        self.run(kernel, values.len(), &[address]);
        self.download(address, values.len())
    }
}
