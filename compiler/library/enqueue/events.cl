// Device events. A function that is given an invalid one does nothing.

#include "nursery.h"

Handle create(void) __asm("_Z17create_user_eventv");
Handle create(void) { return new_event(CL_SUBMITTED); }

bool is_valid(Handle event) __asm("_Z14is_valid_event12ocl_clkevent");
bool is_valid(Handle event) { return is_live(event); }

void retain(Handle event) __asm("_Z12retain_event12ocl_clkevent");
void retain(Handle event) {
    if (is_live(event)) UPDATE(fetch_add, &event_of(event)->references, 1);
}

void release_if_live(Handle event) __asm("_Z13release_event12ocl_clkevent");
void release_if_live(Handle event) {
    if (is_live(event)) release(event);
}

void set_status(Handle event, int status) __asm("_Z21set_user_event_status12ocl_clkeventi");
void set_status(Handle event, int status) {
    if (!is_live(event) || event_of(event)->status != CL_SUBMITTED || status > CL_COMPLETE) return;
    event_of(event)->status = status;
    note_change(event);
}

void capture(Handle handle, int name, global ulong *times)
    __asm("_Z28capture_event_profiling_info12ocl_clkeventiPU3AS1v");
void capture(Handle handle, int name, global ulong *times) {
    if (!is_live(handle) || name != CLK_PROFILING_COMMAND_EXEC_TIME) return;
    global Event *event = event_of(handle);
    if (event->status <= CL_COMPLETE) {
        times[0] = event->times[0];
        times[1] = event->times[1];
    } else {
        event->capture = times;
        note_change(handle);
    }
}
