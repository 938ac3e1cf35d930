//! Runs many element-wise expressions in one kernel, and checks every element of each.

use std::fmt::Write;

use crate::numbers::{Number, Random, Type, encode, suffix};
use crate::support::Session;
use crate::{OPTIONS, PRAGMAS};

const WORK_ITEMS: usize = 301;

pub enum Expected {
    Exactly(Number),
    /// A floating-point result within an absolute error.
    Near(f64, f64),
    /// The specification leaves it open.
    Anything,
}

impl From<Number> for Expected {
    fn from(number: Number) -> Expected {
        Expected::Exactly(number)
    }
}

impl From<Option<Number>> for Expected {
    fn from(number: Option<Number>) -> Expected {
        number.map_or(Expected::Anything, Expected::Exactly)
    }
}

impl Expected {
    #[track_caller]
    pub fn check(&self, got: Number, context: impl Fn() -> String) {
        match *self {
            Expected::Exactly(wanted) => assert_eq!(got, wanted, "{}", context()),
            Expected::Near(wanted, _) if !got.ty.nearest(wanted).float().is_finite() => {
                assert_eq!(got, got.ty.nearest(wanted), "{}", context());
            }
            Expected::Near(wanted, error) => {
                assert!((got.float() - wanted).abs() <= error, "{}: {got:?} for {wanted:e}", context());
            }
            Expected::Anything => {}
        }
    }
}

type Reference = Box<dyn Fn([Number; 3]) -> Expected>;

/// Expressions over the inputs `a`, `b` and `c`. In them, `#` stands for the width's suffix.
pub struct Suite {
    inputs: [Type; 3],
    width: usize,
    cases: Vec<(String, Type, Reference)>,
}

impl Suite {
    pub fn new(inputs: [Type; 3], width: usize) -> Suite {
        Suite { inputs, width, cases: Vec::new() }
    }

    pub fn add<E: Into<Expected>>(&mut self, text: &str, result: Type, reference: impl Fn([Number; 3]) -> E + 'static) {
        let text = text.replace('#', &suffix(self.width));
        self.cases.push((text, result, Box::new(move |inputs| reference(inputs).into())));
    }

    pub fn run(self, session: &Session) {
        let (count, mut random) = (WORK_ITEMS * self.width, Random::new());
        let inputs = self.inputs.map(|ty| (0..count).map(|_| random.number(ty)).collect::<Vec<_>>());
        let [a, b, c] = inputs.each_ref().map(|numbers| session.buffer(&encode(numbers)));
        let output = session.zeroed::<u8>(8 * count * self.cases.len());
        let kernel = session.build(self.source(), OPTIONS).kernel("k");
        session.run(&kernel, &[&a, &b, &c, &output], &[WORK_ITEMS], None);

        for ((text, ty, reference), bytes) in self.cases.iter().zip(session.read(&output).chunks(8 * count)) {
            for (index, got) in ty.decode(&bytes[..count * ty.bytes()]).into_iter().enumerate() {
                let inputs = inputs.each_ref().map(|numbers| numbers[index]);
                reference(inputs).check(got, || format!("{text} of {} {inputs:?}", self.inputs[0].vector(self.width)));
            }
        }
    }

    fn source(&self) -> String {
        let (n, [a, b, c]) = (self.width, self.inputs.map(|ty| ty.name));
        let mut source = format!(
            "{PRAGMAS}kernel void k(global {a} *as, global {b} *bs, global {c} *cs, global ulong *out) {{
                size_t i = get_global_id(0);\n"
        );
        for (name, ty) in ["a", "b", "c"].into_iter().zip(self.inputs) {
            let load = if n == 1 { format!("{name}s[i]") } else { format!("vload{n}(i, {name}s)") };
            writeln!(source, "{} {name} = {load};", ty.vector(n)).unwrap();
        }
        for (position, (text, ty, _)) in self.cases.iter().enumerate() {
            let place = format!("((global {} *)(out + {}))", ty.name, position * WORK_ITEMS * n);
            let store = if n == 1 { format!("{place}[i] = {text}") } else { format!("vstore{n}({text}, i, {place})") };
            writeln!(source, "{store};").unwrap();
        }
        source + "}"
    }
}

/// Each type as a scalar and at one other width, so that every width occurs without their product being built.
pub fn shapes(types: impl IntoIterator<Item = Type>) -> impl Iterator<Item = (Type, usize)> {
    types.into_iter().zip([16, 3, 8, 2, 4].into_iter().cycle()).flat_map(|(ty, width)| [(ty, 1), (ty, width)])
}
