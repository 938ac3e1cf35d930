//! Decoded instructions, kept in straight runs until the cache is invalidated.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::disassembler::Disassembler;
use super::syntax::Syntax;
use super::wave::{Handler, Step};
use super::{Access, FaultKind, Machine, Path, host, memory, scalar, vector};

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
    /// Counts those too.
    pub length: u32,
    pub end: u64,
    /// How many vector registers a wave needs to run it.
    pub vgprs: usize,
}

/// What an instruction becomes.
pub enum Decoded {
    Nothing,
    Plain(Handler),
    /// It may change the program counter, or never lets the wave go on.
    Last(Handler),
}

/// The instruction cache. Like the real one, it does not notice when memory changes.
#[derive(Default)]
pub struct CodeCache {
    /// By address and by whether the wave has 64 lanes.
    blocks: FxHashMap<(u64, bool), Block>,
    disassemblers: [Option<Disassembler>; 2],
}

impl CodeCache {
    pub fn invalidate(&mut self) {
        self.blocks.clear();
    }

    #[inline]
    pub(super) fn block(&mut self, pc: u64, wave64: bool, machine: &mut dyn Machine) -> Result<&Block, FaultKind> {
        match self.blocks.entry((pc, wave64)) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(unknown) => {
                let disassembler = match &mut self.disassemblers[usize::from(wave64)] {
                    Some(disassembler) => disassembler,
                    empty => empty.insert(open(wave64)?),
                };
                Ok(unknown.insert(decode_block(disassembler, pc, machine)?))
            }
        }
    }
}

/// The text of each instruction in `code` that the interpreter does not know. Other words are skipped.
pub fn undecodable(code: &[u8], wave64: bool) -> Result<Vec<String>, FaultKind> {
    let mut disassembler = open(wave64)?;
    let mut unknown = Vec::new();
    let mut rest = code;
    while rest.len() >= 4 {
        let found = disassembler.disassemble(&rest[..rest.len().min(LONGEST)]);
        let size = found.as_ref().map_or(4, |(_, size)| *size);
        unknown.extend(found.map(|(text, _)| text).filter(|text| decode(text, rest, size as u64).is_none()));
        rest = &rest[size..];
    }
    Ok(unknown)
}

fn open(wave64: bool) -> Result<Disassembler, FaultKind> {
    if !host::is_supported() {
        return Err(FaultKind::Unsupported("it needs a processor with AVX2, FMA and F16C".into()));
    }
    Disassembler::new(wave64).map_err(FaultKind::Unsupported)
}

#[cold]
fn decode_block(disassembler: &mut Disassembler, start: u64, machine: &mut dyn Machine) -> Result<Block, FaultKind> {
    let mut block = Block { end: start, ..Block::default() };
    while block.length < BLOCK_LIMIT {
        let pc = block.end;
        // What cannot run ends the block, and faults only if a wave gets that far.
        let (decoded, size, vgprs) = match fetch_and_decode(disassembler, pc, machine) {
            Ok(instruction) => instruction,
            Err(fault) if block.length == 0 => return Err(fault),
            Err(_) => break,
        };
        block.length += 1;
        block.end += u64::from(size);
        block.vgprs = block.vgprs.max(vgprs);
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
    pc: u64,
    machine: &mut dyn Machine,
) -> Result<(Decoded, u32, usize), FaultKind> {
    let mut bytes = [0; LONGEST];
    // A short instruction may stand right at the end of its mapping.
    let length = [LONGEST, 8, 4]
        .into_iter()
        .find(|&length| machine.read(Path::Instruction, pc, &mut bytes[..length]).is_ok())
        .ok_or(FaultKind::Page { address: pc, access: Access::Fetch })?;
    let word = u32::from_le_bytes(bytes.as_chunks().0[0]);
    let (text, size) =
        disassembler.disassemble(&bytes[..length]).ok_or_else(|| FaultKind::Illegal(format!("{word:#010x}")))?;
    let (decoded, vgprs) = decode(&text, &bytes, pc + size as u64)
        .ok_or_else(|| FaultKind::Unsupported(format!("unknown instruction `{text}`")))?;
    Ok((decoded, size as u32, vgprs))
}

/// `next` is the address of the following instruction.
fn decode(text: &str, bytes: &[u8], next: u64) -> Option<(Decoded, usize)> {
    let immediate = u16::from_le_bytes(*bytes.first_chunk()?);
    if let Some((x, y)) = text.split_once(" :: ") {
        let (x, y) = (Syntax::parse(x, immediate), Syntax::parse(y, immediate));
        return Some((Decoded::Plain(vector::decode_dual(&x, &y)?), x.vgprs().max(y.vgprs())));
    }
    let syntax = Syntax::parse(text, immediate);
    let decoded = match syntax.name.split_once('_')? {
        // LLVM prints an operand that the encoding forbids with a comment.
        _ if text.contains("/*") => illegal(text),
        ("s", _) => scalar::decode(&syntax, next)?,
        ("v", "nop" | "pipeflush") | ("ds", "nop") => Decoded::Nothing,
        ("v", "illegal") => illegal(text),
        ("v", _) | ("ds", "swizzle_b32" | "permute_b32" | "bpermute_b32") => Decoded::Plain(vector::decode(&syntax)?),
        _ => Decoded::Plain(memory::decode(&syntax)?),
    };
    Some((decoded, syntax.vgprs()))
}

pub fn illegal(text: &str) -> Decoded {
    let kind = FaultKind::Illegal(text.to_owned());
    Decoded::Last(Box::new(move |_, _| -> Step { Err(kind.clone().into()) }))
}
