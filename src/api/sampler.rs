//! Creating and querying samplers.

use super::prelude::*;
use crate::platform::image::{Sampler, Sampling};

pub unsafe extern "C" fn clCreateSampler(
    context: cl_context,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    errcode_ret: *mut cl_int,
) -> cl_sampler {
    created(context, errcode_ret, || {
        let sampling = Sampling { normalized, addressing, filter, ..Sampling::default() };
        Ok(Sampler::new(&*Context::from_handle(context)?, sampling, Vec::new())?.into_handle())
    })
}

pub unsafe extern "C" fn clCreateSamplerWithProperties(
    context: cl_context,
    list: *const cl_sampler_properties,
    errcode_ret: *mut cl_int,
) -> cl_sampler {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        let known = [
            CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE,
            CL_SAMPLER_FILTER_MODE,
            CL_SAMPLER_MIP_FILTER_MODE,
            CL_SAMPLER_LOD_MIN,
            CL_SAMPLER_LOD_MAX,
        ];
        let list =
            Properties::read("sampler_properties", list, &known.map(cl_sampler_properties::from), CL_INVALID_VALUE)?;
        let given = |name: cl_uint| list.get(name);
        let mode = |name, default| given(name).map_or(default, |value| value.try_into().unwrap_or(cl_uint::MAX));
        let bound = |name, default| given(name).map_or(default, |value| f32::from_bits(value as u32));
        let default = Sampling::default();
        let sampling = Sampling {
            normalized: mode(CL_SAMPLER_NORMALIZED_COORDS, default.normalized),
            addressing: mode(CL_SAMPLER_ADDRESSING_MODE, default.addressing),
            filter: mode(CL_SAMPLER_FILTER_MODE, default.filter),
            level_filter: mode(CL_SAMPLER_MIP_FILTER_MODE, default.level_filter),
            least_detail: bound(CL_SAMPLER_LOD_MIN, default.least_detail),
            greatest_detail: bound(CL_SAMPLER_LOD_MAX, default.greatest_detail),
        };
        Ok(Sampler::new(&context, sampling, list.words)?.into_handle())
    })
}

pub unsafe extern "C" fn clRetainSampler(sampler: cl_sampler) -> cl_int {
    status(sampler, || retain::<Sampler>(sampler))
}

pub unsafe extern "C" fn clReleaseSampler(sampler: cl_sampler) -> cl_int {
    status(sampler, || Sampler::release(sampler))
}

pub unsafe extern "C" fn clGetSamplerInfo(
    sampler: cl_sampler,
    name: cl_sampler_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(sampler, capacity, value, size_ret, |out| {
        let sampler = Sampler::from_handle(sampler)?;
        match name {
            CL_SAMPLER_REFERENCE_COUNT => out.put::<cl_uint>(sampler.reference_count()),
            CL_SAMPLER_CONTEXT => out.put::<cl_context>(sampler.context.handle()),
            CL_SAMPLER_NORMALIZED_COORDS => out.put::<cl_bool>(sampler.sampling.normalized),
            CL_SAMPLER_ADDRESSING_MODE => out.put::<cl_addressing_mode>(sampler.sampling.addressing),
            CL_SAMPLER_FILTER_MODE => out.put::<cl_filter_mode>(sampler.sampling.filter),
            CL_SAMPLER_MIP_FILTER_MODE => out.put::<cl_filter_mode>(sampler.sampling.level_filter),
            CL_SAMPLER_LOD_MIN => out.put::<cl_float>(sampler.sampling.least_detail),
            CL_SAMPLER_LOD_MAX => out.put::<cl_float>(sampler.sampling.greatest_detail),
            CL_SAMPLER_PROPERTIES => out.put_all::<cl_sampler_properties>(&sampler.properties),
            _ => unknown(name),
        }
    })
}
