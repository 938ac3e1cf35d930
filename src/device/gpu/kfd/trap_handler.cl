// The trap handler. It is never dispatched: the kernel's own handler, the first level, jumps to its entry with
//
//   ttmp[0:1]  the wave's program counter, and the trap's number in the high bits
//   ttmp12     the wave's status, to be restored
//   FLAGS      whether a debugger is attached, and the state of replayed memory instructions
//
// A debug trap is stepped over unless a debugger is attached. Anything else is reported with an interrupt that carries
// the queue's doorbell and a mask of exceptions, and the wave halts until a debugger resumes it or its queue is
// destroyed. A halted wave is left as version 10 of the protocol between ROCr and ROCdbgapi has it.
//
// ttmp2, ttmp3, ttmp14 and ttmp15 are free to use. The driver may define
//
//   FIRST_LEVEL  if there is no handler before this one
//   BEACON       as an unmapped address to read, where nothing else would tell the host of the trap

#define TEXT(x) #x
#define NUMBER(x) TEXT(x)

// Linux's exception codes, as bits of the interrupt's data.
#define EXCEPTION(code) NUMBER((1 << (9 + code)))
#define EC_QUEUE_WAVE_ABORT EXCEPTION(1)
#define EC_QUEUE_WAVE_TRAP EXCEPTION(2)
#define EC_QUEUE_WAVE_MATH_ERROR EXCEPTION(3)
#define EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION EXCEPTION(4)
#define EC_QUEUE_WAVE_MEMORY_VIOLATION EXCEPTION(5)
#define EC_QUEUE_WAVE_APERTURE_VIOLATION EXCEPTION(6)

#define TRAP_ID_ABORT "2"
#define TRAP_ID_DEBUGTRAP "3"
#define TTMP_DEBUG_ENABLED "23"
#define TTMP6_SAVED_TRAP_ID "25"
#define TTMP6_SAVED_STATUS_HALT "29"
#define TTMP6_WAVE_STOPPED "30"

#if defined(__gfx942__) || defined(__gfx950__)
#define GFX94X
#elif defined(__gfx1010__) || defined(__gfx1011__) || defined(__gfx1012__) || defined(__gfx1013__)
#define GFX101X
#endif

#ifdef __GFX12__
#define TRAP_ID "(28 | 4 << 16)"
#define STATE "hwreg(HW_REG_STATE_PRIV)"
#define HALT "14"
#define CAUSES "hwreg(HW_REG_EXCP_FLAG_PRIV)"
#define MEM_VIOL "4"
#define ILLEGAL_INST "6"
#define XNACK_ERROR "12"
#define MATH_RAISED "hwreg(HW_REG_EXCP_FLAG_USER, 0, 7)"
#define MATH_ENABLED "hwreg(HW_REG_TRAP_CTRL, 0, 7)"
#define WAIT "s_wait_kmcnt 0\n"
// Bit 2 is the barrier's state, which may have moved on.
#define RESTORE_STATE \
    "s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 0, 2), ttmp12\n" \
    "s_lshr_b32 ttmp12, ttmp12, 3\n" \
    "s_setreg_b32 hwreg(HW_REG_STATE_PRIV, 3, 29), ttmp12\n"
// A wave may come here for no reason. The debugger's reasons are WAVE_START among the causes, and ADDR_WATCH, WAVE_END
// and TRAP_AFTER_INST in the control register.
#define RETURN_IF_SPURIOUS \
    "s_getreg_b32 ttmp3, hwreg(HW_REG_EXCP_FLAG_PRIV, 8, 1)\n" \
    "s_getreg_b32 ttmp14, hwreg(HW_REG_TRAP_CTRL, 7, 3)\n" \
    "s_or_b32 ttmp3, ttmp3, ttmp14\n" \
    "s_or_b32 ttmp3, ttmp3, ttmp2\n" \
    "s_cbranch_scc0 .Lreturn\n"
#else
#define TRAP_ID "(16 | 8 << 16)"
#define STATE "hwreg(HW_REG_STATUS)"
#define HALT "13"
#define CAUSES "hwreg(HW_REG_TRAPSTS)"
#define MEM_VIOL "8"
#define ILLEGAL_INST "11"
#define XNACK_ERROR "28"
#define MATH_RAISED "hwreg(HW_REG_TRAPSTS, 0, 7)"
#define MATH_ENABLED "hwreg(HW_REG_MODE, 12, 7)"
#define WAIT "s_waitcnt lgkmcnt(0)\n"
#define RESTORE_STATE "s_setreg_b32 hwreg(HW_REG_STATUS), ttmp12\n"
#define RETURN_IF_SPURIOUS
#endif

#ifdef GFX94X
#define FLAGS "ttmp13"
#else
#define FLAGS "ttmp11"
#endif

// Only a first level that knows of debuggers sets the flag for them.
#if defined(FIRST_LEVEL) || defined(BEACON)
#define TEST_FOR_DEBUGGER "s_cmp_eq_u32 0, 1\n"
#else
#define TEST_FOR_DEBUGGER "s_bitcmp1_b32 " FLAGS ", " TTMP_DEBUG_ENABLED "\n"
#endif

#ifdef FIRST_LEVEL
#define SAVE_STATE "s_getreg_b32 ttmp12, " STATE "\n"
#else
#define SAVE_STATE
#endif

// Where memory instructions can be replayed, the first level has parked their state in the top bits of FLAGS.
#define SET_REPLAY "s_setreg_b32 hwreg(HW_REG_IB_STS), ttmp2\n"
#if defined(__GFX9__) && !defined(FIRST_LEVEL)
#define RESTORE_REPLAY "s_lshr_b32 ttmp2, " FLAGS ", 11\n s_and_b32 ttmp2, ttmp2, 0x1f8000\n" SET_REPLAY
#elif defined(GFX101X) && !defined(FIRST_LEVEL)
#define RESTORE_REPLAY \
    "s_lshr_b32 ttmp2, ttmp11, 9\n s_and_b32 ttmp2, ttmp2, 0x3f8000\n" \
    "s_lshr_b32 ttmp3, ttmp11, 31\n s_lshl_b32 ttmp3, ttmp3, 25\n" \
    "s_or_b32 ttmp2, ttmp2, ttmp3\n" SET_REPLAY
#else
#define RESTORE_REPLAY
#endif

#if defined(__GFX9__) || defined(__GFX10__)
// The answer arrives in exec_lo, and clears its top bit.
#define GET_DOORBELL \
    "s_mov_b32 ttmp14, exec_lo\n" \
    "s_mov_b32 exec_lo, 0x80000000\n" \
    "s_sendmsg sendmsg(MSG_GET_DOORBELL)\n" \
    ".Lunanswered:\n" \
    "s_nop 7\n" \
    "s_bitcmp1_b32 exec_lo, 31\n" \
    "s_cbranch_scc1 .Lunanswered\n" \
    "s_mov_b32 ttmp3, exec_lo\n" \
    "s_mov_b32 exec_lo, ttmp14\n"
#define LOAD "s_load_dword"
#define STORE "global_store_dwordx2 v0, v[2:3], ttmp[14:15]\n"
#define SKIP_IF_NO_VGPRS
#else
#define GET_DOORBELL "s_sendmsg_rtn_b32 ttmp3, sendmsg(MSG_RTN_GET_DOORBELL)\n" WAIT
#define LOAD "s_load_b32"
#define STORE "global_store_b64 v0, v[2:3], ttmp[14:15]\n"
// A wave near its end may have given its vector registers back, which is NO_VGPRS in its status.
#define SKIP_IF_NO_VGPRS \
    "s_getreg_b32 ttmp3, hwreg(HW_REG_STATUS, 24, 1)\n s_cmp_eq_u32 ttmp3, 1\n s_cbranch_scc1 .Lrecorded\n"
#endif

// Loads that are under way, and gfx9's indexing of registers, would change the registers that the store uses.
#if defined(__GFX9__)
#define CLAIM_VGPRS "s_waitcnt 0\n s_set_gpr_idx_off\n"
#elif defined(__GFX12__)
#define CLAIM_VGPRS "s_wait_loadcnt 0\n s_wait_dscnt 0\n"
#else
#define CLAIM_VGPRS "s_waitcnt 0\n"
#endif

#ifdef BEACON
// A wave that is here for a page fault must not hide its address behind a second one.
#define READ_BEACON \
    "s_getreg_b32 ttmp3, " CAUSES "\n s_bitcmp1_b32 ttmp3, " XNACK_ERROR "\n s_cbranch_scc1 .Lheard\n" \
    "s_mov_b64 ttmp[14:15], " NUMBER(BEACON) "\n" LOAD " ttmp3, ttmp[14:15], 0\n" WAIT ".Lheard:\n"
#else
#define READ_BEACON
#endif

// Most chips hang if a wave halts on certain instructions, such as s_endpgm. There it is parked: it halts in this
// handler, and keeps its program counter in `low` and bits 22:7 of ttmp11.
#define PARK_WITH(low) \
    "s_mov_b32 " low ", ttmp0\n" \
    "s_and_b32 ttmp1, ttmp1, 0xffff\n" \
    "s_lshl_b32 ttmp1, ttmp1, 7\n" \
    "s_andn2_b32 ttmp11, ttmp11, (0xffff << 7)\n" \
    "s_or_b32 ttmp11, ttmp11, ttmp1\n" \
    ADDRESS_OF(".Lparked", "ttmp[0:1]", "ttmp0", "ttmp1", "0")
#if defined(__GFX12__)
#define PARK PARK_WITH("ttmp10")
#elif defined(GFX94X) || defined(__GFX10__) && !defined(GFX101X)
#define PARK
#else
#define PARK PARK_WITH("ttmp7")
#endif

// `sign` is the upper half of the distance to the label.
#define ADDRESS_OF(label, pair, low, high, sign) \
    "s_getpc_b64 " pair "\n s_add_u32 " low ", " low ", " label " - .\n s_addc_u32 " high ", " high ", " sign "\n"

// The debugger keeps a wave's id in ttmp[4:5]. Where the hardware does not clear that, a flag says whether anyone has.
#define CLEAR_WAVE_ID(flags, also) \
    "s_bitcmp1_b32 " flags ", 31\n s_cbranch_scc1 .Lhas_id\n" \
    "s_mov_b64 ttmp[4:5], 0\n s_bitset1_b32 " flags ", 31\n" also ".Lhas_id:\n"
// By SKIP_EXPORT in the status, the debugger tells a wave that this handler halted from one that halted itself.
#define SET_SKIP_EXPORT "s_bitset1_b32 ttmp12, 18\n"
#if defined(__GFX12__)
#define MARK_FOR_DEBUGGER CLEAR_WAVE_ID("ttmp8", "")
#elif defined(GFX94X)
#define MARK_FOR_DEBUGGER SET_SKIP_EXPORT CLEAR_WAVE_ID("ttmp11", "s_bitset0_b32 ttmp6, 31\n")
#else
#define MARK_FOR_DEBUGGER SET_SKIP_EXPORT
#endif

// Adds to the mask of exceptions in ttmp15 if the last test held.
#define THEN_RAISE(exception) "s_cselect_b32 ttmp14, " exception ", 0\n s_or_b32 ttmp15, ttmp15, ttmp14\n"

// The program counter of an s_trap, whose number is in ttmp2, is that of the instruction itself.
#define STEP_OVER_TRAP \
    "s_cmp_lg_u32 ttmp2, 0\n s_cselect_b32 ttmp3, 4, 0\n s_add_u32 ttmp0, ttmp0, ttmp3\n s_addc_u32 ttmp1, ttmp1, 0\n"

kernel void trap_handler(void) {
    __asm__ volatile(
        "s_branch .Lenter\n"
        "s_nop 0\n"
        // The host reads here, 8 bytes past the entry, where the last wave stopped.
        ".Lrecord: .quad 0\n"

        ".Lenter:\n"
        SAVE_STATE
        "s_bfe_u32 ttmp2, ttmp1, " TRAP_ID "\n"
        TEST_FOR_DEBUGGER
        "s_cbranch_scc1 .Lfind_exceptions\n"
        "s_cmp_eq_u32 ttmp2, " TRAP_ID_DEBUGTRAP "\n"
        "s_cbranch_scc0 .Lfind_exceptions\n"
        STEP_OVER_TRAP
        "s_branch .Lreturn\n"

        ".Lfind_exceptions:\n"
        "s_getreg_b32 ttmp3, " CAUSES "\n"
        "s_bitcmp1_b32 ttmp3, " MEM_VIOL "\n"
        "s_cselect_b32 ttmp15, " EC_QUEUE_WAVE_APERTURE_VIOLATION ", 0\n"
        // A failed translation sets both bits.
        "s_bitcmp1_b32 ttmp3, " XNACK_ERROR "\n"
        "s_cselect_b32 ttmp15, " EC_QUEUE_WAVE_MEMORY_VIOLATION ", ttmp15\n"
        "s_bitcmp1_b32 ttmp3, " ILLEGAL_INST "\n"
        THEN_RAISE(EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION)
        "s_getreg_b32 ttmp3, " MATH_RAISED "\n"
        "s_getreg_b32 ttmp14, " MATH_ENABLED "\n"
        "s_and_b32 ttmp3, ttmp3, ttmp14\n"
        THEN_RAISE(EC_QUEUE_WAVE_MATH_ERROR)
        "s_cmp_eq_u32 ttmp2, " TRAP_ID_ABORT "\n"
        THEN_RAISE(EC_QUEUE_WAVE_ABORT)
        // Breakpoints, watchpoints and single steps are all plain traps.
        "s_cbranch_scc1 .Lreport\n"
        RETURN_IF_SPURIOUS
        "s_mov_b32 ttmp15, " EC_QUEUE_WAVE_TRAP "\n"

        ".Lreport:\n"
        "s_andn2_b32 ttmp6, ttmp6, (0x1f << " TTMP6_SAVED_TRAP_ID ")\n"
        "s_min_u32 ttmp3, ttmp2, 15\n"
        "s_lshl_b32 ttmp3, ttmp3, " TTMP6_SAVED_TRAP_ID "\n"
        "s_or_b32 ttmp6, ttmp6, ttmp3\n"
        "s_bfe_u32 ttmp3, ttmp12, (" HALT " | 1 << 16)\n"
        "s_lshl_b32 ttmp3, ttmp3, " TTMP6_SAVED_STATUS_HALT "\n"
        "s_or_b32 ttmp6, ttmp6, ttmp3\n"

        GET_DOORBELL
        "s_and_b32 ttmp3, ttmp3, 0x3ff\n"
        "s_mov_b32 ttmp14, m0\n"
        "s_or_b32 m0, ttmp3, ttmp15\n"
        "s_nop 0\n"
        "s_sendmsg sendmsg(MSG_INTERRUPT)\n"
        WAIT
        "s_mov_b32 m0, ttmp14\n"

        // Without a debugger the wave never runs again, so its registers can serve to tell the host where it is. That
        // comes after the interrupt, which nothing must hold up.
        TEST_FOR_DEBUGGER
        "s_cbranch_scc1 .Lrecorded\n"
        SKIP_IF_NO_VGPRS
        CLAIM_VGPRS
        "s_mov_b64 exec, 1\n"
        ADDRESS_OF(".Lrecord", "ttmp[14:15]", "ttmp14", "ttmp15", "-1")
        "s_and_b32 ttmp3, ttmp1, 0xffff\n"
        "v_mov_b32 v0, 0\n"
        "v_mov_b32 v2, ttmp0\n"
        "v_mov_b32 v3, ttmp3\n"
        STORE
        ".Lrecorded:\n"
        READ_BEACON

        STEP_OVER_TRAP
        PARK
        "s_bitset1_b32 ttmp6, " TTMP6_WAVE_STOPPED "\n"
        "s_bitset1_b32 ttmp12, " HALT "\n"
        MARK_FOR_DEBUGGER

        ".Lreturn:\n"
        RESTORE_REPLAY
        // The zero flags of the two masks cannot be written, only recomputed.
        "s_and_b64 exec, exec, exec\n"
        "s_and_b64 vcc, vcc, vcc\n"
        RESTORE_STATE
        "s_rfe_b64 ttmp[0:1]\n"

        ".Lparked:\n"
        "s_trap " TRAP_ID_ABORT "\n"
        "s_branch .Lparked\n");
}
