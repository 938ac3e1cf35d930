//! Recorded commands as prebuilt packets.
//!
//! Their arguments are written once, to memory of their own. A replay only copies the packets to the ring and rings one
//! doorbell. The last packet alone has a signal, unless the replay is profiled: timestamps go to signals.

use std::sync::Arc;

use smallvec::SmallVec;

use super::batch::Batch;
use super::blit::Blit;
use super::constants::ConstantBuffer;
use super::heap::Block;
use super::kfd::{Dispatch, Scope};
use super::launch::Launcher;
use super::open::Gpu;
use super::ring::{Named, Run};
use crate::device::{Command, Place, Replay, Result};

pub enum Plan {
    Packets(Prebuilt),
    /// The path to or from the host's memory is chosen each time.
    HostCopy {
        from: Place,
        to: Place,
        extent: [usize; 3],
    },
}

pub struct Prebuilt {
    gpu: &'static Gpu,
    packets: SmallVec<[Dispatch; 1]>,
    constants: SmallVec<[Arc<Block>; 2]>,
}

impl Plan {
    pub fn new(gpu: &'static Gpu, command: &Command<'_>) -> Result<Plan> {
        let mut prebuilt = Prebuilt { gpu, packets: SmallVec::new(), constants: SmallVec::new() };
        match *command {
            Command::Copy { from, to, extent } if from.on_host || to.on_host => {
                return Ok(Plan::HostCopy { from, to, extent });
            }
            Command::Copy { from, to, extent } => prebuilt.blit(from, to, extent)?,
            Command::Fill { address, bytes, pattern } => prebuilt.fill(address, bytes as u64, pattern)?,
            Command::FillRect { to, extent, pattern } => prebuilt.fill_rows(to, extent, &pattern)?,
            Command::Launch(ref launch) => prebuilt.launch(launch)?,
            Command::Call { .. } | Command::Replay(_) => unreachable!("the command cannot be recorded"),
        }
        Ok(Plan::Packets(prebuilt))
    }
}

impl Launcher for Prebuilt {
    type Sent = ();

    fn gpu(&self) -> &'static Gpu {
        self.gpu
    }

    fn constant_buffer(&mut self, bytes: u64) -> Result<ConstantBuffer> {
        let buffer = ConstantBuffer::apart(self.gpu, bytes)?;
        self.constants.push(buffer.chunk.clone());
        Ok(buffer)
    }

    /// Any queue may run the packet. No code needs to be told which: that is for traps on chips before gfx9.
    fn send(&mut self, _: &Arc<str>, make: impl FnOnce(u64) -> Dispatch) -> Result<()> {
        self.packets.push(make(0));
        Ok(())
    }
}

impl Batch<'_> {
    /// # Safety
    /// The replay and the memory that it names stay valid until the submission is done.
    pub unsafe fn replay(&mut self, replay: &Replay) -> Result<()> {
        let (release, notice, mut packets) = (self.release, self.notice, Vec::with_capacity(replay.commands.len()));
        for command in &replay.commands {
            match *command.plan.downcast_ref().expect("the command was prepared by this device") {
                Plan::Packets(ref prebuilt) => {
                    packets.extend(prebuilt.packets.iter().map(|packet| (packet, command.kernel.as_ref())));
                }
                Plan::HostCopy { from, to, extent } => {
                    self.send_run(&packets, replay, Scope::Agent)?;
                    packets.clear();
                    self.release = release;
                    // SAFETY: passed on to the caller.
                    unsafe { self.copy(from, to, extent) }?;
                    self.notice = notice;
                }
            }
        }
        self.send_run(&packets, replay, release)
    }

    fn send_run(&mut self, packets: &[Named<'_>], replay: &Replay, release: Scope) -> Result<()> {
        if packets.is_empty() {
            return Ok(());
        }
        self.wait_in_ring()?;
        let run = Run { packets, kernels: replay.kernels.as_ref(), release, notice: self.notice };
        let steps = self.stream.line.ring.push_run(self.gpu(), &run)?;
        if self.notice.timestamps {
            let named = packets.iter().zip(&steps).filter_map(|(&(_, name), step)| Some((name?.clone(), step.clone())));
            self.submission.kernels.extend(named);
        }
        self.submission.steps.extend(steps);
        Ok(())
    }
}
