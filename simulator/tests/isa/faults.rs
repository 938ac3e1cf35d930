//! Faults, traps and what they report.

use amdocl_sim::isa::{Access, Fault, FaultKind, Launch, Progress, TrapHandler};

use crate::card::Card;
use crate::cards;

const SOURCE: &str = r#"
kernel void overrun(global uint *p) { p[ID] = 1; }
kernel void overread(global uint *p) { p[0] = p[ID]; }
kernel void beyond_lds(global uint *p) { volatile local uint shared[128]; shared[ID + 30] = 1; }
kernel void beyond_scratch(global uint *p) { volatile uint own[64]; own[ID] = 1; }
kernel void misaligned(global char *p) { __atomic_fetch_add((global int *)(p + 4 * ID + (ID == 70)), 1, 0); }
kernel void garbage(global uint *p) { __asm__ volatile(".long 0xffffffff"); }
kernel void unknown(global uint *p) { __asm__ volatile("v_cubeid_f32 v0, v0, v0, v0"); }
kernel void greedy(global uint *p) { __asm__ volatile("v_mov_b32 v200, 0"); }
kernel void aborts(global uint *p) { if (ID == 70) __asm__ volatile("s_trap 2"); }
kernel void pauses(global uint *p) { __builtin_debugtrap(); p[ID] = 5; }

#ifdef __GFX12__
#define TRAP_ID "0x4001c"
#define CAUSES "HW_REG_EXCP_FLAG_PRIV"
#define STATE "HW_REG_STATE_PRIV"
#define HALT "14"
#else
#define TRAP_ID "0x80010"
#define CAUSES "HW_REG_TRAPSTS"
#define STATE "HW_REG_STATUS"
#define HALT "13"
#endif
#if defined(__GFX9__) || defined(__GFX10__)
#define GET_DOORBELL "s_sendmsg sendmsg(MSG_GET_DOORBELL)\n s_mov_b32 ttmp3, exec_lo\n"
#else
#define GET_DOORBELL "s_sendmsg_rtn_b32 ttmp3, sendmsg(MSG_RTN_GET_DOORBELL)\n"
#endif

// Steps over trap 3. Otherwise it reports the causes, the doorbell and the trap's number, and halts the wave.
__asm__(
    ".text\n .globl handler\n .p2align 8\n handler:\n"
    "s_bfe_u32 ttmp2, ttmp1, " TRAP_ID "\n s_cmp_eq_u32 ttmp2, 3\n s_cbranch_scc0 fatal\n"
    "s_add_u32 ttmp0, ttmp0, 4\n s_addc_u32 ttmp1, ttmp1, 0\n s_branch back\n"
    "fatal: " GET_DOORBELL "s_lshl4_add_u32 ttmp3, ttmp3, ttmp2\n"
    "s_getreg_b32 ttmp2, hwreg(" CAUSES ")\n s_lshl_b32 ttmp2, ttmp2, 8\n s_or_b32 m0, ttmp2, ttmp3\n"
    "s_sendmsg sendmsg(MSG_INTERRUPT)\n s_bitset1_b32 ttmp12, " HALT "\n"
    "back: s_setreg_b32 hwreg(" STATE "), ttmp12\n s_rfe_b64 ttmp[0:1]\n");
"#;

/// Runs 128 work-items on a buffer of `words`, after which nothing is mapped.
fn run(card: &mut Card, kernel: &str, words: usize, handled: bool) -> (Result<Progress, Fault>, u64) {
    let address = card.upload(&vec![0u32; words]);
    let trap_handler = handled.then(|| TrapHandler {
        code: card.symbol("handler"),
        memory: 0,
        is_first_level: false,
        has_debugger: false,
    });
    let launch = Launch { trap_handler, doorbell_id: 9, ..card.launch(kernel, 128, &[address]) };
    (card.dispatch(launch), address)
}

fn halted(card: &mut Card, kernel: &str, handled: bool) -> Fault {
    match run(card, kernel, 256, handled).0 {
        Ok(Progress::Halted(fault)) => fault,
        other => panic!("{kernel}: {other:?}"),
    }
}

#[test]
fn each_fault_is_named_with_its_work_item() {
    for (mut card, _) in cards(SOURCE) {
        for (kernel, access) in [("overrun", Access::Write), ("overread", Access::Read)] {
            // The groups' earlier waves stay inside the buffer.
            let (outcome, buffer) = run(&mut card, kernel, 101, true);
            let fault = outcome.unwrap_err();
            assert_eq!(fault.kind, FaultKind::Page { address: buffer + 404, access });
            assert_eq!((fault.site.item, fault.site.group), ([101, 0, 0], [1, 0, 0]));
        }
        for (kernel, message) in [
            ("beyond_lds", "offset 0x200 in 512 bytes of LDS): work-item (98, 0, 0)"),
            ("beyond_scratch", "bytes of scratch"),
            ("misaligned", "work-item (70, 0, 0)"),
            ("garbage", "illegal instruction (0xffffffff)"),
            ("greedy", "uses 201 vector registers"),
        ] {
            let fault = halted(&mut card, kernel, false).to_string();
            assert!(fault.contains(message), "{fault}");
        }
        let unknown = run(&mut card, "unknown", 1, true).0.unwrap_err().to_string();
        assert!(unknown.contains("unknown instruction `v_cubeid_f32"), "{unknown}");
    }
}

#[test]
fn a_trap_handler_reports_and_halts_or_resumes() {
    for (mut card, _) in cards(SOURCE) {
        let (violation, illegal) = if card.chip.starts_with("gfx12") { (0x1090, 0x4090) } else { (0x1_0090, 0x8_0090) };
        for (kernel, data) in [("aborts", 0x92), ("misaligned", violation), ("garbage", illegal)] {
            let fault = halted(&mut card, kernel, true);
            assert_eq!(card.memory.interrupts.pop(), Some((data, fault.site)), "{kernel}");
        }
        let fault = halted(&mut card, "aborts", true);
        assert_eq!((fault.kind, fault.site.item), (FaultKind::Trap(2), [70, 0, 0]));
        for handled in [false, true] {
            let (outcome, buffer) = run(&mut card, "pauses", 128, handled);
            assert_eq!((outcome, card.download(buffer, 128)), (Ok(Progress::Finished), vec![5u32; 128]));
        }
    }
}
