//! What happens around a vector instruction's own operation: its operands are fetched and modified, and its results are
//! modified, masked by EXEC and written.

use half::f16;

use super::dpp::Dpp;
use super::operation::{Inputs, Kernel, Kind, Lane};
use super::part::Part;
use crate::isa::handler::{Handler, Output, vector_handler};
use crate::isa::host::{Rounding, accelerator, narrow_to_halves, widen_halves};
use crate::isa::row::{LANES, Row};
use crate::isa::scalar;
use crate::isa::syntax::{Operand, Value};
use crate::isa::wave::{Bank, Mode, STAGING, Wave, sgpr};

const SIGN: u32 = 1 << 31;

/// Where each source goes when it cannot be read straight from its register.
const STAGED: Inputs = [STAGING, STAGING + 2, STAGING + 4, STAGING + 6];

#[derive(Clone, Copy)]
enum Place {
    Vector(usize),
    Scalar(scalar::Source),
}

#[derive(Clone, Copy)]
pub struct Source {
    place: Place,
    kind: Kind,
    /// Selected before anything else is done.
    part: Option<Part>,
    /// The bits that `abs` clears and `neg` flips, in the word that holds the sign.
    clear: u32,
    flip: u32,
}

impl Source {
    /// `negate_high` is for the upper one of [`Kind::Halves`].
    pub fn new(operand: Operand, kind: Kind, part: Option<Part>, negate_high: bool) -> Option<Self> {
        let scalar = |value| scalar::Source::new(value, kind.is_wide() || kind == Kind::Flag).map(Place::Scalar);
        let place = match (operand.value, kind) {
            (Value::Vector { first, .. }, _) => Place::Vector(first),
            (Value::Float(value), Kind::F16 | Kind::Halves) => {
                scalar(Value::Literal(f16::from_f64(value).to_bits().into()))?
            }
            (Value::Literal(bits), Kind::F64) if bits >> 32 == 0 => scalar(Value::Literal(bits << 32))?,
            (Value::Literal(bits), Kind::I64) => scalar(Value::Literal(bits as i32 as u64))?,
            (value, _) => scalar(value)?,
        };
        let sign = if kind.is_narrow() || kind == Kind::Halves { SIGN >> 16 } else { SIGN };
        let when = |condition, bits| if condition { bits } else { 0 };
        Some(Self {
            place,
            kind,
            part,
            clear: when(operand.abs, sign),
            flip: when(operand.neg, sign) | when(negate_high && kind == Kind::Halves, SIGN),
        })
    }

    fn is_modified(&self) -> bool {
        self.kind.is_narrow() || self.part.is_some() || self.clear | self.flip != 0
    }

    /// Spreads a scalar operand over `row`, and the one after if it is wide.
    #[inline(always)]
    fn broadcast(&self, wave: &mut Wave, half: usize, row: usize) {
        let Place::Scalar(source) = self.place else { return };
        let (value, bank) = (source.read(wave), &mut wave.banks[half]);
        if self.kind == Kind::Flag {
            bank[row] = Row::from_mask((value >> (half * LANES)) as u32);
        } else {
            bank[row] = Row::splat(value as u32);
            if self.kind.is_wide() {
                bank[row + 1] = Row::splat((value >> 32) as u32);
            }
        }
    }

    /// Puts any operand into `row`, and the one after if it is wide, as the kernel wants it.
    #[inline(always)]
    fn stage(&self, wave: &mut Wave, half: usize, row: usize, flush: bool) {
        self.broadcast(wave, half, row);
        let (bank, wide) = (&mut wave.banks[half], self.kind.is_wide());
        if let Place::Vector(register) = self.place {
            bank[row] = bank[register];
            if wide {
                bank[row + 1] = bank[register + 1];
            }
        }
        if let Some(part) = self.part {
            part.extract(&mut bank[row]);
        }
        if self.clear | self.flip != 0 {
            bank[row + usize::from(wide)].update(|bits| bits & !self.clear ^ self.flip);
        }
        let [low, high, ..] = &mut bank[row..] else { unreachable!("staging rows come in pairs") };
        if flush {
            flush_denormals(self.kind, low, high);
        }
        match self.kind {
            Kind::U16 => low.update(|bits| bits & 0xffff),
            Kind::I16 => low.update(|bits| bits as i16 as u32),
            Kind::F16 => widen_halves(low),
            _ => (),
        }
    }
}

#[inline(always)]
fn flush_denormals(kind: Kind, low: &mut Row, high: &mut Row) {
    match kind {
        Kind::F16 => low.update(|bits| if bits & 0x7c00 == 0 { bits & SIGN >> 16 } else { bits }),
        Kind::F32 => low.update(|bits| if bits & 0x7f80_0000 == 0 { bits & SIGN } else { bits }),
        Kind::F64 => {
            *low = Row::from_fn(|lane| if high[lane] & 0x7ff0_0000 == 0 { 0 } else { low[lane] });
            high.update(|bits| if bits & 0x7ff0_0000 == 0 { bits & SIGN } else { bits });
        }
        _ => (),
    }
}

#[derive(Clone, Copy)]
pub struct Target {
    pub register: usize,
    pub kind: Kind,
    /// Where a result goes that does not fill its register.
    pub part: Option<Part>,
    /// The output modifier.
    pub scale: Option<f32>,
    pub clamp: bool,
}

impl Target {
    fn is_modified(&self) -> bool {
        self.kind == Kind::F16 || self.clamp || self.scale.is_some()
    }

    /// Scales, clamps and narrows. A 32-bit integer is clamped by its kernel.
    #[inline(always)]
    fn modify(&self, output: &mut Output, mode: Mode) {
        let scale = self.scale.filter(|_| mode.scales_results(self.kind == Kind::F32));
        macro_rules! adjust {
            ($type:ty, $value:expr) => {{
                let value = scale.map_or($value, |scale| $value * <$type>::from(scale));
                match self.clamp {
                    true if value.is_nan() && mode.clamps_nan_to_zero() => 0.0,
                    true => value.clamp(0.0, 1.0),
                    false => value,
                }
            }};
        }
        match self.kind {
            _ if !self.clamp && scale.is_none() => (),
            Kind::F16 | Kind::F32 => output.low.update(|bits| f32::to_bits(adjust!(f32, f32::from_bits(bits)))),
            Kind::F64 => {
                for lane in 0..LANES {
                    let value: f64 = adjust!(f64, f64::join(output.low[lane], output.high[lane]));
                    (output.low[lane], output.high[lane]) = value.split();
                }
            }
            Kind::U16 => output.low.update(|bits| bits.min(u16::MAX.into())),
            Kind::I16 => output.low.update(|bits| (bits as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u32),
            _ => (),
        }
        if self.kind == Kind::F16 {
            narrow_to_halves(&mut output.low);
        }
    }

    #[inline(always)]
    fn write(&self, bank: &mut Bank, output: &Output, lanes: u32) {
        if let Some(part) = self.part {
            return part.insert(&mut bank[self.register], &output.low, lanes);
        }
        bank[self.register].merge(&output.low, lanes);
        if self.kind.is_wide() {
            bank[self.register + 1].merge(&output.high, lanes);
        }
    }
}

accelerator! {
    fn evaluator(pipeline: &Pipeline, wave: &mut Wave, half: usize, output: &mut Output)
}

type Evaluator = Box<dyn Fn(&Pipeline, &mut Wave, usize, &mut Output) + Send>;

pub struct Pipeline {
    kernel: Kernel,
    sources: Vec<Source>,
    /// Where the kernel finds its sources in the plain floating-point mode.
    inputs: Inputs,
    /// Those of them that are not read straight from a register, each with its row.
    staged: Vec<(Source, usize)>,
    dpp: Option<Dpp>,
    target: Option<Target>,
    /// The scalar register that takes each lane's flag.
    flags: Option<u8>,
    uses_floats: bool,
    /// Nothing is modified, as in most instructions.
    is_simple: bool,
    /// [`Pipeline::evaluate_in_full`], kept out of line so that simple instructions do not pay for it.
    in_full: Evaluator,
}

impl Pipeline {
    pub fn new(
        kernel: Kernel,
        sources: Vec<Source>,
        dpp: Option<Dpp>,
        target: Option<Target>,
        flags: Option<u8>,
    ) -> Self {
        let (mut inputs, mut staged) = (STAGED, Vec::new());
        for (source, input) in sources.iter().zip(&mut inputs) {
            match source.place {
                Place::Vector(register) if !source.is_modified() => *input = register,
                _ => staged.push((*source, *input)),
            }
        }
        let uses_floats = sources.iter().map(|source| source.kind).chain(target.map(|t| t.kind)).any(Kind::is_float);
        let is_modified = sources.iter().any(Source::is_modified) || target.is_some_and(|target| target.is_modified());
        let in_full = evaluator(
            #[inline(always)]
            |pipeline, wave, half, output| pipeline.evaluate_in_full(wave, half, output),
        );
        Self { kernel, sources, inputs, staged, dpp, target, flags, uses_floats, is_simple: !is_modified, in_full }
    }

    #[inline(always)]
    fn is_plain_in(&self, mode: Mode) -> bool {
        !self.uses_floats | mode.is_plain()
    }

    /// Permutes the first source if that is asked for, and says which lanes of the wave will write.
    #[inline(always)]
    fn prepare(&self, wave: &mut Wave) -> u64 {
        match &self.dpp {
            Some(dpp) => dpp.permute(wave),
            None => wave.pair(sgpr::EXEC),
        }
    }

    /// Computes one half into `output`.
    #[inline(always)]
    fn evaluate(&self, wave: &mut Wave, half: usize, output: &mut Output) {
        if !(self.is_simple & self.is_plain_in(wave.mode)) {
            return (self.in_full)(self, wave, half, output);
        }
        for (source, row) in &self.staged {
            source.broadcast(wave, half, *row);
        }
        (self.kernel)(&wave.banks[half], &self.inputs, output);
    }

    #[inline(always)]
    fn evaluate_in_full(&self, wave: &mut Wave, half: usize, output: &mut Output) {
        let mode = wave.mode;
        // A wave that flushes denormals needs a copy of every source.
        let plain = self.is_plain_in(mode);
        let inputs = if plain { &self.inputs } else { &STAGED };
        for (source, &row) in self.sources.iter().zip(inputs) {
            if STAGED.contains(&row) {
                source.stage(wave, half, row, mode.flushes_inputs(source.kind == Kind::F32));
            }
        }
        let float_result = self.target.map(|target| target.kind).filter(|kind| !plain && kind.is_float());
        let rounding = float_result.map(|kind| mode.rounding(kind == Kind::F32));
        let _rounding = rounding.filter(|&way| way != Rounding::NEAREST).map(Rounding::set);
        (self.kernel)(&wave.banks[half], inputs, output);
        if let Some(target) = &self.target {
            target.modify(output, mode);
        }
        if let Some(kind) = float_result.filter(|&kind| mode.flushes_results(kind == Kind::F32)) {
            flush_denormals(kind, &mut output.low, &mut output.high);
        }
    }

    #[inline(always)]
    fn write(&self, bank: &mut Bank, output: &Output, lanes: u32) {
        if let Some(target) = &self.target {
            target.write(bank, output, lanes);
        }
    }
}

pub fn single(pipeline: Pipeline) -> Handler {
    vector_handler(
        #[inline(always)]
        move |wave, context| {
            let output = &mut context.outputs[0];
            // The flags are written last, since they may replace a source of the second half.
            let (writing, mut flags) = (pipeline.prepare(wave), 0);
            for half in 0..wave.halves() {
                let lanes = (writing >> (half * LANES)) as u32;
                if lanes != 0 {
                    pipeline.evaluate(wave, half, output);
                    pipeline.write(&mut wave.banks[half], output, lanes);
                    if pipeline.flags.is_some() {
                        flags |= u64::from(output.flags.mask() & lanes) << (half * LANES);
                    }
                }
            }
            if let Some(register) = pipeline.flags {
                wave.set_lane_mask(register, flags);
            }
            Ok(())
        },
    )
}

/// Two operations that both read before either writes. Neither sets flags.
pub fn pair(first: Pipeline, second: Pipeline) -> Handler {
    let pipelines = [first, second];
    vector_handler(
        #[inline(always)]
        move |wave, context| {
            let writing = pipelines[0].prepare(wave);
            for half in 0..wave.halves() {
                let lanes = (writing >> (half * LANES)) as u32;
                for (pipeline, output) in pipelines.iter().zip(&mut context.outputs) {
                    pipeline.evaluate(wave, half, output);
                }
                for (pipeline, output) in pipelines.iter().zip(&context.outputs) {
                    pipeline.write(&mut wave.banks[half], output, lanes);
                }
            }
            Ok(())
        },
    )
}

/// An operation on scalars, which runs whatever EXEC is. Its value or flag goes to a scalar register.
pub fn uniform(pipeline: Pipeline, register: u8) -> Handler {
    vector_handler(
        #[inline(always)]
        move |wave, context| {
            let output = &mut context.outputs[0];
            pipeline.evaluate(wave, 0, output);
            let result = match pipeline.target {
                Some(target) if target.kind.is_narrow() => output.low[0] & 0xffff,
                Some(_) => output.low[0],
                None => output.flags[0] & 1,
            };
            wave.set_sgpr(register, result);
            Ok(())
        },
    )
}
