//! All that it takes to compile a kernel again, for facts that only its launches tell.

use std::sync::Arc;

use amdocl_abi::kernel::KernelCode;
use amdocl_abi::program::Program;
use amdocl_abi::protocol::{Job, Product, Reply};
use amdocl_abi::target::Target;
use amdocl_abi::variant::Variant;

use super::with_sources;
use crate::reserve::require_room_for;

pub struct Recipe {
    pub target: Target,
    pub program: Arc<dyn AsRef<Program> + Send + Sync>,
    /// Present if there is a trace.
    pub program_id: Option<Arc<str>>,
    pub kernel: String,
}

impl Recipe {
    /// Blocks until the compiler is done. The error is its log.
    pub fn make(&self, variant: Variant) -> Result<KernelCode, String> {
        self.code_in(super::run(&self.target, self.job(variant)?))
    }

    /// Starts on `variant` on a spare core, for a later call of [`Recipe::make`].
    pub fn start(&self, variant: Variant) {
        if let Ok(job) = self.job(variant) {
            let target = self.target.clone();
            super::in_spare_time(move || drop(super::run_ahead(&target, job)));
        }
    }

    pub fn find_cached(&self, variant: Variant) -> Option<KernelCode> {
        self.code_in(super::find_cached(&self.target, &self.job(variant).ok()?)?).ok()
    }

    fn job(&self, variant: Variant) -> Result<Job, String> {
        let ir = &(*self.program).as_ref().ir;
        require_room_for(ir.bitcode.len()).map_err(|error| error.to_string())?;
        Ok(Job::Specialize { program: ir.clone(), kernel: self.kernel.clone(), variant })
    }

    fn code_in(&self, reply: Reply) -> Result<KernelCode, String> {
        match reply.product {
            Some(Product::Kernel(code)) => Ok(with_sources(&code, &(*self.program).as_ref().sources).into_owned()),
            _ => Err(reply.log),
        }
    }
}
