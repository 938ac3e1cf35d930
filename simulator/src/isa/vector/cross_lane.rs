//! Instructions that move values between lanes, or between registers chosen at run time.

use crate::isa::handler::{Handler, simple_handler};
use crate::isa::row::{LANES, Row, lanes_of};
use crate::isa::scalar::Source;
use crate::isa::syntax::Syntax;
use crate::isa::wave::{Wave, sgpr};

pub fn decode(syntax: &Syntax<'_>) -> Option<Handler> {
    let vector = |index| syntax.value(index)?.vgpr();
    let scalar = |index| Source::new(syntax.value(index)?, false);
    let offset = u32::from(syntax.immediate);
    if syntax.has("row_mask") || syntax.has("dpp8") {
        return None;
    }
    Some(match &*syntax.name {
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
            let (low, high) = (scalar(2)?, scalar(3)?);
            permute_rows(syntax, move |wave, _, lane| {
                ((low.read(wave) | high.read(wave) << 32) >> (lane % 16 * 4)) as u32
            })?
        }
        "v_permlane16_var_b32" | "v_permlanex16_var_b32" => {
            let selectors = vector(2)?;
            permute_rows(syntax, move |wave, half, lane| wave.banks[half][selectors][lane])?
        }
        // The odd rows of 16, or the upper half, of the first register change places with the lanes just below them in
        // the second.
        "v_permlane16_swap_b32" | "v_permlane32_swap_b32" if syntax.has_only(&[]) => {
            let (a, b, distance) = (vector(0)?, vector(1)?, if syntax.name.contains("16") { 16 } else { 32 });
            simple_handler(move |wave| {
                let exec = wave.lane_mask(sgpr::EXEC);
                for upper in (0..2 * LANES).filter(|lane| lane & distance != 0) {
                    let places = [(a, upper), (b, upper - distance)];
                    let old = places.map(|(register, lane)| *lane_mut(wave, register, lane));
                    for ((register, lane), value) in places.into_iter().zip(old.into_iter().rev()) {
                        if exec >> lane & 1 != 0 {
                            *lane_mut(wave, register, lane) = value;
                        }
                    }
                }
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
        "ds_bpermute_b32" | "ds_bpermute_fi_b32" => {
            let (address, fetch_inactive) = (vector(1)?, syntax.name.contains("_fi_"));
            pull(vector(0)?, vector(2)?, fetch_inactive, move |wave, lane| addressed_lane(wave, lane, address, offset))
        }
        "ds_swizzle_b32" => pull(vector(0)?, vector(1)?, false, move |_, lane| {
            lane & LANES | (swizzled_lane((lane % LANES) as u32, offset) as usize % LANES)
        }),
        "ds_permute_b32" => {
            let (address, data) = (vector(1)?, vector(2)?);
            per_wave(vector(0)?, move |wave, pushed| {
                for lane in active_lanes(wave) {
                    let to = addressed_lane(wave, lane, address, offset);
                    pushed[to / LANES][to % LANES] = wave.banks[lane / LANES][data][lane % LANES];
                }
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
            per_half(vector(0)?, move |wave, half| {
                wave.banks[half][relative(wave, source, wave.sgpr(sgpr::M0)).unwrap_or(0)]
            })
        }
        "v_movreld_b32" => {
            let (target, source) = (vector(0)?, any(syntax, 1)?);
            each_half(move |wave, half, exec| {
                if let Some(target) = relative(wave, target, wave.sgpr(sgpr::M0)) {
                    let value = source(wave, half);
                    wave.banks[half][target].merge(&value, exec);
                }
            })
        }
        _ => return None,
    })
}

/// An instruction while gfx9's VGPR indexing is on. Compiled code has only moves there.
pub fn decode_indexed(syntax: &Syntax<'_>) -> Option<Handler> {
    const INDEXES_SOURCE: u32 = 1 << 12;
    const INDEXES_TARGET: u32 = 1 << 15;
    if syntax.name != "v_mov_b32" || !syntax.has_only(&[]) {
        return None;
    }
    let (target, register, plain) = (syntax.value(0)?.vgpr()?, syntax.value(1)?.vgpr(), any(syntax, 1)?);
    Some(each_half(move |wave, half, exec| {
        let m0 = wave.sgpr(sgpr::M0);
        let indexed = |base, flag| relative(wave, base, if m0 & flag != 0 { m0 & 0xff } else { 0 });
        let value = match register {
            Some(base) => wave.banks[half][indexed(base, INDEXES_SOURCE).unwrap_or(0)],
            None => plain(wave, half),
        };
        if let Some(target) = indexed(target, INDEXES_TARGET) {
            wave.banks[half][target].merge(&value, exec);
        }
    }))
}

/// `v_permlane16` and its kin. The low four bits of `select` choose a lane of the same row of 16, or of the other.
fn permute_rows(syntax: &Syntax<'_>, select: impl Fn(&Wave, usize, usize) -> u32 + Send + 'static) -> Option<Handler> {
    let (target, source) = (syntax.value(0)?.vgpr()?, syntax.value(1)?.vgpr()?);
    let crossing = if syntax.name.contains('x') { 16 } else { 0 };
    let (fetch_inactive, zero_missing) = (syntax.is_set("op_sel", 0), syntax.is_set("op_sel", 1));
    Some(per_half(target, move |wave, half| {
        let bank = &wave.banks[half];
        Row::from_fn(|lane| {
            let from = (lane & 16 ^ crossing) + select(wave, half, lane) as usize % 16;
            match fetch_inactive || wave.exec(half) >> from & 1 != 0 {
                true => bank[source][from],
                false if zero_missing => 0,
                false => bank[target][lane],
            }
        })
    }))
}

/// Reads an operand that may be a vector register, a scalar one or a constant.
fn any(syntax: &Syntax<'_>, index: usize) -> Option<impl Fn(&Wave, usize) -> Row + Send + use<>> {
    let value = syntax.value(index)?;
    let (vector, scalar) = (value.vgpr().unwrap_or(0), Source::new(value, false));
    Some(move |wave: &Wave, half: usize| scalar.map_or(wave.banks[half][vector], |s| Row::splat(s.read(wave) as u32)))
}

/// The register `index` places after `base`, if the wave has it.
fn relative(wave: &Wave, base: usize, index: u32) -> Option<usize> {
    Some(base + index as usize).filter(|&register| register < wave.registers.vgprs)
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

/// As [`per_half`], where a half may read the other. The rows that `compute` fills start as zeros.
fn per_wave(target: usize, compute: impl Fn(&Wave, &mut [Row; 2]) + Send + 'static) -> Handler {
    simple_handler(move |wave| {
        let mut rows = Default::default();
        compute(wave, &mut rows);
        for (half, row) in rows[..wave.halves()].iter().enumerate() {
            let exec = wave.exec(half);
            wave.banks[half][target].merge(row, exec);
        }
    })
}

fn active_lanes(wave: &Wave) -> impl Iterator<Item = usize> {
    (0..wave.halves()).flat_map(|half| lanes_of(wave.exec(half)).map(move |lane| half * LANES + lane))
}

/// Each lane takes `source` from the lane that `from` names, or zero if that one may not be read.
fn pull(
    target: usize,
    source: usize,
    fetch_inactive: bool,
    from: impl Fn(&Wave, usize) -> usize + Send + 'static,
) -> Handler {
    per_wave(target, move |wave, pulled| {
        let readable = if fetch_inactive { !0 } else { wave.lane_mask(sgpr::EXEC) };
        for lane in active_lanes(wave) {
            let from = from(wave, lane);
            if readable >> from & 1 != 0 {
                pulled[lane / LANES][lane % LANES] = wave.banks[from / LANES][source][from % LANES];
            }
        }
    })
}

/// The lane that `lane` names in its register `address`, among those that it can reach.
fn addressed_lane(wave: &Wave, lane: usize, address: usize, offset: u32) -> usize {
    let reach = if wave.isa.family.permutes_whole_wave { wave.halves() * LANES } else { LANES };
    let named = wave.banks[lane / LANES][address][lane % LANES].wrapping_add(offset) as usize / 4;
    lane & !(reach - 1) | named & (reach - 1)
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
