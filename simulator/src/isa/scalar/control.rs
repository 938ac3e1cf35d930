//! Branches, barriers, messages, traps and hardware registers.

use super::{Source, Target};
use crate::isa::code::{Decoded, illegal};
use crate::isa::syntax::Syntax;
use crate::isa::wave::{Context, Handler, Mode, Stop, Wave, sgpr, simple_handler};
use crate::isa::{Cache, FaultKind};

const MSG_INTERRUPT: u16 = 1;
const MSG_DEALLOC_VGPRS: u16 = 3;
const MSG_RTN_GET_DOORBELL: u16 = 0x80;
const MSG_RTN_GET_REALTIME: u16 = 0x83;

pub fn decode(syntax: &Syntax<'_>, next: u64) -> Option<Decoded> {
    use Decoded::{Last, Nothing, Plain};
    let immediate = syntax.immediate;
    let destination = next.wrapping_add_signed(4 * i64::from(immediate as i16));
    let target = || Target::new(syntax.value(0)?);
    let source = |index, wide| Source::new(syntax.value(index)?, wide);
    Some(match syntax.name.strip_prefix("s_")? {
        // Memory operations complete at once, so there is never anything to wait for.
        name if name.starts_with("wait") => Nothing,
        "nop" | "delay_alu" | "clause" | "setprio" | "set_inst_prefetch_distance" | "version" | "wakeup" => Nothing,
        "incperflevel" | "decperflevel" | "ttracedata" | "ttracedata_imm" => Nothing,
        // No debugger is ever attached.
        name if name.starts_with("cbranch_cdbg") => Nothing,
        "branch" => branch(destination, |_| true),
        "cbranch_scc0" => branch(destination, |wave| !wave.scc()),
        "cbranch_scc1" => branch(destination, Wave::scc),
        "cbranch_vccz" => branch(destination, |wave| wave.lane_mask(sgpr::VCC) == 0),
        "cbranch_vccnz" => branch(destination, |wave| wave.lane_mask(sgpr::VCC) != 0),
        "cbranch_execz" => branch(destination, |wave| wave.lane_mask(sgpr::EXEC) == 0),
        "cbranch_execnz" => branch(destination, |wave| wave.lane_mask(sgpr::EXEC) != 0),
        "getpc_b64" => {
            let target = target()?;
            Plain(simple_handler(move |wave| target.write(wave, next)))
        }
        "setpc_b64" => {
            let address = source(0, true)?;
            Last(simple_handler(move |wave| wave.pc = address.read(wave)))
        }
        "swappc_b64" => call(target()?, source(1, true)?, next),
        "call_b64" => call(target()?, Source::constant(destination), next),
        "rfe_b64" => return_from_trap(source(0, true)?),
        "barrier" => Last(Box::new(|_, _| Err(Stop::Barrier))),
        "sleep" => Last(Box::new(|_, _| Err(Stop::Sleep))),
        "endpgm" | "endpgm_saved" => Last(Box::new(|_, _| Err(Stop::End))),
        "icache_inv" => Last(Box::new(|_, _| Err(Stop::InvalidateCode))),
        "trap" => Last(Box::new(move |_, _| Err(Stop::Trap(immediate as u8)))),
        "code_end" => illegal("s_code_end"),
        "sethalt" => Last(Box::new(move |wave, _| {
            const FATAL: u16 = 4;
            wave.halt = immediate & 1 != 0;
            if wave.halt && (!wave.privileged || immediate & FATAL != 0) { Err(Stop::Halt) } else { Ok(()) }
        })),
        "dcache_inv" => Plain(invalidate(Cache::Scalar)),
        "gl1_inv" => Plain(invalidate(Cache::Vector)),
        "sendmsg" => match immediate {
            MSG_INTERRUPT => Plain(interrupt(next - 4)),
            MSG_DEALLOC_VGPRS => Nothing,
            _ => return None,
        },
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => Plain(match immediate & 0xff {
            MSG_RTN_GET_DOORBELL => read_into(target()?, |_, context| context.launch.doorbell_id.into()),
            MSG_RTN_GET_REALTIME => read_into(target()?, |_, context| context.machine.clock()),
            _ => return None,
        }),
        "round_mode" => {
            Plain(write_field(Field { register: MODE, offset: 0, mask: 15 }, Source::constant(immediate.into()))?)
        }
        "denorm_mode" => {
            Plain(write_field(Field { register: MODE, offset: 4, mask: 15 }, Source::constant(immediate.into()))?)
        }
        "setreg_b32" | "setreg_imm32_b32" => {
            Plain(write_field(Field::new(immediate), Source::new(syntax.operands.last()?.value, false)?)?)
        }
        "getreg_b32" => {
            let (field, target) = (Field::new(immediate), target()?);
            let read = reader(field.register)?;
            Plain(read_into(target, move |wave, context| (read(wave, context) >> field.offset & field.mask).into()))
        }
        _ => return None,
    })
}

fn branch(destination: u64, taken: impl Fn(&Wave) -> bool + Send + 'static) -> Decoded {
    Decoded::Last(simple_handler(move |wave| {
        if taken(wave) {
            wave.pc = destination;
        }
    }))
}

fn call(link: Target, address: Source, next: u64) -> Decoded {
    Decoded::Last(simple_handler(move |wave| {
        wave.pc = address.read(wave);
        link.write(wave, next);
    }))
}

fn return_from_trap(address: Source) -> Decoded {
    Decoded::Last(Box::new(move |wave, _| {
        if !wave.privileged {
            return Err(FaultKind::Illegal("s_rfe_b64 outside a trap handler".into()).into());
        }
        wave.leave_trap(address.read(wave));
        if wave.halt { Err(Stop::Halt) } else { Ok(()) }
    }))
}

pub fn invalidate(cache: Cache) -> Handler {
    Box::new(move |_, context| {
        context.machine.invalidate(cache);
        Ok(())
    })
}

fn interrupt(pc: u64) -> Handler {
    Box::new(move |wave, context| {
        let site = wave.cause.as_ref().map_or(context.place.site(wave, wave.first_lane(), pc), |cause| cause.site);
        context.machine.interrupt(wave.sgpr(sgpr::M0), &site);
        Ok(())
    })
}

fn read_into(target: Target, read: impl Fn(&Wave, &mut Context<'_>) -> u64 + Send + 'static) -> Handler {
    Box::new(move |wave, context| {
        target.write(wave, read(wave, context));
        Ok(())
    })
}

const MODE: u16 = 1;
const STATUS: u16 = 2;
const TRAPSTS: u16 = 3;
const IB_STS: u16 = 7;
const SH_MEM_BASES: u16 = 15;
const HW_ID1: u16 = 23;
const HW_ID2: u16 = 24;
const IB_STS2: u16 = 28;
const SHADER_CYCLES: u16 = 29;

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
struct Field {
    register: u16,
    offset: u16,
    mask: u32,
}

impl Field {
    fn new(immediate: u16) -> Self {
        Self { register: immediate & 63, offset: immediate >> 6 & 31, mask: u32::MAX >> (31 - (immediate >> 11)) }
    }
}

fn reader(register: u16) -> Option<fn(&Wave, &mut Context<'_>) -> u32> {
    Some(match register {
        MODE => |wave, _| wave.mode.0,
        STATUS => |wave, _| wave.status(),
        TRAPSTS => |wave, _| wave.trap_status,
        SH_MEM_BASES => |_, context| context.launch.lds_aperture & 0xffff_0000 | context.launch.scratch_aperture >> 16,
        // Every wave runs on the first SIMD, and no memory operation is ever outstanding.
        HW_ID1 => |wave, _| wave.index,
        HW_ID2 | IB_STS | IB_STS2 => |_, _| 0,
        SHADER_CYCLES => |_, context| context.machine.clock() as u32 & 0xf_ffff,
        _ => return None,
    })
}

fn write_field(field: Field, value: Source) -> Option<Handler> {
    let read = reader(field.register)?;
    let write: fn(&mut Wave, u32) = match field.register {
        MODE => |wave, value| wave.mode = Mode(value),
        STATUS => Wave::set_status,
        TRAPSTS => |wave, value| wave.trap_status = value,
        _ => |_, _| (),
    };
    Some(Box::new(move |wave, context| {
        let new = (value.read(wave) as u32 & field.mask) << field.offset;
        write(wave, read(wave, context) & !(field.mask << field.offset) | new);
        Ok(())
    }))
}
