//! Rewrites each family's instructions in one spelling, so that every operation is implemented once.
//!
//! That spelling is gfx11's, whose names carry their types. An operation that gfx11 lacks keeps its own name.

use super::family::{CachePolicy, Family, Generation};
use super::syntax::Syntax;

/// Parts of names, and what takes their place. The first that matches is used.
type Renames = &'static [(&'static str, &'static str)];

const BEFORE_GFX11: Renames = &[
    ("_andn1_", "_and_not0_"),
    ("_andn2_", "_and_not1_"),
    ("_orn1_", "_or_not0_"),
    ("_orn2_", "_or_not1_"),
    ("s_ff1_", "s_ctz_"),
    ("s_flbit_i32_b", "s_clz_i32_u"),
    ("s_flbit_", "s_cls_"),
    ("s_inst_prefetch", "s_set_inst_prefetch_distance"),
    ("s_dcache_inv_vol", "s_dcache_inv"),
    ("v_ffbh_u32", "v_clz_i32_u32"),
    ("v_ffbh_i32", "v_cls_i32"),
    ("v_ffbl_b32", "v_ctz_i32_b32"),
    ("v_addc_co_", "v_add_co_ci_"),
    ("v_subb_co_", "v_sub_co_ci_"),
    ("v_subbrev_co_", "v_subrev_co_ci_"),
    ("v_mul_lo_i32", "v_mul_lo_u32"),
    ("v_accvgpr_read_", "v_mov_"),
    ("v_accvgpr_write_", "v_mov_"),
    ("v_accvgpr_mov_", "v_mov_"),
    ("v_clrexcp", "v_nop"),
    ("v_cvt_flr_", "v_cvt_floor_"),
    ("v_cvt_rpi_", "v_cvt_nearest_"),
    ("v_cvt_pknorm_", "v_cvt_pk_norm_"),
    ("v_cvt_pkrtz_", "v_cvt_pk_rtz_"),
    ("v_dot2c_", "v_dot2acc_"),
    ("v_dot4c_", "v_dot4acc_"),
    ("v_dot8c_", "v_dot8acc_"),
    ("_tru_", "_t_"),
    ("_legacy_f32", "_dx9_zero_f32"),
    // These differ from their namesakes only in clearing the upper half of the result.
    ("_legacy_", "_"),
    ("buffer_wbinvl1_vol", "buffer_gl0_inv"),
    ("buffer_wbinvl1", "buffer_gl0_inv"),
    ("buffer_invl2", "buffer_gl0_inv"),
    ("buffer_inv", "buffer_gl0_inv"),
    ("buffer_wbl2", "global_wb"),
];

const GFX12: Renames = &[
    ("s_add_co_ci_", "s_addc_"),
    ("s_sub_co_ci_", "s_subb_"),
    ("s_add_co_", "s_add_"),
    ("s_sub_co_", "s_sub_"),
    ("s_addk_co_", "s_addk_"),
    ("s_sleep_var", "s_sleep"),
    ("v_mad_co_", "v_mad_"),
    ("_sub_clamp_", "_csub_"),
    ("_cond_sub_", "_condsub_"),
    ("global_inv", "buffer_gl0_inv"),
    ("global_wbinv", "buffer_gl0_inv"),
];

/// The words of a memory instruction's name, before gfx11.
const MEMORY_WORDS: Renames = &[
    ("read", "load"),
    ("read2", "load_2addr"),
    ("read2st64", "load_2addr_stride64"),
    ("write", "store"),
    ("write2", "store_2addr"),
    ("write2st64", "store_2addr_stride64"),
    ("wrxchg", "storexchg"),
    ("cmpst", "cmpstore"),
    ("byte", "b8"),
    ("ubyte", "u8"),
    ("sbyte", "i8"),
    ("short", "b16"),
    ("ushort", "u16"),
    ("sshort", "i16"),
    ("dword", "b32"),
    ("dwordx2", "b64"),
    ("dwordx3", "b96"),
    ("dwordx4", "b128"),
    ("dwordx8", "b256"),
    ("dwordx16", "b512"),
];

/// The beginnings of the gfx9 instructions that leave the other half of a register alone when their result has 16
/// bits, as all do from gfx10 on. See `GCNSubtarget::zeroesHigh16BitsOfDest` in LLVM.
const KEEP_HIGH_HALF: &[&str] = &[
    "v_mad",
    "v_mac",
    "v_fma",
    "v_div_fixup",
    "v_add_i16",
    "v_sub_i16",
    "v_min3",
    "v_max3",
    "v_med3",
    "v_pk_",
    "v_ashr_pk",
    "v_bitop3",
];

pub fn canonical<'a>(mut syntax: Syntax<'a>, family: &Family) -> Syntax<'a> {
    if family.generation == Generation::Gfx9 {
        let keeps = KEEP_HIGH_HALF.iter().any(|start| syntax.name.starts_with(start));
        syntax.clears_high_half = !keeps || syntax.name.contains("_legacy_");
    }
    match family.generation {
        Generation::Gfx9 | Generation::Gfx10 => {
            rename(&mut syntax, BEFORE_GFX11);
            if is_memory(&syntax.name) {
                respell_memory(&mut syntax);
            }
        }
        Generation::Gfx11 => (),
        Generation::Gfx12 => rename(&mut syntax, GFX12),
    }
    if is_memory(&syntax.name) {
        respell_cache_policy(&mut syntax, family.cache_policy);
    }
    syntax
}

fn is_memory(name: &str) -> bool {
    ["ds_", "flat_", "global_", "scratch_", "buffer_", "s_load_", "s_buffer_"]
        .iter()
        .any(|start| name.starts_with(start))
}

fn rename(syntax: &mut Syntax<'_>, renames: Renames) {
    if let Some((old, new)) = renames.iter().find(|(old, _)| syntax.name.contains(old)) {
        syntax.name = syntax.name.replacen(old, new, 1);
    }
}

fn respell_memory(syntax: &mut Syntax<'_>) {
    // This one names the value to compare before the value to store, and its successor the other way round.
    if let (true, [.., expected, new]) = (syntax.name.starts_with("ds_cmpst_"), &mut syntax.operands[..]) {
        std::mem::swap(expected, new);
    }
    let respelt = |word| MEMORY_WORDS.iter().find(|(old, _)| *old == word).map_or(word, |(_, new)| *new);
    syntax.name = match syntax.name.split_once("_atomic_") {
        Some((space, operation)) => format!("{space}_atomic_{}", typed_atomic(operation)),
        None => syntax.name.split('_').map(respelt).collect::<Vec<_>>().join("_"),
    };
}

/// `smin_x2` becomes `min_i64`.
fn typed_atomic(operation: &str) -> String {
    let (verb, bits) = operation.strip_suffix("_x2").map_or((operation, 32), |verb| (verb, 64));
    match verb {
        _ if verb.contains('_') => verb.into(),
        "smin" | "smax" => format!("{}_i{bits}", &verb[1..]),
        "umin" | "umax" => format!("{}_u{bits}", &verb[1..]),
        "fmin" | "fmax" | "fcmpswap" => format!("{}_f{bits}", &verb[1..]),
        _ => format!("{verb}_u{bits}"),
    }
}

/// Leaves `glc` where gfx11 would have it, and drops the hints, which change no result.
fn respell_cache_policy(syntax: &mut Syntax<'_>, policy: CachePolicy) {
    let glc = match (policy, syntax.name.contains("_atomic_")) {
        (CachePolicy::Glc, _) => false,
        (CachePolicy::Sc, true) => syntax.has("sc0"),
        (CachePolicy::Sc, false) => syntax.has("sc1"),
        (CachePolicy::Scope, true) => syntax.modifier("th").is_some_and(|hint| hint.ends_with("_RETURN")),
        // LLVM does not print the narrowest scope.
        (CachePolicy::Scope, false) => syntax.has("scope"),
    };
    syntax.modifiers.retain(|(key, _)| !["slc", "dlc", "scc", "sc0", "sc1", "nt", "th", "scope"].contains(key));
    syntax.modifiers.extend(glc.then_some(("glc", "")));
}
