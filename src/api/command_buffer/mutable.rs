//! Updating and querying recorded launches.

use crate::api::kernel::set_argument;
use crate::api::launch::read_sizes;
use crate::api::prelude::*;
use crate::api::svm::{set_exec_info, set_pointer};
use crate::platform::{CommandBuffer, Draft, MutableDispatch};

pub const FIELDS: cl_mutable_dispatch_fields_khr = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

pub(super) const ASSERTS: cl_mutable_dispatch_asserts_khr = CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;

pub unsafe extern "C" fn clUpdateMutableCommandsKHR(
    buffer: cl_command_buffer_khr,
    count: cl_uint,
    types: *const cl_command_buffer_update_type_khr,
    configs: *const *const cl_mutable_dispatch_config_khr,
) -> cl_int {
    status(buffer, || {
        CommandBuffer::from_handle(buffer)?.update(|drafts| {
            let (types, configs) = (list("config_types", types, count)?, list("configs", configs, count)?);
            for (index, (&kind, config)) in types.iter().zip(configs).enumerate() {
                let is_known = kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
                ensure!(is_known, CL_INVALID_VALUE, "`config_types[{index}]` is the unknown type {kind}");
                let config = config.as_ref().ok_or_else(|| error!(CL_INVALID_VALUE, "`configs[{index}]` is NULL"))?;
                let dispatch = MutableDispatch::from_handle(config.command)?;
                edit(drafts.of(&dispatch)?, dispatch.fields, config)?;
            }
            Ok(())
        })
    })
}

unsafe fn edit(
    Draft { kernel, range, .. }: &mut Draft,
    fields: cl_mutable_dispatch_fields_khr,
    config: &cl_mutable_dispatch_config_khr,
) -> Result<()> {
    let dimensions = range.dimensions;
    ensure!(
        config.work_dim == 0 || config.work_dim == dimensions,
        CL_INVALID_OPERATION,
        "`work_dim` must stay {dimensions}"
    );
    let offset = read_sizes(dimensions, config.global_work_offset, 0);
    let [size, group_size] =
        [config.global_work_size, config.local_work_size].map(|sizes| read_sizes(dimensions, sizes, 1));
    for (is_given, field, name) in [
        (offset.is_some(), CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, "`global_work_offset`"),
        (size.is_some(), CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, "`global_work_size`"),
        (group_size.is_some(), CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, "`local_work_size`"),
        (
            config.num_args > 0 || config.num_svm_args > 0,
            CL_MUTABLE_DISPATCH_ARGUMENTS_KHR,
            "`arg_list` or `arg_svm_list`",
        ),
        (config.num_exec_infos > 0, CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, "`exec_info_list`"),
    ] {
        ensure!(
            !is_given || fields & field != 0,
            CL_INVALID_OPERATION,
            "{name} is not among the updatable fields of `command`"
        );
    }
    range.offset = offset.unwrap_or(range.offset);
    range.size = size.unwrap_or(range.size);
    range.group_size = group_size.or(range.group_size);
    for argument in list("arg_list", config.arg_list, config.num_args)? {
        set_argument(kernel, argument.arg_index, argument.arg_size, argument.arg_value)?;
    }
    for argument in list("arg_svm_list", config.arg_svm_list, config.num_svm_args)? {
        set_pointer(kernel, argument.arg_index, argument.arg_value, true)?;
    }
    for info in list("exec_info_list", config.exec_info_list, config.num_exec_infos)? {
        set_exec_info(kernel, info.param_name, info.param_value_size, info.param_value)?;
    }
    Ok(())
}

pub unsafe extern "C" fn clGetMutableCommandInfoKHR(
    command: cl_mutable_command_khr,
    name: cl_mutable_command_info_khr,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(command, capacity, value, size_ret, |out| {
        let dispatch = MutableDispatch::from_handle(command)?;
        let (buffer, range) = (dispatch.buffer()?, dispatch.range());
        let used = ..range.dimensions as usize;
        match name {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => out.put::<cl_command_queue>(buffer.queue.handle()),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => out.put::<cl_command_buffer_khr>(buffer.handle()),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => out.put::<cl_command_type>(CL_COMMAND_NDRANGE_KERNEL),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => out.put_all::<cl_command_properties_khr>(&dispatch.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => out.put::<cl_kernel>(dispatch.kernel.handle()),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => out.put::<cl_uint>(range.dimensions),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => out.put_all::<usize>(&range.offset[used]),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => out.put_all::<usize>(&range.size[used]),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => {
                out.put_all::<usize>(&range.group_size.unwrap_or_default()[used])
            }
            _ => unknown(name),
        }
    })
}
