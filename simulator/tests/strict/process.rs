//! The simulator as a guest in a process.

use crate::client::*;
use crate::harness::passes;
use crate::support;

#[test]
fn failure_19_fork() {
    passes("", || {
        let gpu = Gpu::open();
        let queue = Queue::new(&gpu);
        queue.run(Packet::of_type(3));
        // SAFETY: the child leaves by `_exit`, and glibc's allocator is usable after a fork.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let refused = gpu.ioctl(0x01, [0]) == Err(libc::EBADF);
                Queue::new(&Gpu::open()).run(Packet::of_type(3));
                libc::_exit(if refused { 42 } else { 1 });
            }
            let mut status = 0;
            libc::waitpid(child, &mut status, 0);
            assert_eq!(libc::WEXITSTATUS(status), 42);
        }
        queue.run(Packet::of_type(3));
    });
}

#[test]
fn failure_19_another_runtime_in_the_process() {
    passes("", || {
        let gpu = Gpu::open();
        assert_eq!(Gpu::open_node(1).err(), Some(libc::EBUSY));
        assert_eq!([gpu.enable_runtime(), gpu.enable_runtime()], [Ok(()), Err(libc::EBUSY)]);
        gpu.first_signal_event();
        assert_eq!(gpu.event(0, gpu.buffer(0x8000, COHERENT).handle), Err(libc::EINVAL));
    });
    passes("", || {
        let gpu = Gpu::open();
        Queue::new(&gpu);
        assert_eq!(gpu.enable_runtime(), Err(libc::EEXIST));
    });
    passes("inject=busy", || assert_eq!(Gpu::open_node(1).err(), Some(libc::EBUSY)));
}

#[test]
fn devices_can_be_forbidden() {
    passes("inject=open", || assert_eq!(Gpu::open_node(1).err(), Some(libc::EACCES)));
    passes("gfx1100,gfx1030,inject=render@1", || {
        assert_eq!([1, 2].map(|node| Gpu::open_node(node).err()), [Some(libc::EACCES), None]);
    });
}

#[test]
fn the_gpu_starts_with_its_first_queue_and_sleeps_when_idle() {
    passes("", || {
        let engine = || {
            let mut threads = std::fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
            threads.find(|thread| std::fs::read_to_string(thread.join("comm")).unwrap() == "amdocl-sim\n")
        };
        let gpu = Gpu::open();
        assert_eq!(engine(), None);
        Queue::new(&gpu).run(Packet::of_type(3));
        let status = engine().unwrap().join("status");
        eventually(|| std::fs::read_to_string(&status).unwrap().contains("S (sleeping)"));
    });
}

#[test]
fn options_are_read_only_by_programs_that_look_for_a_gpu() {
    assert_eq!(support::succeed(support::simulated("nonsense", "cat").arg("/dev/null")), "");
    let output = support::simulated("nonsense", "ls").arg(TOPOLOGY).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(support::text(&output).contains("'nonsense' is not one of gfx900"));
    let nodes = support::succeed(support::simulated("gfx906,gfx1201", "ls").arg(format!("{TOPOLOGY}/nodes")));
    assert_eq!(nodes, "0\n1\n2\n");
}

#[test]
fn a_process_may_exit_while_a_kernel_runs() {
    passes("", || {
        let gpu = Gpu::open();
        let (queue, flag) = (Queue::new(&gpu), gpu.page(COHERENT));
        queue.submit(Packet::dispatch(&gpu, gpu.kernel("spin"), flag, flag, 1));
        eventually(|| queue.read_index() == 1);
    });
}
