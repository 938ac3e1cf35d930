//! Decoded instructions, kept in straight runs until the cache is invalidated.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::disassembler::Disassembler;
use super::handler::{Decoded, Handler, illegal};
use super::syntax::Syntax;
use super::wave::{Registers, Wave};
use super::{Access, FaultKind, Isa, Machine, Path, host, memory, scalar, spelling, vector};

/// The longest instruction outside the image group.
const LONGEST: usize = 12;

/// Bounds how far decoding runs ahead of execution, and how long a wave runs unchecked.
const BLOCK_LIMIT: u32 = 256;

pub struct Instruction {
    pub run: Handler,
    pub pc: u64,
    pub size: u32,
    /// How many of the block's instructions have run once this one has.
    pub position: u32,
}

/// Instructions that run one after another. Only the last may jump.
#[derive(Default)]
pub struct Block {
    /// Leaves out those that do nothing here, such as waits and scheduling hints.
    pub instructions: Vec<Instruction>,
    /// The number of instructions, with those that were left out.
    pub length: u32,
    pub end: u64,
    /// How many vector registers a wave needs to run it.
    pub registers: Registers,
}

/// The state of a wave that changes what its instructions mean.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Reading {
    wave64: bool,
    /// gfx9's VGPR indexing is on.
    indexed: bool,
}

/// One GPU's instruction cache. Like the real one, it does not notice when memory changes.
#[derive(Default)]
pub struct CodeCache {
    blocks: FxHashMap<(u64, Reading), Block>,
    /// For waves of 32 and of 64.
    disassemblers: [Option<Disassembler>; 2],
}

impl CodeCache {
    pub fn invalidate(&mut self) {
        self.blocks.clear();
    }

    /// The block that `wave` is at.
    #[inline]
    pub(super) fn block(&mut self, wave: &Wave, machine: &mut dyn Machine) -> Result<&Block, FaultKind> {
        let reading = Reading { wave64: wave.halves() == 2, indexed: wave.indexes_vgprs };
        match self.blocks.entry((wave.pc, reading)) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(unknown) => {
                let disassembler = match &mut self.disassemblers[usize::from(reading.wave64)] {
                    Some(disassembler) => disassembler,
                    empty => empty.insert(open(wave.isa, reading.wave64)?),
                };
                Ok(unknown.insert(decode_block(disassembler, wave, machine)?))
            }
        }
    }
}

/// The text of each instruction in `code` that the interpreter does not know. Other words are skipped.
pub fn undecodable(code: &[u8], isa: Isa, wave64: bool) -> Result<Vec<String>, FaultKind> {
    let mut disassembler = open(isa, wave64)?;
    let mut unknown = Vec::new();
    let mut rest = code;
    while rest.len() >= 4 {
        let found = disassembler.disassemble(&rest[..rest.len().min(LONGEST)]);
        let size = found.as_ref().map_or(4, |(_, size)| *size);
        unknown
            .extend(found.map(|(text, _)| text).filter(|text| decode(text, rest, size as u64, isa, false).is_none()));
        rest = &rest[size..];
    }
    Ok(unknown)
}

fn open(isa: Isa, wave64: bool) -> Result<Disassembler, FaultKind> {
    if !host::is_supported() {
        return Err(FaultKind::Unsupported("it needs a processor with AVX2, FMA and F16C".into()));
    }
    Disassembler::new(isa, wave64).map_err(FaultKind::Unsupported)
}

#[cold]
fn decode_block(disassembler: &mut Disassembler, wave: &Wave, machine: &mut dyn Machine) -> Result<Block, FaultKind> {
    let mut block = Block { end: wave.pc, ..Block::default() };
    while block.length < BLOCK_LIMIT {
        let pc = block.end;
        // What cannot run ends the block, and faults only if a wave gets that far.
        let (decoded, size, registers) = match fetch_and_decode(disassembler, wave, pc, machine) {
            Ok(instruction) => instruction,
            Err(fault) if block.length == 0 => return Err(fault),
            Err(_) => break,
        };
        block.length += 1;
        block.end += u64::from(size);
        block.registers = block.registers.union(registers);
        let last = matches!(decoded, Decoded::Last(_));
        if let Decoded::Plain(run) | Decoded::Last(run) = decoded {
            block.instructions.push(Instruction { run, pc, size, position: block.length });
        }
        if last {
            break;
        }
    }
    Ok(block)
}

/// The instruction at `pc`, its size, and how many vector registers it needs.
fn fetch_and_decode(
    disassembler: &mut Disassembler,
    wave: &Wave,
    pc: u64,
    machine: &mut dyn Machine,
) -> Result<(Decoded, u32, Registers), FaultKind> {
    let mut bytes = [0; LONGEST];
    // A short instruction may stand right at the end of its mapping.
    let length = [LONGEST, 8, 4]
        .into_iter()
        .find(|&length| machine.read(Path::Instruction, pc, &mut bytes[..length]).is_ok())
        .ok_or(FaultKind::Page { address: pc, access: Access::Fetch })?;
    let word = u32::from_le_bytes(bytes.as_chunks().0[0]);
    let (text, size) =
        disassembler.disassemble(&bytes[..length]).ok_or_else(|| FaultKind::Illegal(format!("{word:#010x}")))?;
    let (decoded, registers) = decode(&text, &bytes, pc + size as u64, wave.isa, wave.indexes_vgprs)
        .ok_or_else(|| FaultKind::Unsupported(format!("unknown instruction `{text}`")))?;
    Ok((decoded, size as u32, registers))
}

/// `next` is the address of the following instruction.
fn decode(text: &str, bytes: &[u8], next: u64, isa: Isa, indexed: bool) -> Option<(Decoded, Registers)> {
    let immediate = u16::from_le_bytes(*bytes.first_chunk()?);
    let parse = |text| spelling::canonical(Syntax::parse(text, immediate), isa.family);
    if let Some((x, y)) = text.split_once(" :: ") {
        let (x, y) = (parse(x), parse(y));
        return Some((Decoded::Plain(vector::decode_dual(&x, &y)?), x.registers().union(y.registers())));
    }
    let syntax = parse(text);
    let decoded = match syntax.name.split_once('_')? {
        // LLVM prints an operand that the encoding forbids with a comment.
        _ if text.contains("/*") => illegal(text),
        ("s", name) if name.contains("_f16") || name.contains("_f32") => {
            Decoded::Plain(vector::decode_uniform(name, &syntax)?)
        }
        ("s", _) => {
            scalar::decode(&syntax, next, isa.family).or_else(|| memory::decode_scalar(&syntax).map(Decoded::Plain))?
        }
        // Memory that the host shares during a kernel is not cached, so there is never anything to write back for it.
        ("v", "nop" | "pipeflush") | ("ds", "nop") | ("global", "wb") => Decoded::Nothing,
        ("v", "illegal") => illegal(text),
        ("v", _) if indexed => Decoded::Plain(vector::decode_indexed(&syntax)?),
        ("v", _) | ("ds", "swizzle_b32" | "permute_b32" | "bpermute_b32" | "bpermute_fi_b32") => {
            Decoded::Plain(vector::decode(&syntax)?)
        }
        _ => Decoded::Plain(memory::decode(&syntax)?),
    };
    Some((decoded, syntax.registers()))
}
