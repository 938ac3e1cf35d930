//! Loads, stores and atomics, in every address space.

mod address;
mod atomic;
mod scratch;
mod space;

use super::handler::{Context, Executed, Handler, Stop, vector_handler};
use super::row::{Row, lanes_of};
use super::scalar::{Source, invalidate};
use super::syntax::{Syntax, Value};
use super::wave::Wave;
use super::{Access, Cache, FaultKind, Path};
use address::{Addressing, Buffer};
use space::{Data, Spaces};

const MODIFIERS: &[&str] = &["offset", "offset0", "offset1", "glc", "offen", "idxen"];

/// `s_load` and `s_buffer_load`.
pub fn decode_scalar(syntax: &Syntax<'_>) -> Option<Handler> {
    let buffered = syntax.name.starts_with("s_buffer_load_");
    if !(buffered || syntax.name.starts_with("s_load_")) || !syntax.has_only(&[MODIFIERS]) {
        return None;
    }
    let target = usize::from(syntax.value(0)?.sgpr()?);
    let format = Format::parse(&[syntax.name.rsplit_once('_')?.1])?;
    let (count, unit) = (format.rows(), format.bytes.min(4) as u64);
    let base = syntax.value(1)?.sgpr()?;
    let (variable, fixed) = match syntax.value(2)? {
        Value::Integer(offset) => (Value::Nothing, offset),
        register => (register, syntax.number("offset").unwrap_or(0)),
    };
    let variable = Source::new(variable, false)?;
    let path = if syntax.has("glc") { Path::Coherent } else { Path::Scalar };
    Some(Box::new(move |wave, context| {
        let offset = variable.read(wave).wrapping_add_signed(fixed);
        let (start, reachable) = if buffered {
            let buffer = Buffer::read(wave, base);
            (
                buffer.base,
                format.bytes.min((buffer.bytes().saturating_sub(offset & !(unit - 1)) & !(unit - 1)) as usize),
            )
        } else {
            (wave.pair(base), format.bytes)
        };
        // The hardware ignores the low bits.
        let address = start.wrapping_add(offset) & !(unit - 1);
        let words = &mut wave.sgprs[target..target + count];
        if reachable < 4 * count {
            words.fill(0);
        }
        context.polled |= path == Path::Coherent;
        let read = context.machine.read(path, address, &mut bytemuck::cast_slice_mut(words)[..reachable]);
        words[0] = format.extend(words[0]);
        read.map_err(|denied| FaultKind::Page { address: denied.address, access: Access::Read }.into())
    }))
}

/// The `global`, `flat`, `scratch`, `buffer` and `ds` instructions.
pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    let (family, name) = syntax.name.split_once('_')?;
    if matches!(name, "gl0_inv" | "gl1_inv") {
        return Some(invalidate(Cache::Vector));
    }
    if !syntax.has_only(&[MODIFIERS]) {
        return None;
    }
    let words: Vec<&str> = name.split('_').filter(|word| *word != "atomic").collect();
    let (&verb, details) = words.split_first()?;
    let format = Format::parse(details)?;
    let returns = verb == "load" || details.contains(&"rtn") || verb != "store" && syntax.has("glc");

    // A buffer instruction names its data first, and an atomic one returns the old value there.
    let mut values: Vec<Value> = syntax.operands.iter().map(|operand| operand.value).collect();
    let result = if returns { Some(values.first()?.vgpr()?) } else { None };
    if family == "buffer" && verb != "load" && values.len() > 1 {
        values.swap(0, 1);
    } else if returns {
        values.remove(0);
    }
    let (&address, mut rest) = values.split_first()?;
    let mut data = Vec::new();
    while let Some((Value::Vector { first, count }, later)) = rest.split_first() {
        data.extend(*first..first + count);
        rest = later;
    }
    let addressing = Addressing::new(family, syntax, address, rest)?;
    let pieces = pieces(family, syntax, details, format.bytes);
    let path = if syntax.has("glc") { Path::Coherent } else { Path::Vector };
    match verb {
        "load" => Some(load(addressing, pieces, format, path, result?)),
        "store" => (data.len() >= format.rows()).then(|| store(addressing, pieces, format, data)),
        _ if details.contains(&"2addr") => None,
        _ => {
            let update = atomic::operation(verb, details.last()?)?;
            Some(atomic(addressing, syntax.number("offset").unwrap_or(0), format, update, data, result))
        }
    }
}

/// How bytes in memory relate to registers.
#[derive(Clone, Copy)]
struct Format {
    bytes: usize,
    signed: bool,
    /// Only half of the register takes part.
    half: bool,
    high: bool,
}

impl Format {
    fn parse(words: &[&str]) -> Option<Self> {
        let mut format = Self { bytes: 0, signed: false, half: false, high: false };
        for &word in words {
            match word {
                "d16" => format.half = true,
                "hi" => format.high = true,
                "rtn" | "num" | "2addr" | "stride64" => (),
                _ => {
                    let (class, bits) = word.split_at_checked(1)?;
                    format.bytes = bits.parse::<usize>().ok()? / 8;
                    format.signed = class == "i";
                }
            }
        }
        (format.bytes != 0).then_some(format)
    }

    fn rows(self) -> usize {
        self.bytes.div_ceil(4)
    }

    /// Takes a zero-extended value.
    #[inline(always)]
    fn extend(self, value: u32) -> u32 {
        let spare = if self.signed { 32 - 8 * self.bytes.min(4) } else { 0 };
        ((value << spare) as i32 >> spare) as u32
    }
}

/// A part of an access that has its own address.
#[derive(Clone, Copy)]
struct Piece {
    offset: i64,
    bytes: usize,
    /// The first of its rows in the data.
    row: usize,
}

impl Piece {
    fn end(self) -> usize {
        self.row + self.bytes.div_ceil(4)
    }
}

fn pieces(family: &str, syntax: &Syntax<'_>, details: &[&str], bytes: usize) -> Vec<Piece> {
    let number = |name| syntax.number(name).unwrap_or(0);
    if details.contains(&"2addr") {
        let unit = bytes as i64 * if details.contains(&"stride64") { 64 } else { 1 };
        let piece = |name, row| Piece { offset: number(name) * unit, bytes, row };
        vec![piece("offset0", 0), piece("offset1", bytes / 4)]
    } else if family == "buffer" && bytes > 4 {
        // Each word is checked against the buffer's end by itself.
        (0..bytes / 4).map(|row| Piece { offset: number("offset") + 4 * row as i64, bytes: 4, row }).collect()
    } else {
        vec![Piece { offset: number("offset"), bytes, row: 0 }]
    }
}

fn load(addressing: Addressing, pieces: Vec<Piece>, format: Format, path: Path, target: usize) -> Handler {
    let rows = pieces.iter().map(|piece| piece.end()).max().unwrap_or(0);
    vector_handler(
        #[inline(always)]
        move |wave, context| {
            context.polled |= path == Path::Coherent;
            let mut is_global = false;
            each_half(
                wave,
                #[inline(always)]
                |wave, half, exec| {
                    let mut data = Data::default();
                    for piece in &pieces {
                        let lanes = addressing.resolve(wave, context.launch, half, piece.offset, piece.bytes)?;
                        is_global |= lanes.global != 0;
                        let into = &mut data[piece.row..piece.end()];
                        Spaces::new(wave, context, half).load(&lanes, piece.bytes, path, into)?;
                    }
                    if format.signed {
                        data[0].update(|value| format.extend(value));
                    }
                    let registers = &mut wave.banks[half][target..target + rows];
                    if format.half {
                        registers[0].merge_half(&data[0], exec, format.high);
                    } else {
                        for (register, row) in registers.iter_mut().zip(&data) {
                            register.merge(row, exec);
                        }
                    }
                    Ok(())
                },
            )?;
            if is_global && context.is_first_round { Err(Stop::Stall) } else { Ok(()) }
        },
    )
}

fn store(addressing: Addressing, pieces: Vec<Piece>, format: Format, sources: Vec<usize>) -> Handler {
    vector_handler(
        #[inline(always)]
        move |wave, context| {
            each_half(
                wave,
                #[inline(always)]
                |wave, half, _| {
                    let mut data = read_rows(wave, half, &sources);
                    if format.high {
                        data[0].update(|value| value >> 16);
                    }
                    for piece in &pieces {
                        let lanes = addressing.resolve(wave, context.launch, half, piece.offset, piece.bytes)?;
                        Spaces::new(wave, context, half).store(&lanes, piece.bytes, &data[piece.row..piece.end()])?;
                    }
                    Ok(())
                },
            )
        },
    )
}

fn atomic(
    addressing: Addressing,
    offset: i64,
    format: Format,
    update: atomic::Update,
    sources: Vec<usize>,
    target: Option<usize>,
) -> Handler {
    let rows = format.rows();
    Box::new(move |wave, context: &mut Context<'_>| {
        each_half(wave, |wave, half, exec| {
            let data = read_rows(wave, half, &sources);
            let operand = |index: usize, lane: usize| {
                data[index * rows..][..rows].iter().rfold(0, |value, row: &Row| value << 32 | u64::from(row[lane]))
            };
            let lanes = addressing.resolve(wave, context.launch, half, offset, format.bytes)?;
            context.polled |= lanes.global != 0 && target.is_some();
            let mut spaces = Spaces::new(wave, context, half);
            let mut old = [Row::default(); 2];
            for lane in lanes_of(exec) {
                let (a, b) = (operand(0, lane), operand(1, lane));
                let value = spaces.atomic(&lanes, lane, format.bytes, &|value| update(value, a, b))?;
                (old[0][lane], old[1][lane]) = (value as u32, (value >> 32) as u32);
            }
            if let Some(target) = target {
                for (register, row) in wave.banks[half][target..target + rows].iter_mut().zip(&old) {
                    register.merge(row, exec);
                }
            }
            Ok(())
        })
    })
}

/// Runs `body` for each half that has an active lane, and gives it those lanes.
#[inline(always)]
fn each_half(wave: &mut Wave, mut body: impl FnMut(&mut Wave, usize, u32) -> Executed) -> Executed {
    for half in 0..wave.halves() {
        let exec = wave.exec(half);
        if exec != 0 {
            body(wave, half, exec)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn read_rows(wave: &Wave, half: usize, registers: &[usize]) -> Data {
    let mut data = Data::default();
    for (row, &register) in data.iter_mut().zip(registers) {
        *row = wave.banks[half][register];
    }
    data
}
