// The second-level trap handler. It is never dispatched: the kernel's own handler jumps to its entry with
//
//   ttmp[0:1]    the wave's program counter, and the trap's number in the high bits
//   ttmp12       the wave's status, to be restored
//   ttmp[14:15]  our argument: 0, or an unmapped address to read where Linux is too old to route the interrupt
//
// A debug trap is stepped over. Anything else is reported with an interrupt that carries the queue's doorbell and an
// exception code, and the wave halts until its queue is destroyed. ttmp2 and ttmp3 are free to use.

#define TEXT(x) #x
#define NUMBER(x) TEXT(x)
#define EXCEPTION(code) NUMBER((1 << (9 + code)))

#ifdef __GFX12__
#define TRAP_NUMBER "(28 | 4 << 16)"
#define CAUSES "hwreg(HW_REG_EXCP_FLAG_PRIV)"
#define OUTSIDE_APERTURES "4"
#define ILLEGAL_INSTRUCTION "6"
#define TRANSLATION_FAILED "12"
#define HALT "14"
#define WAIT "s_wait_kmcnt 0\n"
// Bit 2 is the barrier's state, which may have moved on.
#define RESTORE_STATUS \
    "s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 0, 2), ttmp12\n" \
    "s_lshr_b32 ttmp12, ttmp12, 3\n" \
    "s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 3, 29), ttmp12\n"
#else
#define TRAP_NUMBER "(16 | 8 << 16)"
#define CAUSES "hwreg(HW_REG_TRAPSTS)"
#define OUTSIDE_APERTURES "8"
#define ILLEGAL_INSTRUCTION "11"
#define TRANSLATION_FAILED "28"
#define HALT "13"
#define WAIT "s_waitcnt lgkmcnt(0)\n"
#define RESTORE_STATUS "s_setreg_b32 hwreg(HW_REG_STATUS), ttmp12\n"
#endif

#if defined(__GFX9__) || defined(__GFX10__)
// The answer arrives in exec_lo, and clears its top bit. A wave that halts has no more use for the mask.
#define GET_DOORBELL \
    "s_mov_b32 exec_lo, 0x80000000\n" \
    "s_sendmsg sendmsg(MSG_GET_DOORBELL)\n" \
    ".Lunanswered:\n" \
    "s_nop 7\n" \
    "s_bitcmp1_b32 exec_lo, 31\n" \
    "s_cbranch_scc1 .Lunanswered\n" \
    "s_mov_b32 ttmp2, exec_lo\n"
#define LOAD "s_load_dword"
#else
#define GET_DOORBELL "s_sendmsg_rtn_b32 ttmp2, sendmsg(MSG_RTN_GET_DOORBELL)\n" WAIT
#define LOAD "s_load_b32"
#endif

// Where memory instructions can be replayed, the first level has parked their state in the top bits of a register.
#if defined(__gfx942__) || defined(__gfx950__)
#define RESTORE_REPLAY "s_lshr_b32 ttmp2, ttmp13, 11\n s_and_b32 ttmp2, ttmp2, 0x1f8000\n" SET_REPLAY
#elif defined(__GFX9__)
#define RESTORE_REPLAY "s_lshr_b32 ttmp2, ttmp11, 11\n s_and_b32 ttmp2, ttmp2, 0x1f8000\n" SET_REPLAY
#elif defined(__gfx1010__) || defined(__gfx1011__) || defined(__gfx1012__) || defined(__gfx1013__)
#define RESTORE_REPLAY \
    "s_lshr_b32 ttmp2, ttmp11, 9\n s_and_b32 ttmp2, ttmp2, 0x3f8000\n" \
    "s_lshr_b32 ttmp3, ttmp11, 31\n s_lshl_b32 ttmp3, ttmp3, 25\n" \
    "s_or_b32 ttmp2, ttmp2, ttmp3\n" SET_REPLAY
#else
#define RESTORE_REPLAY
#endif
#define SET_REPLAY "s_setreg_b32 hwreg(HW_REG_IB_STS), ttmp2\n"

#define BLAME(cause, code) "s_bitcmp1_b32 ttmp2, " cause "\n s_cselect_b32 ttmp3, " EXCEPTION(code) ", ttmp3\n"

kernel void trap_handler(void) {
    __asm__ volatile(
        "s_bfe_u32 ttmp2, ttmp1, " TRAP_NUMBER "\n"
        "s_cmp_eq_u32 ttmp2, 3\n"
        "s_cbranch_scc1 .Lstep_over\n"

        // Trap 2 is an abort, any other a plain trap, and an exception overrides both.
        "s_mov_b32 ttmp3, " EXCEPTION(2) "\n"
        "s_cmp_eq_u32 ttmp2, 2\n"
        "s_cselect_b32 ttmp3, " EXCEPTION(1) ", ttmp3\n"
        "s_getreg_b32 ttmp2, " CAUSES "\n"
        BLAME(OUTSIDE_APERTURES, 6)
        BLAME(TRANSLATION_FAILED, 5)
        BLAME(ILLEGAL_INSTRUCTION, 4)

        GET_DOORBELL
        "s_and_b32 ttmp2, ttmp2, 0x3ff\n"
        "s_or_b32 m0, ttmp2, ttmp3\n"
        "s_nop 0\n"
        "s_sendmsg sendmsg(MSG_INTERRUPT)\n"
        WAIT
        "s_cmp_eq_u64 ttmp[14:15], 0\n"
        "s_cbranch_scc1 .Lhalt\n"
        LOAD " ttmp2, ttmp[14:15], 0\n"
        WAIT

        // The wave halts here and not where it was, since some chips hang if it halts on an s_endpgm.
        ".Lhalt:\n"
        "s_bitset1_b32 ttmp12, " HALT "\n"
        "s_getpc_b64 ttmp[0:1]\n"
        "s_branch .Lstep_over\n"
        ".Lparked:\n"
        "s_branch .Lparked\n"

        ".Lstep_over:\n"
        "s_add_u32 ttmp0, ttmp0, 4\n"
        "s_addc_u32 ttmp1, ttmp1, 0\n"
        RESTORE_REPLAY
        // The zero flags of the two masks cannot be written, only recomputed.
        "s_and_b64 exec, exec, exec\n"
        "s_and_b64 vcc, vcc, vcc\n"
        RESTORE_STATUS
        "s_rfe_b64 ttmp[0:1]\n");
}
