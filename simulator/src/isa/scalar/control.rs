//! Branches, barriers, messages, traps and hardware registers.

use super::{Source, Target};
use crate::isa::family::{Family, Generation, HardwareRegister};
use crate::isa::handler::{Context, Decoded, Executed, Handler, Stop, illegal, simple_handler};
use crate::isa::syntax::{Syntax, Value};
use crate::isa::wave::{Barrier, Wave, sgpr};
use crate::isa::{Cache, FaultKind};

const MSG_INTERRUPT: u16 = 1;
const MSG_DEALLOC_VGPRS: u16 = 3;
const MSG_GET_DOORBELL: u16 = 10;
const MSG_RTN_GET_DOORBELL: u16 = 0x80;
const MSG_RTN_GET_REALTIME: u16 = 0x83;

/// gfx12's number for the barrier of the work-group.
const GROUP_BARRIER: i16 = -1;

pub fn decode(syntax: &Syntax<'_>, next: u64, family: &Family) -> Option<Decoded> {
    use Decoded::{Last, Nothing, Plain};
    let immediate = syntax.immediate;
    let destination = next.wrapping_add_signed(4 * i64::from(immediate as i16));
    let target = || Target::new(syntax.value(0)?);
    let source = |index, wide| Source::new(syntax.value(index)?, wide);
    Some(match syntax.name.strip_prefix("s_")? {
        // Memory operations complete at once, so there is never anything to wait for.
        name if name.starts_with("wait") => Nothing,
        "nop" | "delay_alu" | "clause" | "setprio" | "version" | "wakeup" => Nothing,
        name if name.contains("prefetch_") => Nothing,
        // The scalar cache is never written to.
        "dcache_wb" | "dcache_wb_vol" => Nothing,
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
        "barrier" => Last(Box::new(|wave, _| {
            wave.barrier = Barrier::Signalled;
            Err(Stop::Barrier)
        })),
        "barrier_signal" if syntax.value(0)? == Value::Integer(GROUP_BARRIER.into()) => {
            Plain(simple_handler(|wave| wave.barrier = Barrier::Signalled))
        }
        "barrier_wait" if immediate as i16 == GROUP_BARRIER => Last(Box::new(|wave, _| wait_at_barrier(wave))),
        "set_gpr_idx_on" => {
            // The four bits that say which operands are indexed are the second source's field.
            let (index, operands) = (source(0, false)?, u32::from(immediate >> 8 & 15));
            Last(simple_handler(move |wave| {
                wave.set_sgpr(
                    sgpr::M0,
                    wave.sgpr(sgpr::M0) & !0xf0ff | operands << 12 | index.read(wave) as u32 & 0xff,
                );
                wave.indexes_vgprs = true;
            }))
        }
        "set_gpr_idx_off" => Last(simple_handler(|wave| wave.indexes_vgprs = false)),
        "memtime" | "memrealtime" => Plain(read_into(target()?, |_, context| context.machine.clock())),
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
            MSG_DEALLOC_VGPRS if family.generation >= Generation::Gfx11 => Nothing,
            MSG_GET_DOORBELL if family.generation < Generation::Gfx11 => {
                let exec_lo = Target { low: sgpr::EXEC, high: sgpr::DISCARD };
                Plain(read_into(exec_lo, |_, context| context.launch.doorbell_id.into()))
            }
            _ => return None,
        },
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => Plain(match immediate & 0xff {
            MSG_RTN_GET_DOORBELL => read_into(target()?, |_, context| context.launch.doorbell_id.into()),
            MSG_RTN_GET_REALTIME => read_into(target()?, |_, context| context.machine.clock()),
            _ => return None,
        }),
        "round_mode" => Plain(write_field(Field::of_mode(0), Source::constant(immediate.into()))),
        "denorm_mode" => Plain(write_field(Field::of_mode(4), Source::constant(immediate.into()))),
        "setreg_b32" | "setreg_imm32_b32" => {
            Plain(write_field(Field::new(immediate, family)?, Source::new(syntax.operands.last()?.value, false)?))
        }
        "getreg_b32" => {
            let Field { register, offset, mask } = Field::new(immediate, family)?;
            Plain(read_into(target()?, move |wave, context| {
                (wave.hardware_register(register, context) >> offset & mask).into()
            }))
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

fn wait_at_barrier(wave: &mut Wave) -> Executed {
    match wave.barrier {
        Barrier::Idle => {
            Err(FaultKind::Unsupported("a wait for a barrier that the wave has not signalled".into()).into())
        }
        Barrier::Signalled => Err(Stop::Barrier),
        Barrier::Complete => {
            wave.barrier = Barrier::Idle;
            Ok(())
        }
    }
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

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
struct Field {
    register: HardwareRegister,
    offset: u16,
    mask: u32,
}

impl Field {
    fn new(immediate: u16, family: &Family) -> Option<Self> {
        let &(_, register) = family.hardware_registers.iter().find(|(number, _)| *number == immediate & 63)?;
        Some(Self { register, offset: immediate >> 6 & 31, mask: u32::MAX >> (31 - (immediate >> 11)) })
    }

    /// Four bits of MODE.
    fn of_mode(offset: u16) -> Self {
        Self { register: HardwareRegister::Mode, offset, mask: 15 }
    }
}

fn write_field(Field { register, offset, mask }: Field, value: Source) -> Handler {
    Box::new(move |wave, context| {
        let new = (value.read(wave) as u32 & mask) << offset;
        wave.set_hardware_register(register, wave.hardware_register(register, context) & !(mask << offset) | new);
        Ok(())
    })
}
