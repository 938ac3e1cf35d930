//! Device events.

use crate::support::Session;
use crate::support::cl::*;
use crate::{default_queue, kernel, run};

#[test]
fn events_order_blocks_markers_and_descendants() {
    let source = "
        #define STEP(N) out[ID0] = out[ID0] * 10 + N
        kernel void k(global int *out) {
            size_t ID0 = ID;
            clk_event_t gate = create_user_event(), last;
            ENQUEUE(ONE, 1, &gate, &last, ^{ STEP(2); ENQUEUE(ONE, ^{ ENQUEUE(ONE, ^{ STEP(3); }); }); });
            clk_event_t both[2] = {last, gate};
            enqueue_marker(Q, 2, both, &last);
            ENQUEUE(ONE, 1, &last, NULL, ^{ STEP(4); });
            retain_event(gate);
            release_event(gate);
            ENQUEUE(ONE, ^{ STEP(1); set_user_event_status(gate, CL_COMPLETE); release_event(gate); });
            if (!is_valid_event(last) || last == gate || last == CLK_NULL_EVENT) STEP(9);
            if (is_valid_event(CLK_NULL_EVENT)) STEP(9);
            release_event(both[0]);
            release_event(last);
        }";
    assert_eq!(run(source, "", 40, 40), [1234; 40]);
}

#[test]
fn a_long_chain_of_events_runs_in_order() {
    let source = "kernel void k(global int *out) {
        clk_event_t gate = create_user_event(), last = gate, next;
        for (int i = 0; i < 20000; i++) {
            if (i % 1000) enqueue_marker(Q, 1, &last, &next);
            else ENQUEUE(ONE, 1, &last, &next, ^{ *out += *out == i / 1000; });
            if (i > 0) release_event(last);
            last = next;
        }
        set_user_event_status(gate, CL_COMPLETE);
    }";
    assert_eq!(run(source, "", 1, 1), [20]);
}

#[test]
fn times_are_captured_before_or_after_the_command() {
    let source = "
        global ulong times[4];
        kernel void k(global int *out) {
            clk_event_t events[2];
            for (int i = 0; i < 2; i++) ENQUEUE(ONE, 0, NULL, &events[i], ^{ ENQUEUE(ONE, ^{ out[4] = 1; }); });
            capture_event_profiling_info(events[0], CLK_PROFILING_COMMAND_EXEC_TIME, times);
            clk_event_t late = events[1];
            ENQUEUE(ONE, 2, events, NULL, ^{
                capture_event_profiling_info(late, CLK_PROFILING_COMMAND_EXEC_TIME, times + 2);
                for (int i = 0; i < 4; i++) out[i] = times[i] > (i % 2 ? times[i - 1] : 0);
            });
            release_event(events[0]);
        }";
    assert_eq!(run(source, "", 1, 5), [1; 5]);
}

#[test]
fn events_run_out_and_released_ones_serve_again() {
    let source = "
        void use_up(global int *count) {
            clk_event_t event = create_user_event();
            if (is_valid_event(event)) atomic_inc(count);
            release_event(event);
        }
        kernel void k(global int *out, uint most) {
            ENQUEUE(ndrange_1D(most + 10), ^{
                use_up(out);
                if (ID == 0) ENQUEUE(ndrange_1D(10), ^{ use_up(out + 1); });
            });
        }";
    let session = Session::new();
    let (_default, most) = (default_queue(&session), session.device.info::<u32>(CL_DEVICE_MAX_ON_DEVICE_EVENTS));
    assert_eq!(crate::results(&session, &kernel(&session, source, ""), &[&most], 1, 2), [most as i32, 10]);
}

#[test]
fn a_failed_or_forgotten_event_fails_the_command_and_the_queue_carries_on() {
    let source = "kernel void k(global int *out, int status) {
        clk_event_t gate = create_user_event(), first;
        ENQUEUE(ONE, 1, &gate, &first, ^{ out[0]++; });
        ENQUEUE(ONE, 1, &first, NULL, ^{ out[1]++; });
        ENQUEUE(ONE, ^{ out[2]++; });
        if (status <= 0) set_user_event_status(gate, status);
    }";
    let session = Session::new();
    let (_default, kernel, out) = (default_queue(&session), kernel(&session, source, ""), session.zeroed::<i32>(3));
    for (status, outcome, counts) in [
        (-7, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, [0, 0, 1]),
        (1, CL_OUT_OF_RESOURCES, [0, 0, 2]),
        (0i32, CL_COMPLETE, [1, 1, 3]),
    ] {
        kernel.set_all(&[&out, &status]);
        let event = session.queue.launch(&kernel, &[1], &[]);
        assert_eq!((event.try_wait().is_ok(), event.status()), (status == 0, outcome));
        assert_eq!(session.read(&out), counts);
    }
}
