//! Samplers. A kernel gets one as a plain value, so nothing has to keep it alive.

use std::sync::Arc;

use amdocl_abi::image::sampler;
use opencl_sys::*;

use crate::platform::object::Kind;
use crate::platform::{Context, Header, Object, Result};

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub sampling: Sampling,
    /// As the application gave them.
    pub properties: Vec<cl_sampler_properties>,
    pub context: Arc<Context>,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    pub normalized: cl_bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    pub level_filter: cl_filter_mode,
    pub least_detail: f32,
    pub greatest_detail: f32,
}

impl Default for Sampling {
    fn default() -> Sampling {
        Sampling {
            normalized: CL_TRUE,
            addressing: CL_ADDRESS_CLAMP,
            filter: CL_FILTER_NEAREST,
            level_filter: CL_FILTER_NEAREST,
            least_detail: 0.0,
            greatest_detail: f32::MAX,
        }
    }
}

// SAFETY: `repr(C)` with the header first, and only `Sampler::new` makes one.
unsafe impl Object for Sampler {
    const KIND: Kind = Kind::Sampler;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Sampler {
    pub fn new(
        context: &Arc<Context>,
        sampling: Sampling,
        properties: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Sampler>> {
        let Sampling { normalized, addressing, filter, level_filter, .. } = sampling;
        for (name, value, valid, rule) in [
            ("`normalized_coords`", normalized, CL_FALSE..=CL_TRUE, "CL_TRUE or CL_FALSE"),
            ("`addressing_mode`", addressing, CL_ADDRESS_NONE..=CL_ADDRESS_MIRRORED_REPEAT, "one of CL_ADDRESS_*"),
            ("`filter_mode`", filter, CL_FILTER_NEAREST..=CL_FILTER_LINEAR, "one of CL_FILTER_*"),
            (
                "CL_SAMPLER_MIP_FILTER_MODE_KHR",
                level_filter,
                CL_FILTER_NEAREST..=CL_FILTER_LINEAR,
                "one of CL_FILTER_*",
            ),
        ] {
            ensure!(valid.contains(&value), CL_INVALID_VALUE, "{name} is {value:#x}, not {rule}");
        }
        Ok(Arc::new(Sampler { header: Header::new::<Sampler>(), sampling, properties, context: context.clone() }))
    }

    /// The value of a kernel argument.
    pub fn bits(&self) -> u64 {
        let Sampling { normalized, addressing, filter, level_filter, least_detail, greatest_detail } = self.sampling;
        (if normalized == CL_TRUE { sampler::NORMALIZED } else { 0 })
            | u64::from(addressing - CL_ADDRESS_NONE) << sampler::ADDRESSING_SHIFT
            | if filter == CL_FILTER_LINEAR { sampler::LINEAR } else { sampler::NEAREST }
            | if level_filter == CL_FILTER_LINEAR { sampler::BLENDS_LEVELS } else { 0 }
            | sampler::detail_bounds(least_detail, greatest_detail)
    }
}
