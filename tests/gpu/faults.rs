//! Kernels that go wrong.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use crate::support::{CommandBuffer, Context, Device, Session, simulated};
use crate::{assert_works, counter, eventually, fold_kernel, on_machines};

static HEARD: Mutex<String> = Mutex::new(String::new());

extern "C" fn hear(text: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    HEARD.lock().unwrap().push_str(&unsafe { CStr::from_ptr(text) }.to_string_lossy());
}

/// Runs `statement` in a kernel, with more work queued behind it. Checks that its event fails, that no wait hangs, and
/// what the context's callback is told.
pub fn fails(statement: &str, phrases: &[&str]) -> Session {
    fails_when_built_with("", statement, phrases)
}

fn fails_when_built_with(options: &str, statement: &str, phrases: &[&str]) -> Session {
    HEARD.lock().unwrap().clear();
    let device = Device::gpu();
    let context = Context::with_callback(&device, hear);
    let session = Session { queue: context.queue(&device, 0), context, device };
    let program = session.build(format!("kernel void culprit(global uint *a) {{ {statement}; }}"), options);
    let (kernel, buffer) = (program.kernel("culprit"), session.context.try_buffer::<u32>(0, 1 << 18).unwrap());
    kernel.set_all(&[&buffer]);
    let event = session.queue.launch(&kernel, &[64], &[]);
    let behind = session.queue.try_launch(&kernel, None, &[64], None, &[]);
    // Polling alone must find it out.
    eventually(|| event.status() < 0);
    assert!(event.try_wait().is_err());
    assert!(behind.and_then(|event| event.try_wait()).is_err());
    eventually(|| !HEARD.lock().unwrap().is_empty());
    let heard = HEARD.lock().unwrap().clone();
    assert!(phrases.iter().all(|phrase| heard.contains(phrase)), "{heard}");
    session
}

/// The GPU takes no more work, says so at once, and the CPU is unharmed.
fn assert_lost(session: &Session) {
    let buffer = session.context.try_buffer::<u32>(0, 1);
    assert!(buffer.and_then(|buffer| session.queue.try_read(&buffer, &[])).is_err());
    assert_works(&Session::on(Device::cpu()));
}

#[test]
fn an_abort_fails_its_command_and_the_queue_goes_on() {
    simulated("gfx1100", &[], || assert_works(&fails("__builtin_trap()", &["kernel culprit aborted on gfx1100"])));
}

on_machines! { || assert_works(&fails("__asm__ volatile(\"s_trap 2\")", &["kernel culprit aborted"]));
    the_handler_reports_an_abort_in_wave32: "gfx1100";
    the_handler_reports_an_abort_in_wave64: "gfx1100", "AMDOCL_GPU_WAVE_SIZE" = "64";
}

#[test]
fn any_other_trap_is_reported_as_one() {
    simulated("gfx1100", &[], || assert_works(&fails("__asm__ volatile(\"s_trap 9\")", &["culprit hit a trap"])));
}

#[test]
fn an_illegal_instruction_fails_its_command_and_the_queue_goes_on() {
    simulated("gfx1100", &[], || {
        assert_works(&fails("__asm__ volatile(\".long 0xffffffff\")", &["kernel culprit ran an illegal instruction"]));
    });
}

on_machines! { || assert_lost(&fails("__asm__ volatile(\"s_trap 2\")", &["hit a trap", "kernel culprit"]));
    a_trap_ends_in_an_error_on_a_kernel_too_old_to_report_it: "gfx1100,abi=11";
    a_trap_ends_in_an_error_with_firmware_too_old_to_report_it: "gfx1100,firmware=old";
}

fn faults_name_their_lines() {
    fails_when_built_with(
        "-g",
        "a[0] = 1;\n\n if (a[1] != 7) __builtin_trap();\n a[2] = 3",
        &["aborted on gfx", ", at <source>:3"],
    );
    fails_when_built_with(
        "-g",
        "a[0] = 1;\n __asm__ volatile(\".long 0xffffffff\");\n a[2] = 3",
        &["illegal", "<source>:2"],
    );
    // The place of an earlier fault does not linger.
    fails("__builtin_trap()", &["aborted"]);
    assert!(!HEARD.lock().unwrap().contains("<source>"));
    fails_when_built_with("-g", "if (a[0] != 7)\n a[(1 << 18) + 5] = 1", &["past the end", ", near <source>:2"]);
}

on_machines! { faults_name_their_lines;
    a_fault_names_its_source_line_on_gfx90c: "gfx90c";
    a_fault_names_its_source_line_on_gfx942: "gfx942";
    a_fault_names_its_source_line_on_gfx1030: "gfx1030";
    a_fault_names_its_source_line_on_gfx1201: "gfx1201";
    a_fault_names_its_source_line_in_wave64: "gfx1100", "AMDOCL_GPU_WAVE_SIZE" = "64";
}

/// The simulator finds the line through the list of code objects that the driver publishes for debuggers.
#[test]
fn the_simulator_names_the_source_line_of_a_page_fault() {
    let output = simulated("gfx1100", &[], || {
        // Kernels that come and go must leave the list whole.
        let session = Session::new();
        let mut kernels = Vec::from_iter((1..6).map(|words| crate::spill_kernel(&session, 100 * words)));
        [3, 0, 2].into_iter().for_each(|index| drop(kernels.remove(index)));
        fails_when_built_with("-g", "if (a[0] != 7)\n\n\n a[(1 << 18) + 5] = 1", &["memory fault"]);
    });
    crate::assert_said(output, &["bad write", "(<source>:4)"]);
}

on_machines! { || assert_works(&fails("__asm__ volatile(\"s_trap 3\")", &["culprit hit a trap"]));
    a_debug_trap_is_left_to_a_debugger_on_gfx942: "gfx942,debugger=on";
    a_debug_trap_is_left_to_a_debugger_on_gfx1030: "gfx1030,debugger=on";
    a_debug_trap_is_left_to_a_debugger_on_gfx1201: "gfx1201,debugger=on";
}

on_machines! { || assert_lost(&fails("a[(1 << 18) + 5] = 1", &["0 bytes past the end of a buffer"]));
    a_page_fault_is_not_taken_for_a_trap_on_an_old_kernel: "gfx1100,abi=11";
}

#[test]
fn a_debug_trap_resumes() {
    simulated("gfx1100", &[], || {
        let session = Session::new();
        let source = "kernel void k(global uint *a) { a[0] = 1; __asm__ volatile(\"s_trap 3\"); a[1] = 2; }";
        let buffer = session.zeroed::<u32>(2);
        session.run(&session.build(source, "").kernel("k"), &[&buffer], &[1], None);
        assert_eq!(session.read(&buffer), [1, 2]);
    });
}

#[test]
fn a_memory_fault_names_kernel_and_place_and_loses_the_gpu() {
    simulated("gfx1100", &[], || {
        let phrases = ["memory fault on gfx1100", "0 bytes past the end of a buffer at 0x", "kernel culprit"];
        assert_lost(&fails("a[(1 << 18) + 5] = 1", &phrases));
    });
}

// Loading the kernel takes one dispatch.
on_machines! { || assert_lost(&fails("*a = 1", &["gfx1100 was reset", "culprit"]));
    a_reset_fails_the_work_and_loses_the_gpu: "gfx1100,inject=reset@2", "AMDOCL_GPU_SELF_TEST" = "0";
    a_reset_is_noticed_before_linux_6_8: "gfx1100,linux=6.1,abi=11,inject=reset@2", "AMDOCL_GPU_SELF_TEST" = "0";
}

#[test]
fn a_fault_on_one_gpu_leaves_the_other_working() {
    simulated("gfx1100,gfx1101", &[], || {
        let other = Session::on(Device::all(crate::support::cl::CL_DEVICE_TYPE_GPU).remove(1));
        assert_works(&other);
        fails("a[1 << 18] = 1", &["memory fault on gfx1100"]);
        assert_works(&other);
    });
}

#[test]
fn a_gpu_that_has_heard_of_the_reset_of_another_goes_back_to_sleep_and_still_hears_its_own_fault() {
    simulated("gfx1100,gfx1101,inject=reset@20", &[("AMDOCL_GPU_SELF_TEST", "0")], || {
        let (first, other) =
            (Session::new(), Session::on(Device::all(crate::support::cl::CL_DEVICE_TYPE_GPU).remove(1)));
        let idle = |session: &Session| session.build("kernel void idle() {}", "").kernel("idle");
        first.queue.launch(&idle(&first), &[1], &[]).wait();
        let kernel = idle(&other);
        assert!((0..20).any(|_| other.queue.launch(&kernel, &[1], &[]).try_wait().is_err()));
        eventually(|| {
            let before = counter("waits");
            std::thread::sleep(std::time::Duration::from_millis(300));
            counter("waits") == before
        });
        fails("a[1 << 18] = 1", &["memory fault on gfx1100"]);
    });
}

#[test]
fn a_fault_in_a_replay_names_the_kernel_if_it_is_profiled_and_otherwise_the_candidates() {
    simulated("gfx1100", &[], || {
        let device = Device::gpu();
        let context = Context::with_callback(&device, hear);
        let session = Session { queue: context.queue(&device, 0), context, device };
        let profiled = session.context.queue(&session.device, crate::support::cl::CL_QUEUE_PROFILING_ENABLE);
        let data = session.buffer(&[1u32]);
        let step = fold_kernel(&session, &data, 0);
        let culprit =
            session.build("kernel void culprit(global uint *a) { if (*a) __builtin_trap(); }", "").kernel("culprit");
        culprit.set_all(&[&data]);
        let buffer = CommandBuffer::of(&session.queue, |buffer| {
            for kernel in [&step, &culprit, &step] {
                buffer.launch(kernel, 1);
            }
        });
        for (queue, phrase) in [
            (&session.queue, "kernel fold or culprit of a command buffer aborted"),
            (&profiled, "kernel culprit aborted"),
        ] {
            assert!(buffer.enqueue(queue).try_wait().is_err());
            eventually(|| HEARD.lock().unwrap().contains(phrase));
        }
        // The packets outlive the hardware queue that they first ran on.
        session.queue.write(&data, 0, &[0]);
        buffer.enqueue(&session.queue).wait();
    });
}

#[test]
fn what_a_kernel_printed_before_it_aborted_is_not_lost_and_printing_goes_on() {
    let output = simulated("gfx1100", &[], || {
        let session = fails(r#"if (get_global_id(0) == 5) { printf("<why>"); __builtin_trap(); }"#, &["aborted"]);
        session.run(&session.build(r#"kernel void k() { printf("<later>"); }"#, "").kernel("k"), &[], &[1], None);
    });
    output.inspect(|output| assert!(String::from_utf8_lossy(&output.stdout).contains("<why><later>"), "{output:?}"));
}
