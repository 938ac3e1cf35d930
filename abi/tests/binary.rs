use amdocl_abi::binary::{Contents, Error, read, write};
use amdocl_abi::check::Checks;
use amdocl_abi::kernel::{KernelCode, Signature};
use amdocl_abi::program::{Ir, Linkage, Program, Variables};
use amdocl_abi::target::{CpuTarget, GpuTarget, Isa, Target};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const AVX2: Target = Target::Cpu(CpuTarget { isa: Isa::Avx2, width: None, checks: Checks::None });
const SSE2: Target = Target::Cpu(CpuTarget { isa: Isa::Sse2, width: None, checks: Checks::None });

fn sample() -> (Program, KernelCode, Vec<u8>) {
    let program = Program {
        ir: Ir { linkage: Linkage::Executable, bitcode: b"bitcode".into() },
        kernels: vec![Signature { name: "k".into(), ..Signature::default() }],
        variables: Variables { bytes: 16, alignment: 8, initial: vec![1, 2], relocations: vec![8] },
        sources: Vec::new(),
    };
    let (name, image) = ("k".into(), vec![3; 40]);
    let code = KernelCode {
        name,
        image,
        local_bytes: 4,
        private_bytes: 5,
        max_group_size: 6,
        width: 8,
        cpu: None,
        choices: None,
        catalog: None,
        source_folder: None,
    };
    let bytes = write(&program, &[&code], &AVX2, b"build");
    (program, code, bytes)
}

fn reseal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 32);
    bytes.extend(*blake3::hash(&bytes).as_bytes());
    bytes
}

#[test]
fn the_same_build_and_target_get_everything_back() {
    let (program, code, bytes) = sample();
    assert_eq!(read(&bytes, &AVX2, b"build"), Ok(Contents::Ready { program, code: vec![code] }));
}

#[test]
fn another_build_or_target_gets_the_ir() {
    let (program, _, bytes) = sample();
    assert_eq!(read(&bytes, &AVX2, b"later"), Ok(Contents::Ir(program.ir.clone())));
    assert_eq!(read(&bytes, &SSE2, b"build"), Ok(Contents::Ir(program.ir)));
}

#[test]
fn the_lasting_part_is_as_documented() {
    assert!(sample().2.starts_with(b"AMDOCLPB\x01\x00\x00\x02\x07\0\0\0\0\0\0\0bitcode"));
}

#[test]
fn each_refusal_has_its_reason() {
    let mut bytes = sample().2;
    let gpu = Target::Gpu(GpuTarget { chip: "gfx1100".into(), wave_size: 32 });
    assert_eq!(read(&bytes, &gpu, b"build"), Err(Error::OtherDevice));
    assert_eq!(read(b"\x7fELF", &AVX2, b"build"), Err(Error::Foreign));
    bytes[8] = 2;
    assert_eq!(read(&bytes, &AVX2, b"build"), Err(Error::Damaged));
    assert_eq!(read(&reseal(bytes), &AVX2, b"build"), Err(Error::Newer));
}

#[test]
fn every_cut_and_every_flipped_bit_is_noticed() {
    let bytes = sample().2;
    for at in 0..bytes.len() {
        assert!(read(&bytes[..at], &AVX2, b"build").is_err());
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        assert!(read(&damaged, &AVX2, b"build").is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_under_a_right_hash_never_yields_more_than_was_there(changes in any::<[(Index, u8); 3]>()) {
        let mut bytes = sample().2;
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(Contents::Ir(ir) | Contents::Ready { program: Program { ir, .. }, .. }) =
            read(&reseal(bytes.clone()), &AVX2, b"build")
        {
            prop_assert!(bytes[20..].starts_with(&ir.bitcode));
        }
    }
}
