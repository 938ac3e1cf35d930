//! The three floating-point formats. The tests carry a value of any of them in an `f64`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Half,
    Float,
    Double,
}

impl Format {
    pub const ALL: [Format; 3] = [Format::Half, Format::Float, Format::Double];

    pub fn name(self) -> &'static str {
        ["half", "float", "double"][self as usize]
    }

    pub fn fraction_bits(self) -> i32 {
        [10, 23, 52][self as usize]
    }

    pub fn max_exponent(self) -> i32 {
        [15, 127, 1023][self as usize]
    }

    pub fn min_exponent(self) -> i32 {
        1 - self.max_exponent()
    }

    pub fn epsilon(self) -> f64 {
        power_of_two(-self.fraction_bits())
    }

    pub fn largest(self) -> f64 {
        (2.0 - self.epsilon()) * power_of_two(self.max_exponent())
    }

    /// The exponent of the last place of a number whose own exponent is `exponent`.
    pub fn last_place(self, exponent: i32) -> i32 {
        exponent.clamp(self.min_exponent(), self.max_exponent()) - self.fraction_bits()
    }

    /// The distance from `x` to the next number away from zero.
    pub fn ulp(self, x: f64) -> f64 {
        power_of_two(self.last_place((x.abs().to_bits() >> 52) as i32 - 1023))
    }

    pub fn round(self, x: f64) -> f64 {
        let rounded = (x / self.ulp(x)).round_ties_even() * self.ulp(x);
        if rounded.abs() > self.largest() { f64::INFINITY.copysign(x) } else { rounded }
    }

    /// The neighbour of `x` on the side of `toward`.
    pub fn next_after(self, x: f64, toward: f64) -> f64 {
        if x.is_nan() || toward.is_nan() {
            f64::NAN
        } else if x == toward {
            toward
        } else if x == 0.0 {
            self.ulp(x).copysign(toward)
        } else if x.is_infinite() {
            self.largest().copysign(x)
        } else if (x < toward) == (x > 0.0) {
            self.round(x + self.ulp(x).copysign(x))
        } else {
            (x.abs() - self.ulp(x.abs().next_down())).copysign(x)
        }
    }
}

pub fn power_of_two(exponent: i32) -> f64 {
    f64::from(exponent).exp2()
}

/// Equal, with zeros told apart and all NaNs alike.
pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
