//! The order of commands within and between queues, and the coherence of what they touch.

use crate::support::cl::*;
use crate::support::*;
use crate::{FOLD, fold, fold_kernel, random};

const OUT_OF_ORDER: cl_command_queue_properties = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// Random commands on the parts of one buffer, on two queues of each device, ordered by nothing but their data hazards.
pub fn run_random_graph(devices: &[&Device], commands: usize, seed: u64) {
    const PARTS: usize = 6;
    const WORDS: usize = 32;
    let (context, mut random) = (Context::new(devices), random(seed));
    let queues: Vec<_> =
        devices.iter().flat_map(|device| [0, OUT_OF_ORDER].map(|mode| context.queue(device, mode))).collect();
    let (kernel, whole) = (context.build(FOLD, "").kernel("fold"), context.buffer(&[0u32; PARTS * WORDS]));
    let parts: Vec<_> = (0..PARTS).map(|part| whole.try_part(part * WORDS..(part + 1) * WORDS, 0).unwrap()).collect();
    let (mut model, mut gates) = ([0; PARTS], Vec::<Event>::new());
    // For each part: its last writer, and its readers since.
    let mut users: [Vec<Event>; PARTS] = std::array::from_fn(|_| vec![queues[0].marker(&[])]);

    for _ in 0..commands {
        let (queue, to, k) = (&queues[random(queues.len())], random(PARTS), random(1000) as u32);
        let (from, kind) = ((to + 1 + random(PARTS - 1)) % PARTS, random(20));
        let written = if kind == 0 { 0..PARTS } else { to..to + 1 };
        let mut waits = users[written.clone()].concat();
        if kind == 1 {
            gates.drain(..).for_each(|gate| gate.try_set_status(CL_COMPLETE).unwrap());
        } else if random(8) == 0 {
            gates.push(context.user_event());
            waits.extend(gates.last().cloned());
        }
        let mut waits: Vec<_> = waits.iter().collect();
        let event = match kind {
            1 => {
                queue.barrier(&waits);
                queue.mapped(&parts[to], CL_MAP_READ | CL_MAP_WRITE, |words| {
                    assert_eq!(words, [model[to]; WORDS]);
                    words.fill(k);
                });
                model[to] = k;
                queue.marker(&[])
            }
            2..5 => {
                model[to] = k;
                queue.fill(&parts[to], k, &waits)
            }
            5..11 => {
                model[to] = model[from];
                let writer = users[from][0].clone();
                waits.push(&writer);
                let copy = queue.copy(&parts[from], &parts[to], &waits);
                users[from].push(copy.clone());
                copy
            }
            _ => {
                written.clone().for_each(|part| model[part] = fold(model[part], k));
                kernel.set_all(&[if kind == 0 { &whole } else { &parts[to] }, &k]);
                queue.launch(&kernel, &[written.len() * WORDS], &waits)
            }
        };
        users[written].fill(vec![event]);
    }
    gates.iter().for_each(|gate| gate.try_set_status(CL_COMPLETE).unwrap());
    queues.iter().for_each(Queue::finish);
    for queue in &queues {
        assert_eq!(queue.read(&whole), model.map(|value| [value; WORDS]).as_flattened());
    }
}

#[test]
fn a_random_graph_keeps_its_order() {
    run_random_graph(&[&Device::under_test()], 600, 1);
}

#[test]
fn a_marker_follows_all_earlier_commands_and_a_barrier_stops_all_later_ones() {
    let session = Session::new();
    let queue = session.context.queue(&session.device, OUT_OF_ORDER);
    let (buffer, other) = (session.buffer(&[1u32; 64]), session.zeroed::<u32>(64));
    let (kernel, gate) = (fold_kernel(&session, &buffer, 2), session.context.user_event());
    queue.fill(&buffer, 5, &[&gate]);
    let marker = queue.marker(&[]);
    queue.fill(&other, 7, &[]).wait();
    queue.barrier(&[]);
    let launch = queue.launch(&kernel, &[64], &[]);
    assert_eq!((marker.status(), launch.status()), (CL_QUEUED, CL_QUEUED));
    gate.try_set_status(CL_COMPLETE).unwrap();
    queue.finish();
    assert_eq!((marker.status(), queue.read(&buffer)), (CL_COMPLETE, vec![fold(5, 2); 64]));
}

#[test]
fn a_long_chain_of_events_takes_no_stack() {
    let session = Session::on(Device::cpu());
    let (queue, gate) = (session.context.queue(&session.device, OUT_OF_ORDER), session.context.user_event());
    let last = (0..30_000).fold(gate.clone(), |previous, _| queue.marker(&[&previous]));
    gate.try_set_status(-1).unwrap();
    assert_eq!(last.try_wait(), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));
}

#[test]
fn threads_share_a_queue() {
    let session = Session::new();
    std::thread::scope(|scope| {
        for k in 0..4 {
            let session = &session;
            scope.spawn(move || {
                let buffer = session.zeroed::<u32>(64);
                let (kernel, mut expected) = (fold_kernel(session, &buffer, k), 0);
                for _ in 0..30 {
                    session.queue.launch(&kernel, &[64], &[]);
                    expected = fold(expected, k);
                    assert_eq!(session.read(&buffer), [expected; 64]);
                }
            });
        }
    });
}
