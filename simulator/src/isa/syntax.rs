//! Splits the disassembler's text into a name, operands and modifiers.

use super::wave::{ACCUMULATORS, Registers, sgpr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Rows of a bank, so an accumulation register is one from [`ACCUMULATORS`] on.
    Vector {
        first: usize,
        count: usize,
    },
    Scalar {
        first: u8,
        count: u8,
    },
    /// An inline integer, which is sign-extended to any width.
    Integer(i64),
    /// An inline float, which takes the format of its operand.
    Float(f64),
    /// Bits that follow the instruction.
    Literal(u64),
    /// `null` or `off`.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub value: Value,
    /// The `.h` half of a register.
    pub high: bool,
    pub neg: bool,
    pub abs: bool,
    /// The part that SDWA selects is signed.
    pub sext: bool,
}

#[derive(Clone)]
pub struct Syntax<'a> {
    /// The mnemonic, without the suffix that names its encoding.
    pub name: String,
    pub operands: Vec<Operand>,
    /// Every other word, split at its colon.
    pub modifiers: Vec<(&'a str, &'a str)>,
    /// The low 16 bits of the encoding. LLVM prints some such fields symbolically, and the bits are simpler.
    pub immediate: u16,
    /// A result of 16 bits clears the upper half of its register.
    pub clears_high_half: bool,
}

impl<'a> Syntax<'a> {
    pub fn parse(text: &'a str, immediate: u16) -> Self {
        let mut depth = 0;
        let mut words = text
            .split(move |c| {
                depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
                depth == 0 && matches!(c, ' ' | ',')
            })
            .filter(|word| !word.is_empty());
        let name = words.next().unwrap_or_default();
        let name = ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(name, |name, suffix| name.trim_end_matches(suffix));
        let mut syntax =
            Self { name: name.into(), operands: Vec::new(), modifiers: Vec::new(), immediate, clears_high_half: false };
        for word in words {
            match Operand::parse(word) {
                Some(operand) => syntax.operands.push(operand),
                None => syntax.modifiers.push(word.split_once(':').unwrap_or((word, ""))),
            }
        }
        syntax
    }

    pub fn value(&self, index: usize) -> Option<Value> {
        Some(self.operands.get(index)?.value)
    }

    pub fn modifier(&self, name: &str) -> Option<&'a str> {
        self.modifiers.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifier(modifier).is_some()
    }

    /// Whether every word that is no operand is among `known`, so that nothing is silently ignored.
    pub fn has_only(&self, known: &[&[&str]]) -> bool {
        self.modifiers.iter().all(|(key, _)| known.iter().any(|list| list.contains(key)))
    }

    /// The value of a modifier like `offset:16`.
    pub fn number(&self, modifier: &str) -> Option<i64> {
        integer(self.modifier(modifier)?)
    }

    /// One entry of a modifier like `op_sel:[0,1]`.
    pub fn entry(&self, modifier: &str, index: usize) -> Option<usize> {
        self.modifier(modifier)?.trim_matches(['[', ']']).split(',').nth(index)?.parse().ok()
    }

    pub fn is_set(&self, modifier: &str, index: usize) -> bool {
        self.entry(modifier, index) == Some(1)
    }

    /// How many vector registers a wave needs to run this.
    pub fn registers(&self) -> Registers {
        let needs = |operand: &Operand| match operand.value {
            Value::Vector { first, count } if first < ACCUMULATORS => Registers { vgprs: first + count, agprs: 0 },
            Value::Vector { first, count } => Registers { vgprs: 0, agprs: first + count - ACCUMULATORS },
            _ => Registers::default(),
        };
        self.operands.iter().map(needs).fold(Registers::default(), Registers::union)
    }
}

impl Operand {
    fn parse(word: &str) -> Option<Self> {
        let inside = |open, close| word.strip_prefix(open)?.strip_suffix(close);
        if let Some(value) = constant(inside("lit(", ")").unwrap_or(word)) {
            Some(value.into())
        } else if let Some(inner) = inside("neg(", ")").or(inside("-", "")) {
            Some(Self { neg: true, ..Self::parse(inner)? })
        } else if let Some(inner) = inside("sext(", ")") {
            Some(Self { sext: true, ..Self::parse(inner)? })
        } else if let Some(inner) = inside("|", "|") {
            Some(Self { abs: true, ..Self::parse(inner)? })
        } else if let Some(inner) = inside("", ".h") {
            Some(Self { high: true, ..register(inner)?.into() })
        } else {
            Some(register(word.trim_end_matches(".l"))?.into())
        }
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self { value, high: false, neg: false, abs: false, sext: false }
    }
}

impl Value {
    pub fn vgpr(self) -> Option<usize> {
        if let Self::Vector { first, .. } = self { Some(first) } else { None }
    }

    /// The scalar register that a result goes to.
    pub fn sgpr(self) -> Option<u8> {
        match self {
            Self::Scalar { first, .. } => Some(first),
            Self::Nothing => Some(sgpr::DISCARD),
            _ => None,
        }
    }
}

fn integer(word: &str) -> Option<i64> {
    match word.split_once("0x") {
        Some(("", digits)) => Some(u64::from_str_radix(digits, 16).ok()? as i64),
        Some(("-", digits)) => Some(-i64::from_str_radix(digits, 16).ok()?),
        _ => word.parse().ok(),
    }
}

fn constant(word: &str) -> Option<Value> {
    if !word.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) {
        None
    } else if word.starts_with("0x") {
        Some(Value::Literal(integer(word)? as u64))
    } else if word.contains('.') {
        word.parse().ok().map(Value::Float)
    } else {
        integer(word).map(Value::Integer)
    }
}

fn register(word: &str) -> Option<Value> {
    let (first, count) = match word {
        "null" | "off" => return Some(Value::Nothing),
        "vcc" => (sgpr::VCC, 2),
        "vcc_lo" => (sgpr::VCC, 1),
        "vcc_hi" => (sgpr::VCC + 1, 1),
        "exec" => (sgpr::EXEC, 2),
        "exec_lo" => (sgpr::EXEC, 1),
        "exec_hi" => (sgpr::EXEC + 1, 1),
        "m0" => (sgpr::M0, 1),
        "flat_scratch" => (sgpr::FLAT_SCRATCH, 2),
        "flat_scratch_lo" => (sgpr::FLAT_SCRATCH, 1),
        "flat_scratch_hi" => (sgpr::FLAT_SCRATCH + 1, 1),
        "src_scc" => (sgpr::SCC, 1),
        "src_shared_base" => (sgpr::SHARED_BASE, 2),
        "src_shared_limit" => (sgpr::SHARED_LIMIT, 2),
        "src_private_base" => (sgpr::PRIVATE_BASE, 2),
        "src_private_limit" => (sgpr::PRIVATE_LIMIT, 2),
        _ => {
            let (file, range) = word.split_at(word.find(|c: char| c == '[' || c.is_ascii_digit())?);
            let range = range.trim_matches(['[', ']']);
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let first: u8 = first.parse().ok()?;
            let count = last.parse::<u8>().ok()?.checked_sub(first)? + 1;
            match file {
                "v" => return Some(Value::Vector { first: first.into(), count: count.into() }),
                "a" => return Some(Value::Vector { first: ACCUMULATORS + usize::from(first), count: count.into() }),
                "s" => (first, count),
                "ttmp" => (sgpr::TTMP + first, count),
                _ => return None,
            }
        }
    };
    Some(Value::Scalar { first, count })
}
