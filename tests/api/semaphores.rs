//! Binary semaphores.

use crate::support::cl::*;
use crate::support::{Context, Device, Semaphore, Session};
use crate::{fold, fold_kernel};

#[test]
fn two_queues_take_turns_whether_a_wait_or_its_signal_is_enqueued_first() {
    let session = Session::new();
    let queues = [(); 2].map(|()| session.context.queue(&session.device, 0));
    let turns = [(); 2].map(|()| Semaphore::new(&session.context));
    let data = session.zeroed::<u32>(64);
    let kernels = [1, 2].map(|k| fold_kernel(&session, &data, k));
    turns[0].try_signal(&session.queue, &[]).unwrap();
    for player in [[0, 1].repeat(10), vec![1; 10], vec![0; 10]].concat() {
        turns[player].try_wait(&queues[player], &[]).unwrap();
        queues[player].launch(&kernels[player], &[64], &[]);
        turns[1 - player].try_signal(&queues[player], &[]).unwrap();
    }
    assert_eq!(queues[1].read(&data), [[1, 2].repeat(20).into_iter().fold(0, fold); 64]);
}

#[test]
fn the_payload_is_one_from_a_signal_to_its_wait() {
    let Session { context, queue, .. } = Session::new();
    let semaphore = Semaphore::new(&context);
    let gates = [(); 2].map(|()| context.user_event());
    let signal = semaphore.try_signal(&queue, &[&gates[0]]).unwrap();
    assert_eq!(semaphore.payload(), 0);
    gates[0].try_set_status(CL_COMPLETE).unwrap();
    signal.wait();
    assert_eq!(semaphore.payload(), 1);
    let wait = semaphore.try_wait(&queue, &[&gates[1]]).unwrap();
    assert_eq!(semaphore.payload(), 1);
    gates[1].try_set_status(CL_COMPLETE).unwrap();
    wait.wait();
    assert_eq!(semaphore.payload(), 0);
}

#[test]
fn a_wait_fails_when_its_signal_does_or_can_never_come() {
    let Session { context, queue, device } = Session::new();
    let (semaphore, gate) = (Semaphore::new(&context), context.user_event());
    let waits = [(); 2].map(|()| semaphore.try_wait(&queue, &[]).unwrap());
    semaphore.try_signal(&context.queue(&device, 0), &[&gate]).unwrap();
    gate.try_set_status(-1).unwrap();
    assert_eq!(waits[0].try_wait(), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
    assert_eq!(waits[1].status(), CL_QUEUED);
    drop(semaphore);
    assert_eq!(waits[1].try_wait(), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
}

#[test]
fn a_refused_call_leaves_the_semaphore_as_it_was() {
    let (Session { context, queue, device }, foreign) = (Session::new(), Session::new());
    let named = |devices: &[u64]| [&Semaphore::BINARY, &[0x2053][..], devices, &[0]].concat();
    let own = device.raw() as u64;
    for (properties, code) in [
        (vec![], CL_INVALID_VALUE),
        (vec![0x203d, 2], CL_INVALID_PROPERTY),
        (Semaphore::BINARY.repeat(2), CL_INVALID_PROPERTY),
        (named(&[]), CL_INVALID_DEVICE),
        (named(&[own, own]), CL_INVALID_DEVICE),
    ] {
        assert_eq!(Semaphore::try_new(&context, &properties).err(), Some(code));
    }
    let (semaphore, failed) = (Semaphore::try_new(&context, &named(&[own])).unwrap(), context.user_event());
    failed.try_set_status(-1).unwrap();
    semaphore.try_signal(&queue, &[]).unwrap().wait();
    assert_eq!(semaphore.try_wait(&foreign.queue, &[]), Err(CL_INVALID_CONTEXT));
    assert_eq!(semaphore.try_wait(&queue, &[&failed]), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
    assert_eq!(semaphore.payload(), 1);

    if device.is_gpu() {
        let both = Context::new(&[&device, &Device::cpu()]);
        assert_eq!(Semaphore::try_new(&both, &Semaphore::BINARY).err(), Some(CL_INVALID_PROPERTY));
        let semaphore = Semaphore::try_new(&both, &named(&[own])).unwrap();
        assert_eq!(semaphore.try_signal(&both.queue(&Device::cpu(), 0), &[]), Err(CL_INVALID_COMMAND_QUEUE));
    }
}
