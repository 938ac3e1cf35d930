//! Programs, kernels and their arguments.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use super::cl::*;
use super::{Buffer, Device, Kernel, Plain, Program, Result, check, create, only, query, text};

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

    /// Also waits for the kernel's code, on each device that it is built for.
    pub fn try_loaded_kernel(&self, name: &str) -> Result<Kernel> {
        let kernel = self.try_kernel(name)?;
        for device in self.try_info(CL_PROGRAM_DEVICES)? {
            let query = CL_KERNEL_WORK_GROUP_SIZE;
            match unsafe { clGetKernelWorkGroupInfo(kernel.0, device, query, 0, null_mut(), null_mut()) } {
                CL_INVALID_DEVICE => {}
                code => check(code)?,
            }
        }
        Ok(kernel)
    }

    /// Its code has been made, so that a test can count what a launch alone costs.
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        match self.try_loaded_kernel(name) {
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
