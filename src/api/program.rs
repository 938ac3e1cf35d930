//! Creating, building and querying programs.

use amdocl_abi::program::Linkage;

use super::pointers::{check_has_callback, text};
use super::prelude::*;
use crate::platform::{Module, require_room};

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

pub unsafe extern "C" fn clCreateProgramWithSource(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    errcode_ret: *mut cl_int,
) -> cl_program {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        let mut source = Vec::new();
        for (index, &string) in filled_list("strings", strings, count)?.iter().enumerate() {
            ensure!(!string.is_null(), CL_INVALID_VALUE, "`strings[{index}]` is NULL");
            let length = if lengths.is_null() { 0 } else { *lengths.add(index) };
            let piece = if length == 0 { text(string) } else { std::slice::from_raw_parts(string.cast(), length) };
            if source.len() + piece.len() > source.capacity() {
                require_room("`strings`", source.len() + piece.len())?;
            }
            source.extend(piece);
            // A length from `sizeof` counts the terminator.
            while source.pop_if(|byte| *byte == 0).is_some() {}
        }
        Ok(Program::from_source(&context, source).into_handle())
    })
}

pub unsafe extern "C" fn clCreateProgramWithBinary(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    errcode_ret: *mut cl_int,
) -> cl_program {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        let devices = some_objects::<Device>("device_list", devices, count)?;
        context.check_has_all("device_list", &devices)?;
        let (lengths, binaries) = (list("lengths", lengths, count)?, list("binaries", binaries, count)?);
        let read = |index: usize| {
            ensure!(
                lengths[index] > 0 && !binaries[index].is_null(),
                CL_INVALID_VALUE,
                "`binaries[{index}]` is NULL, or `lengths[{index}]` is 0"
            );
            let bytes = std::slice::from_raw_parts(binaries[index], lengths[index]);
            Module::from_binary(&devices[index], Entry("binaries", index), bytes)
        };
        let modules: Vec<_> = (0..devices.len()).map(read).collect();
        if !statuses.is_null() {
            for (index, module) in modules.iter().enumerate() {
                store(statuses.add(index), module.as_ref().map_or_else(|error| error.code(), |_| CL_SUCCESS));
            }
        }
        Ok(Program::from_binaries(&context, devices, modules.into_iter().collect::<Result<_>>()?).into_handle())
    })
}

pub unsafe extern "C" fn clCreateProgramWithIL(
    context: cl_context,
    il: *const c_void,
    length: usize,
    errcode_ret: *mut cl_int,
) -> cl_program {
    created(context, errcode_ret, || {
        let context = Context::from_handle(context)?;
        ensure!(!il.is_null(), CL_INVALID_VALUE, "`il` is NULL");
        Ok(Program::from_il(&context, std::slice::from_raw_parts(il.cast(), length))?.into_handle())
    })
}

pub unsafe extern "C" fn clSetProgramSpecializationConstant(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(program, || {
        let program = Program::from_handle(program)?;
        let il = program.il().ok_or_else(|| error!(CL_INVALID_PROGRAM, "`program` was not made from SPIR-V"))?;
        il.set(id, size, || {
            ensure!(!value.is_null(), CL_INVALID_VALUE, "`spec_value` is NULL");
            Ok(std::slice::from_raw_parts(value.cast(), size).to_vec())
        })
    })
}

pub unsafe extern "C" fn clRetainProgram(program: cl_program) -> cl_int {
    status(program, || retain::<Program>(program))
}

pub unsafe extern "C" fn clReleaseProgram(program: cl_program) -> cl_int {
    status(program, || Program::release(program))
}

pub unsafe extern "C" fn clBuildProgram(
    program: cl_program,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    let mut finished = false;
    let code = status(program, || {
        let program = Program::from_handle(program)?;
        check_has_callback(notify.is_some(), user_data)?;
        let outcome = program.build(&objects("device_list", devices, device_count)?, text(options))?;
        finished = true;
        outcome
    });
    announce(finished.then_some(program), notify, user_data);
    code
}

pub unsafe extern "C" fn clCompileProgram(
    program: cl_program,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    header_names: *mut *const c_char,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    let mut finished = false;
    let code = status(program, || {
        let program = Program::from_handle(program)?;
        check_has_callback(notify.is_some(), user_data)?;
        let devices = objects("device_list", devices, device_count)?;
        let names = list("header_include_names", header_names, header_count)?;
        ensure!(
            !names.iter().any(|name| name.is_null()),
            CL_INVALID_VALUE,
            "an entry of `header_include_names` is NULL"
        );
        let names = names.iter().map(|&name| String::from_utf8_lossy(text(name)).into_owned());
        let headers: Vec<_> = names.zip(objects("input_headers", headers, header_count)?).collect();
        let outcome = program.compile(&devices, text(options), &headers)?;
        finished = true;
        outcome
    });
    announce(finished.then_some(program), notify, user_data);
    code
}

pub unsafe extern "C" fn clLinkProgram(
    context: cl_context,
    device_count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    user_data: *mut c_void,
    errcode_ret: *mut cl_int,
) -> cl_program {
    let mut linked = None;
    let code = status(context, || {
        let context = Context::from_handle(context)?;
        check_has_callback(notify.is_some(), user_data)?;
        let devices = objects("device_list", devices, device_count)?;
        let inputs = some_objects("input_programs", inputs, input_count)?;
        let (program, outcome) = Program::link(&context, devices, text(options), &inputs)?;
        linked = Some(program.into_handle());
        outcome
    });
    store(errcode_ret, code);
    announce(linked, notify, user_data);
    linked.unwrap_or_default()
}

/// Builds run inside the call. The callback comes last of all, since it may release the program.
unsafe fn announce(finished: Option<cl_program>, notify: Notify, user_data: *mut c_void) {
    if let (Some(program), Some(notify)) = (finished, notify) {
        notify(program, user_data);
    }
}

pub unsafe extern "C" fn clGetProgramInfo(
    program: cl_program,
    name: cl_program_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(program, capacity, value, size_ret, |out| {
        let program = Program::from_handle(program)?;
        match name {
            CL_PROGRAM_REFERENCE_COUNT => out.put::<cl_uint>(program.reference_count()),
            CL_PROGRAM_CONTEXT => out.put::<cl_context>(program.context.handle()),
            CL_PROGRAM_NUM_DEVICES => out.put::<cl_uint>(program.devices.len() as cl_uint),
            CL_PROGRAM_DEVICES => out.put_handles(&program.devices),
            CL_PROGRAM_SOURCE => out.put_text(program.source().unwrap_or_default()),
            CL_PROGRAM_IL => out.put_all::<u8>(program.il().map_or(&[], |il| &il.bytes)),
            CL_PROGRAM_BINARY_SIZES => {
                let modules = program.modules();
                out.put_all::<usize>(&binaries(&modules)?.iter().map(|bytes| bytes.len()).collect::<Vec<_>>())
            }
            // The application passes pointers, and the answer goes where they point.
            CL_PROGRAM_BINARIES => {
                let modules = program.modules();
                let binaries = binaries(&modules)?;
                out.put_with(binaries.len() * size_of::<*mut u8>(), |pointers| {
                    for (index, bytes) in binaries.iter().enumerate() {
                        let target = pointers.cast::<*mut u8>().add(index).read_unaligned();
                        if !target.is_null() {
                            target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                        }
                    }
                })
            }
            CL_PROGRAM_NUM_KERNELS => out.put::<usize>(program.kernel_names()?.len()),
            CL_PROGRAM_KERNEL_NAMES => out.put_text(program.kernel_names()?.join(";")),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                program.kernel_names().and_then(|_| out.put_bool(false))
            }
            _ => unknown(name),
        }
    })
}

fn binaries(modules: &[Option<Arc<Module>>]) -> Result<Vec<&[u8]>> {
    modules.iter().map(|module| module.as_deref().map_or(Ok(&[][..]), Module::binary)).collect()
}

pub unsafe extern "C" fn clGetProgramBuildInfo(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    query(program, capacity, value, size_ret, |out| {
        let build = Program::from_handle(program)?.build_on(&*Device::from_handle(device)?)?;
        match name {
            CL_PROGRAM_BUILD_STATUS => out.put::<cl_build_status>(build.status),
            CL_PROGRAM_BUILD_OPTIONS => out.put_text(build.options),
            CL_PROGRAM_BUILD_LOG => out.put_text(build.log),
            CL_PROGRAM_BINARY_TYPE if build.module.as_ref().is_some_and(|module| module.spir().is_some()) => {
                out.put::<cl_program_binary_type>(CL_PROGRAM_BINARY_TYPE_INTERMEDIATE)
            }
            CL_PROGRAM_BINARY_TYPE => {
                out.put::<cl_program_binary_type>(match build.module.map(|module| module.linkage()) {
                    None => CL_PROGRAM_BINARY_TYPE_NONE,
                    Some(Linkage::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                    Some(Linkage::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                    Some(Linkage::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
                })
            }
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                out.put::<usize>(build.module.map_or(0, |module| module.program.variables.bytes as usize))
            }
            _ => unknown(name),
        }
    })
}
