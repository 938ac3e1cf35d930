//! The program binary: what `CL_PROGRAM_BINARIES` gives and `clCreateProgramWithBinary` takes.
//!
//! Every later release has to open what this one writes, so the lasting part is small. Numbers are little-endian.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `AMDOCLPB` |
//! | 2 | The version of the format: 1 |
//! | 1 | The kind of device: 0 CPU, 1 GPU |
//! | 1 | The linkage: 0 object, 1 library, 2 executable |
//! | 8 | The size of the bitcode |
//! | any | The program's IR, as LLVM bitcode |
//! | any | The native part |
//! | 32 | The BLAKE3 hash of all the bytes before |
//!
//! The native part starts with a 32-byte stamp of the build and the target that made it. A reader with another stamp
//! skips it and remakes it from the IR, so the rest of it may change at any time.

use std::fmt;
use std::io::Read;

use crate::kernel::KernelCode;
use crate::program::{Ir, Linkage, Program};
use crate::protocol;
use crate::target::Target;

const MAGIC: &[u8; 8] = b"AMDOCLPB";
const VERSION: u16 = 1;
/// Indexed by the linkage byte.
const LINKAGES: [Linkage; 3] = [Linkage::Object, Linkage::Library, Linkage::Executable];

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// Written by this build for this target. Some kernels may have no code yet.
    Ready { program: Program, code: Vec<KernelCode> },
    /// An executable must go through a link job to be described anew.
    Ir(Ir),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Foreign,
    Damaged,
    Newer,
    OtherDevice,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Error::Foreign => "the binary was not made by amdocl",
            Error::Damaged => "the binary is damaged or cut short",
            Error::Newer => "the binary was made by a later release of amdocl",
            Error::OtherDevice => "the binary was made for another kind of device",
        })
    }
}

impl std::error::Error for Error {}

/// `build` identifies the driver and compiler that made `program` and `code`.
pub fn write(program: &Program, code: &[&KernelCode], target: &Target, build: &[u8]) -> Vec<u8> {
    let linkage = LINKAGES.iter().position(|&known| known == program.ir.linkage).expect("every linkage is listed");
    let mut bytes = MAGIC.to_vec();
    bytes.extend(VERSION.to_le_bytes());
    bytes.extend([device_kind(target), linkage as u8]);
    bytes.extend((program.ir.bitcode.len() as u64).to_le_bytes());
    bytes.extend(&program.ir.bitcode);
    bytes.extend(stamp(target, build));
    let native = (&program.kernels, &program.variables, &program.sources, code);
    rmp_serde::encode::write(&mut bytes, &native).expect("plain data encodes");
    bytes.extend(*blake3::hash(&bytes).as_bytes());
    bytes
}

pub fn read(bytes: &[u8], target: &Target, build: &[u8]) -> Result<Contents, Error> {
    if !bytes.starts_with(MAGIC) {
        return Err(Error::Foreign);
    }
    let (body, hash) = bytes.split_last_chunk::<32>().ok_or(Error::Damaged)?;
    if blake3::hash(body) != *hash {
        return Err(Error::Damaged);
    }
    let (header, rest) = body.split_first_chunk::<20>().ok_or(Error::Damaged)?;
    let [_, _, _, _, _, _, _, _, version_low, version_high, device, linkage, size @ ..] = *header;
    if u16::from_le_bytes([version_low, version_high]) > VERSION {
        return Err(Error::Newer);
    }
    if device != device_kind(target) {
        return Err(Error::OtherDevice);
    }
    let linkage = *LINKAGES.get(usize::from(linkage)).ok_or(Error::Damaged)?;
    let (bitcode, native) = rest.split_at_checked(u64::from_le_bytes(size) as usize).ok_or(Error::Damaged)?;
    let ir = Ir { linkage, bitcode: bitcode.to_vec() };
    let Some(native) = native.strip_prefix(&stamp(target, build)) else {
        return Ok(Contents::Ir(ir));
    };
    // With this type of reader, the decoder is the one that replies use.
    let (kernels, variables, sources, code) =
        protocol::receive(&mut &*native as &mut dyn Read).map_err(|_| Error::Damaged)?;
    Ok(Contents::Ready { program: Program { ir, kernels, variables, sources }, code })
}

fn device_kind(target: &Target) -> u8 {
    match target {
        Target::Cpu(_) => 0,
        Target::Gpu(_) => 1,
    }
}

fn stamp(target: &Target, build: &[u8]) -> [u8; 32] {
    let origin = rmp_serde::to_vec(&(target, serde_bytes::Bytes::new(build))).expect("plain data encodes");
    blake3::hash(&origin).into()
}
