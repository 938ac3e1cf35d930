//! Instructions that move values between lanes, or between registers chosen at run time.

use crate::isa::scalar::Source;
use crate::isa::syntax::Syntax;
use crate::isa::wave::{Handler, LANES, Row, Wave, lanes_of, sgpr, simple_handler};

pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    let vector = |index| syntax.value(index)?.vgpr();
    let scalar = |index| Source::new(syntax.value(index)?, false);
    let offset = u32::from(syntax.immediate);
    if syntax.has("row_mask") || syntax.has("dpp8") {
        return None;
    }
    Some(match syntax.name {
        "v_readfirstlane_b32" | "v_readlane_b32" => {
            let (target, source, chosen) = (syntax.value(0)?.sgpr()?, vector(1)?, scalar(2));
            simple_handler(move |wave| {
                let lane = chosen.map_or(wave.first_lane(), |lane| lane.read(wave) as usize);
                let value = *lane_mut(wave, source, lane);
                wave.set_sgpr(target, value);
            })
        }
        "v_writelane_b32" => {
            let (target, value, lane) = (vector(0)?, scalar(1)?, scalar(2)?);
            simple_handler(move |wave| *lane_mut(wave, target, lane.read(wave) as usize) = value.read(wave) as u32)
        }
        "v_mbcnt_lo_u32_b32" | "v_mbcnt_hi_u32_b32" => {
            let (mask, addend) = (any(syntax, 1)?, any(syntax, 2)?);
            let shift = if syntax.name.contains("_hi_") { 32 } else { 0 };
            per_half(vector(0)?, move |wave, half| {
                let (mask, addend) = (mask(wave, half), addend(wave, half));
                Row::from_fn(|lane| {
                    let below = (((1u64 << (half * LANES + lane)) - 1) >> shift) as u32;
                    (mask[lane] & below).count_ones().wrapping_add(addend[lane])
                })
            })
        }
        "v_permlane16_b32" | "v_permlanex16_b32" => {
            let (target, source, low, high) = (vector(0)?, vector(1)?, scalar(2)?, scalar(3)?);
            let crossing = if syntax.name.contains('x') { 16 } else { 0 };
            let (fetch_inactive, zero_missing) = (syntax.is_set("op_sel", 0), syntax.is_set("op_sel", 1));
            per_half(target, move |wave, half| {
                let (bank, selectors) = (&wave.banks[half], low.read(wave) | high.read(wave) << 32);
                Row::from_fn(|lane| {
                    let from = (lane & 16 ^ crossing) + (selectors >> (lane % 16 * 4) & 15) as usize;
                    match fetch_inactive || wave.exec(half) >> from & 1 != 0 {
                        true => bank[source][from],
                        false if zero_missing => 0,
                        false => bank[target][lane],
                    }
                })
            })
        }
        "v_permlane64_b32" => {
            let (target, source) = (vector(0)?, vector(1)?);
            simple_handler(move |wave| {
                let exec = [wave.exec(0), wave.exec(1)];
                if let [low, high] = &mut wave.banks[..] {
                    let (to_low, to_high) = (high[source], low[source]);
                    low[target].merge(&to_low, exec[0]);
                    high[target].merge(&to_high, exec[1]);
                }
            })
        }
        // These three stay within a half, even in a wave of 64.
        "ds_bpermute_b32" => {
            let address = vector(1)?;
            pull(vector(0)?, vector(2)?, move |wave, half, lane| {
                addressed_lane(wave.banks[half][address][lane], offset)
            })
        }
        "ds_swizzle_b32" => pull(vector(0)?, vector(1)?, move |_, _, lane| swizzled_lane(lane as u32, offset) as usize),
        "ds_permute_b32" => {
            let (address, data) = (vector(1)?, vector(2)?);
            per_half(vector(0)?, move |wave, half| {
                let (bank, mut pushed) = (&wave.banks[half], Row::default());
                for lane in lanes_of(wave.exec(half)) {
                    pushed[addressed_lane(bank[address][lane], offset)] = bank[data][lane];
                }
                pushed
            })
        }
        "v_swap_b32" => {
            let (a, b) = (vector(0)?, vector(1)?);
            each_half(move |wave, half, exec| {
                let bank = &mut wave.banks[half];
                let (old_a, old_b) = (bank[a], bank[b]);
                bank[a].merge(&old_b, exec);
                bank[b].merge(&old_a, exec);
            })
        }
        "v_swap_b16" => {
            let halves = [(vector(0)?, syntax.operands[0].high), (vector(1)?, syntax.operands[1].high)];
            each_half(move |wave, half, exec| {
                let bank = &mut wave.banks[half];
                let old = halves.map(|(register, high)| Row::from_fn(|l| bank[register][l] >> (16 * u32::from(high))));
                for ((register, high), value) in halves.into_iter().zip(old.iter().rev()) {
                    bank[register].merge_half(value, exec, high);
                }
            })
        }
        "v_movrels_b32" => {
            let source = vector(1)?;
            per_half(vector(0)?, move |wave, half| wave.banks[half][relative(wave, source).unwrap_or(0)])
        }
        "v_movreld_b32" => {
            let (target, source) = (vector(0)?, any(syntax, 1)?);
            each_half(move |wave, half, exec| {
                if let Some(target) = relative(wave, target) {
                    let value = source(wave, half);
                    wave.banks[half][target].merge(&value, exec);
                }
            })
        }
        _ => return None,
    })
}

/// Reads an operand that may be a vector register, a scalar one or a constant.
fn any(syntax: &Syntax<'_>, index: usize) -> Option<impl Fn(&Wave, usize) -> Row + Send + use<>> {
    let value = syntax.value(index)?;
    let (vector, scalar) = (value.vgpr().unwrap_or(0), Source::new(value, false));
    Some(move |wave: &Wave, half: usize| scalar.map_or(wave.banks[half][vector], |s| Row::splat(s.read(wave) as u32)))
}

/// The register M0 places after `base`, if the wave has it.
fn relative(wave: &Wave, base: usize) -> Option<usize> {
    Some(base + wave.sgpr(sgpr::M0) as usize).filter(|&register| register < wave.vgprs)
}

fn lane_mut(wave: &mut Wave, register: usize, lane: usize) -> &mut u32 {
    let half = (lane / LANES) & (wave.halves() - 1);
    &mut wave.banks[half][register][lane % LANES]
}

fn each_half(body: impl Fn(&mut Wave, usize, u32) + Send + 'static) -> Handler {
    simple_handler(move |wave| (0..wave.halves()).for_each(|half| body(wave, half, wave.exec(half))))
}

fn per_half(target: usize, compute: impl Fn(&Wave, usize) -> Row + Send + 'static) -> Handler {
    each_half(move |wave, half, exec| {
        let row = compute(wave, half);
        wave.banks[half][target].merge(&row, exec);
    })
}

/// Each lane takes `source` from the lane that `from` names, or zero if that one is inactive.
fn pull(target: usize, source: usize, from: impl Fn(&Wave, usize, usize) -> usize + Send + 'static) -> Handler {
    per_half(target, move |wave, half| {
        let mut visible = Row::default();
        visible.merge(&wave.banks[half][source], wave.exec(half));
        Row::from_fn(|lane| visible[from(wave, half, lane) % LANES])
    })
}

fn addressed_lane(address: u32, offset: u32) -> usize {
    address.wrapping_add(offset) as usize / 4 % LANES
}

fn swizzled_lane(lane: u32, pattern: u32) -> u32 {
    let field = |index: u32| pattern >> (5 * index) & 31;
    match pattern {
        // The reordering of a fast Fourier transform.
        0xe000.. => (lane.reverse_bits() >> 27 >> field(0).count_ones()) | lane & field(0),
        0xc000.. => {
            let rotated = if pattern & 0x400 == 0 { lane + field(1) } else { lane.wrapping_sub(field(1)) };
            lane & field(0) | rotated & !field(0)
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & field(0) | field(1)) ^ field(2),
    }
}
