//! Handles that release themselves.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "every block is one OpenCL call on live handles and on slices passed with their own lengths"
)]

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{null, null_mut};

use super::cl::*;
use super::{Result, check, create, only, query, text};

/// Data that can cross to a device and back.
///
/// # Safety
/// Every bit pattern is a valid value.
pub unsafe trait Plain: Copy {
    fn zeroed() -> Self {
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($type:ty)*) => { $(unsafe impl Plain for $type {})* };
}
plain!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize f32 f64 *mut c_void);
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

macro_rules! object {
    ($name:ident, $retain:ident, $release:ident, $info:ident) => {
        #[derive(Debug, PartialEq, Eq)]
        pub struct $name(*mut c_void);

        unsafe impl Send for $name {}
        unsafe impl Sync for $name {}

        impl $name {
            /// # Safety
            /// `handle` has this type, and the caller gives up a reference to it.
            pub unsafe fn from_raw(handle: *mut c_void) -> $name {
                $name(handle)
            }

            pub fn raw(&self) -> *mut c_void {
                self.0
            }

            pub fn try_info<T: Plain>(&self, name: cl_uint) -> Result<Vec<T>> {
                query(|size, value, size_ret| unsafe { $info(self.0, name, size, value, size_ret) })
            }

            pub fn info<T: Plain>(&self, name: cl_uint) -> T {
                only(self.try_info(name).unwrap())
            }

            pub fn info_text(&self, name: cl_uint) -> String {
                text(self.try_info(name).unwrap())
            }
        }

        impl Clone for $name {
            fn clone(&self) -> $name {
                check(unsafe { $retain(self.0) }).unwrap();
                $name(self.0)
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                let released = check(unsafe { $release(self.0) });
                assert!(released.is_ok() || std::thread::panicking(), "{released:?}");
            }
        }
    };
}

object!(Device, clRetainDevice, clReleaseDevice, clGetDeviceInfo);
object!(Context, clRetainContext, clReleaseContext, clGetContextInfo);
object!(Queue, clRetainCommandQueue, clReleaseCommandQueue, clGetCommandQueueInfo);
object!(Memory, clRetainMemObject, clReleaseMemObject, clGetMemObjectInfo);
object!(Program, clRetainProgram, clReleaseProgram, clGetProgramInfo);
object!(Kernel, clRetainKernel, clReleaseKernel, clGetKernelInfo);
object!(Event, clRetainEvent, clReleaseEvent, clGetEventInfo);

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

    pub fn buffer<T: Plain>(&self, content: &[T]) -> Buffer<T> {
        let (bytes, pointer) = (size_of_val(content), content.as_ptr().cast_mut().cast());
        let handle = create(|code| unsafe { clCreateBuffer(self.0, CL_MEM_COPY_HOST_PTR, bytes, pointer, code) });
        Buffer { memory: Memory(handle.unwrap()), len: content.len(), element: PhantomData }
    }

    /// A buffer with no initial content.
    pub fn try_buffer<T: Plain>(&self, flags: cl_mem_flags, len: usize) -> Result<Buffer<T>> {
        let handle = create(|code| unsafe { clCreateBuffer(self.0, flags, len * size_of::<T>(), null_mut(), code) })?;
        Ok(Buffer { memory: Memory(handle), len, element: PhantomData })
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

    /// Panics with the log if the build fails.
    #[track_caller]
    pub fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        super::process::build_for_chips(source.as_ref(), options);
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

/// A memory object that holds `len` values.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    pub memory: Memory,
    pub len: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// # Safety
    /// `handle` is a buffer of `len` values, and the caller gives up a reference to it.
    pub unsafe fn from_raw(handle: cl_mem, len: usize) -> Buffer<T> {
        Buffer { memory: Memory(handle), len, element: PhantomData }
    }

    pub fn raw(&self) -> cl_mem {
        self.memory.0
    }

    pub fn try_part(&self, elements: Range<usize>, flags: cl_mem_flags) -> Result<Buffer<T>> {
        let region = [elements.start * size_of::<T>(), elements.len() * size_of::<T>()];
        let handle = create(|code| unsafe {
            clCreateSubBuffer(self.raw(), flags, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast(), code)
        })?;
        Ok(Buffer { memory: Memory(handle), len: elements.len(), element: PhantomData })
    }
}

impl Program {
    pub fn try_build(&self, options: &str) -> Result<()> {
        let options = CString::new(options).unwrap();
        check(unsafe { clBuildProgram(self.0, 0, null(), options.as_ptr(), None, null_mut()) })
    }

    /// Asks about the program's first device.
    pub fn build_info<T: Plain>(&self, name: cl_program_build_info) -> Vec<T> {
        let device = self.try_info(CL_PROGRAM_DEVICES).unwrap()[0];
        query(|size, value, size_ret| unsafe { clGetProgramBuildInfo(self.0, device, name, size, value, size_ret) })
            .unwrap()
    }

    pub fn log(&self) -> String {
        text(self.build_info(CL_PROGRAM_BUILD_LOG))
    }

    /// The binary of a program with one device.
    pub fn binary(&self) -> Vec<u8> {
        let mut bytes = vec![0u8; self.info(CL_PROGRAM_BINARY_SIZES)];
        let mut pointer = bytes.as_mut_ptr();
        check(unsafe { clGetProgramInfo(self.0, CL_PROGRAM_BINARIES, 8, (&raw mut pointer).cast(), null_mut()) })
            .unwrap();
        bytes
    }

    pub fn try_kernel(&self, name: &str) -> Result<Kernel> {
        let name = CString::new(name).unwrap();
        create(|code| unsafe { clCreateKernel(self.0, name.as_ptr(), code) }).map(Kernel)
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        match self.try_kernel(name) {
            Ok(kernel) => kernel,
            Err(code) => panic!("creating `{name}` failed with {code}:\n{}", self.log()),
        }
    }
}

/// A value, a [`Buffer`] or a [`Local`].
pub trait Argument {
    fn size_and_value(&self) -> (usize, *const c_void);
}

/// A `local` argument of this many bytes.
pub struct Local(pub usize);

impl<T: Plain> Argument for T {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (size_of::<T>(), std::ptr::from_ref(self).cast())
    }
}

impl<T> Argument for Buffer<T> {
    fn size_and_value(&self) -> (usize, *const c_void) {
        self.memory.0.size_and_value()
    }
}

impl Argument for Local {
    fn size_and_value(&self) -> (usize, *const c_void) {
        (self.0, null())
    }
}

impl Kernel {
    pub fn try_set(&self, index: u32, argument: &dyn Argument) -> Result<()> {
        let (size, value) = argument.size_and_value();
        check(unsafe { clSetKernelArg(self.0, index, size, value) })
    }

    #[track_caller]
    pub fn set_all(&self, arguments: &[&dyn Argument]) {
        for (index, argument) in (0..).zip(arguments) {
            assert_eq!(self.try_set(index, *argument), Ok(()), "argument {index}");
        }
    }

    pub fn group_info<T: Plain>(&self, device: &Device, name: cl_kernel_work_group_info) -> T {
        let ask =
            |size, value, size_ret| unsafe { clGetKernelWorkGroupInfo(self.0, device.0, name, size, value, size_ret) };
        only(query(ask).unwrap())
    }
}

impl Queue {
    /// Makes an enqueue call. `call` gets its last three arguments.
    pub fn try_enqueue(
        &self,
        after: &[&Event],
        call: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Result<Event> {
        let (waits, mut event) = (after.iter().map(|event| event.0).collect::<Vec<_>>(), null_mut());
        check(call(waits.len() as cl_uint, if waits.is_empty() { null() } else { waits.as_ptr() }, &mut event))?;
        Ok(Event(event))
    }

    pub fn try_launch(
        &self,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        after: &[&Event],
    ) -> Result<Event> {
        assert!([offset, local].iter().flatten().all(|sizes| sizes.len() == global.len()));
        let [offset, local] = [offset, local].map(|sizes| sizes.map_or(null(), <[usize]>::as_ptr));
        let (dimensions, global) = (global.len() as cl_uint, global.as_ptr());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueNDRangeKernel(self.0, kernel.0, dimensions, offset, global, local, count, waits, event)
        })
    }

    #[track_caller]
    pub fn launch(&self, kernel: &Kernel, global: &[usize], after: &[&Event]) -> Event {
        self.try_launch(kernel, None, global, None, after).unwrap()
    }

    pub fn try_read<T: Plain>(&self, buffer: &Buffer<T>, after: &[&Event]) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); buffer.len];
        let (bytes, pointer) = (size_of_val(&*values), values.as_mut_ptr().cast());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueReadBuffer(self.0, buffer.raw(), CL_TRUE, 0, bytes, pointer, count, waits, event)
        })?;
        Ok(values)
    }

    #[track_caller]
    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.try_read(buffer, &[]).unwrap()
    }

    /// Blocks. `first` counts elements.
    #[track_caller]
    pub fn write<T: Plain>(&self, buffer: &Buffer<T>, first: usize, values: &[T]) {
        let (offset, bytes, pointer) = (first * size_of::<T>(), size_of_val(values), values.as_ptr().cast());
        check(unsafe {
            clEnqueueWriteBuffer(self.0, buffer.raw(), CL_TRUE, offset, bytes, pointer, 0, null(), null_mut())
        })
        .unwrap();
    }

    #[track_caller]
    pub fn fill<T: Plain>(&self, buffer: &Buffer<T>, value: T, after: &[&Event]) -> Event {
        let (pattern, size) = ((&raw const value).cast(), size_of::<T>());
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueFillBuffer(self.0, buffer.raw(), pattern, size, 0, size * buffer.len, count, waits, event)
        })
        .unwrap()
    }

    /// Copies all of `from` to the start of `to`.
    #[track_caller]
    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &Buffer<T>, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueCopyBuffer(self.0, from.raw(), to.raw(), 0, 0, size_of::<T>() * from.len, count, waits, event)
        })
        .unwrap()
    }

    /// Maps the whole buffer, lets `visit` at it, and enqueues the unmapping.
    pub fn mapped<T: Plain, R>(&self, buffer: &Buffer<T>, flags: cl_map_flags, visit: impl FnOnce(&mut [T]) -> R) -> R {
        let bytes = size_of::<T>() * buffer.len;
        let pointer = create(|code| unsafe {
            clEnqueueMapBuffer(self.0, buffer.raw(), CL_TRUE, flags, 0, bytes, 0, null(), null_mut(), code)
        })
        .unwrap();
        let result = visit(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), buffer.len) });
        check(unsafe { clEnqueueUnmapMemObject(self.0, buffer.raw(), pointer, 0, null(), null_mut()) }).unwrap();
        result
    }

    pub fn marker(&self, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueMarkerWithWaitList(self.0, count, waits, event)
        })
        .unwrap()
    }

    pub fn barrier(&self, after: &[&Event]) -> Event {
        self.try_enqueue(after, |count, waits, event| unsafe {
            clEnqueueBarrierWithWaitList(self.0, count, waits, event)
        })
        .unwrap()
    }

    pub fn try_finish(&self) -> Result<()> {
        check(unsafe { clFinish(self.0) })
    }

    #[track_caller]
    pub fn finish(&self) {
        self.try_finish().unwrap();
    }
}

impl Event {
    pub fn try_wait(&self) -> Result<()> {
        check(unsafe { clWaitForEvents(1, &self.0) })
    }

    #[track_caller]
    pub fn wait(&self) {
        self.try_wait().unwrap();
    }

    pub fn status(&self) -> cl_int {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)
    }

    pub fn try_set_status(&self, status: cl_int) -> Result<()> {
        check(unsafe { clSetUserEventStatus(self.0, status) })
    }

    pub fn try_time(&self, name: cl_profiling_info) -> Result<u64> {
        query(|size, value, size_ret| unsafe { clGetEventProfilingInfo(self.0, name, size, value, size_ret) }).map(only)
    }
}
