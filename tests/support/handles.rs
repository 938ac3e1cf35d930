//! Handles that release themselves.

#![allow(clippy::undocumented_unsafe_blocks, reason = "every block is one OpenCL call with the header's signature")]

use std::ffi::c_void;

use super::cl::*;
use super::{Plain, Result, check, only, query, text};

macro_rules! object {
    ($name:ident, $retain:ident, $release:ident, $info:ident) => {
        #[derive(Debug, PartialEq, Eq)]
        pub struct $name(pub(super) *mut c_void);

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
