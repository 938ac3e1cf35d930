//! The `OpenCL.std` instruction set, whose names are nearly those of the built-ins.

use spirv::OpenclStd100Op as Std;

use super::arithmetic::rounding_suffix;
use super::operation::{Operation, Words, require};
use super::{Reader, Result};
use crate::il::glue::call_text;
use crate::il::space::Space;
use crate::llvm::{Opcode, Type, Value};

/// The largest error that OpenCL allows a function of full precision. The library's square root is correctly rounded.
const LOOSEST_ULPS: f64 = 16.0;

impl Reader<'_> {
    pub(super) fn extended(&mut self, Operation { ty, id, operands, .. }: Operation) -> Result<Value> {
        let (set, number, operands) = (operands.get(0)?, operands.get(1)?, operands.skip(2));
        require(self.preamble.opencl_sets.contains(&set), || format!("%{set} is not an instruction set"))?;
        let instruction = Std::from_u32(number).ok_or_else(|| format!("OpenCL.std has no instruction {number}"))?;
        if instruction == Std::printf {
            return self.printf(operands);
        }
        let spelling = format!("{instruction:?}");
        let is_accurate_enough = instruction == Std::sqrt || self.tolerates_error(id, LOOSEST_ULPS);
        require(is_accurate_enough, || format!("the device promises only OpenCL's accuracy for {spelling}"))?;
        let (name, ids) = match instruction {
            Std::fclamp => ("clamp".into(), operands.0),
            Std::fmax_common => ("max".into(), operands.0),
            Std::fmin_common => ("min".into(), operands.0),
            Std::vloadn | Std::vload_halfn | Std::vloada_halfn => {
                (with_length(&spelling, ty.llvm), operands.0.get(..2).unwrap_or_default())
            }
            Std::vstoren | Std::vstore_halfn | Std::vstorea_halfn => {
                (with_length(&spelling, self.operand(operands, 0)?.ty()), operands.0)
            }
            Std::vstore_half_r | Std::vstore_halfn_r | Std::vstorea_halfn_r => {
                let name = with_length(spelling.trim_end_matches("_r"), self.operand(operands, 0)?.ty());
                (name + rounding_suffix(operands.get(3)?)?, &operands.0[..3])
            }
            _ => (spelling.strip_prefix("s_").or(spelling.strip_prefix("u_")).unwrap_or(&spelling).into(), operands.0),
        };
        let has_exponent =
            matches!(instruction, Std::ldexp | Std::pown | Std::rootn | Std::frexp | Std::lgamma_r | Std::remquo);
        let signed =
            |index| has_exponent || (spelling.starts_with("s_") && (instruction, index) != (Std::s_upsample, 1));
        let arguments: Vec<_> =
            ids.iter().enumerate().map(|(index, &id)| self.argument(id, signed(index))).collect::<Result<_>>()?;
        let origin = format!("OpExtInst {spelling}");
        self.glue.evaluate(&self.builder, &origin, &call_text(&name, ids.len()), &arguments, ty.llvm)
    }

    /// Left as the call that source makes, except that C++ may keep its strings in any address space.
    fn printf(&mut self, operands: Words) -> Result<Value> {
        self.argument(operands.get(0)?, false)?.points_to.ok_or("its format is not a pointer")?;
        let mut arguments = self.all_operands(operands)?;
        // A format that is seen to be a literal is parsed at build time.
        if arguments[0].is_constant_expression() && arguments[0].constant_opcode() == Opcode::AddrSpaceCast {
            arguments[0] = arguments[0].operand(0);
        }
        let taking = |format| Type::variadic_function(Type::int(32), &[format]);
        let ty = taking(Space::Constant.carrier(self.target));
        let printf = self.module.declare("printf", ty);
        require(printf.content_type() == ty, || "the module has its own function named printf".into())?;
        printf.set_calling_convention(crate::il::convention(self.target));
        let call = self.builder.call_through(taking(arguments[0].ty()), printf, &arguments);
        call.set_calling_convention(printf.calling_convention());
        Ok(call)
    }
}

/// Replaces a final `n` by the length of `ty`.
fn with_length(spelling: &str, ty: Type) -> String {
    format!("{}{}", spelling.trim_end_matches('n'), ty.lanes().map(|count| count.to_string()).unwrap_or_default())
}
