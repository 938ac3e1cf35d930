//! The platform, devices, and the contexts that make everything else.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::cl::*;
use super::{Buffer, Context, Device, Event, Plain, Program, Queue, Result, check, create};

pub fn platform() -> cl_platform_id {
    super::process::select_driver();
    let mut platform = null_mut();
    check(unsafe { clGetPlatformIDs(1, &mut platform, null_mut()) }).expect("the loader finds the driver");
    platform
}

impl Device {
    pub fn all(kind: cl_device_type) -> Vec<Device> {
        let (mut handles, mut count) = ([null_mut(); 64], 0);
        match unsafe { clGetDeviceIDs(platform(), kind, 64, handles.as_mut_ptr(), &mut count) } {
            CL_DEVICE_NOT_FOUND => return Vec::new(),
            code => check(code).unwrap(),
        }
        handles[..count as usize].iter().map(|&handle| Device(handle)).collect()
    }

    pub fn cpu() -> Device {
        Device::all(CL_DEVICE_TYPE_CPU).pop().expect("a CPU device")
    }

    pub fn gpu() -> Device {
        Device::all(CL_DEVICE_TYPE_GPU).into_iter().next().expect("a GPU device")
    }

    pub fn under_test() -> Device {
        match std::env::var("TEST_DEVICE").as_deref() {
            Err(_) | Ok("cpu") => Device::cpu(),
            Ok("gpu") => Device::gpu(),
            Ok(other) => panic!("TEST_DEVICE is `cpu` or `gpu`, not `{other}`"),
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.info::<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU != 0
    }

    /// A size of sub-group that a kernel may require: 32, unless the device is a gfx9.
    pub fn sub_group_size(&self) -> usize {
        const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
        let sizes: Vec<usize> = self.try_info(CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap();
        if sizes == [64] { 64 } else { 32 }
    }

    /// `properties` come without the final 0.
    pub fn try_partition(&self, properties: &[isize]) -> Result<Vec<Device>> {
        let (properties, mut count) = ([properties, &[0]].concat(), 0);
        check(unsafe { clCreateSubDevices(self.0, properties.as_ptr(), 0, null_mut(), &mut count) })?;
        let mut handles = vec![null_mut(); count as usize];
        check(unsafe { clCreateSubDevices(self.0, properties.as_ptr(), count, handles.as_mut_ptr(), null_mut()) })?;
        Ok(handles.into_iter().map(Device).collect())
    }
}

impl Context {
    pub fn new(devices: &[&Device]) -> Context {
        let handles: Vec<_> = devices.iter().map(|device| device.0).collect();
        let count = handles.len() as cl_uint;
        Context(
            create(|code| unsafe { clCreateContext(null(), count, handles.as_ptr(), None, null_mut(), code) }).unwrap(),
        )
    }

    pub fn with_callback(
        device: &Device,
        callback: extern "C" fn(*const std::ffi::c_char, *const c_void, usize, *mut c_void),
    ) -> Context {
        let made = create(|code| unsafe { clCreateContext(null(), 1, &device.0, Some(callback), null_mut(), code) });
        Context(made.unwrap())
    }

    pub fn queue(&self, device: &Device, properties: cl_command_queue_properties) -> Queue {
        Queue(create(|code| unsafe { clCreateCommandQueue(self.0, device.0, properties, code) }).unwrap())
    }

    /// `properties` come with the final 0.
    pub fn try_queue(&self, device: &Device, properties: &[u64]) -> Result<Queue> {
        create(|code| unsafe { clCreateCommandQueueWithProperties(self.0, device.0, properties.as_ptr(), code) })
            .map(Queue)
    }

    /// The queue that `get_default_queue()` gives to kernels, for as long as it lives.
    pub fn default_device_queue(&self, device: &Device) -> Queue {
        let bits = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        self.try_queue(device, &[CL_QUEUE_PROPERTIES.into(), bits, 0]).unwrap()
    }

    pub fn try_pipe(&self, flags: cl_mem_flags, packet_bytes: u32, packets: u32) -> Result<Buffer<u8>> {
        let handle = create(|code| unsafe { clCreatePipe(self.0, flags, packet_bytes, packets, null(), code) })?;
        Ok(unsafe { Buffer::from_raw(handle, 0) })
    }

    pub fn buffer<T: Plain>(&self, content: &[T]) -> Buffer<T> {
        let (bytes, pointer) = (size_of_val(content), content.as_ptr().cast_mut().cast());
        let handle = create(|code| unsafe { clCreateBuffer(self.0, CL_MEM_COPY_HOST_PTR, bytes, pointer, code) });
        unsafe { Buffer::from_raw(handle.unwrap(), content.len()) }
    }

    /// A buffer with no initial content.
    pub fn try_buffer<T: Plain>(&self, flags: cl_mem_flags, len: usize) -> Result<Buffer<T>> {
        let handle = create(|code| unsafe { clCreateBuffer(self.0, flags, len * size_of::<T>(), null_mut(), code) })?;
        Ok(unsafe { Buffer::from_raw(handle, len) })
    }

    pub fn program(&self, source: impl AsRef<[u8]>) -> Program {
        let (text, length) = (source.as_ref().as_ptr().cast(), source.as_ref().len());
        Program(create(|code| unsafe { clCreateProgramWithSource(self.0, 1, &text, &length, code) }).unwrap())
    }

    pub fn try_program_from_binary(&self, device: &Device, binary: &[u8]) -> Result<Program> {
        let (bytes, length) = (binary.as_ptr(), binary.len());
        create(|code| unsafe { clCreateProgramWithBinary(self.0, 1, &device.0, &length, &bytes, null_mut(), code) })
            .map(Program)
    }

    pub fn try_program_from_il(&self, il: &[u8]) -> Result<Program> {
        create(|code| unsafe { clCreateProgramWithIL(self.0, il.as_ptr().cast(), il.len(), code) }).map(Program)
    }

    /// Panics with the log if the build fails.
    #[track_caller]
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        let program = self.program(source);
        if let Err(code) = program.try_build(options) {
            panic!("the build failed with {code}:\n{}", program.log());
        }
        program
    }

    pub fn user_event(&self) -> Event {
        Event(create(|code| unsafe { clCreateUserEvent(self.0, code) }).unwrap())
    }
}
