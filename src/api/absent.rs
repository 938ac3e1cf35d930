//! Entry points of features that the devices lack. Each gives the error that the specification has for that.

use super::prelude::*;

/// Declares refusals. The first argument is checked as the type named, and each letter is an argument that is ignored,
/// whose type the dispatch table supplies. With `-> null` the call ends in `errcode_ret` and returns a pointer.
macro_rules! absent {
    ($($feature:literal { $($name:ident $arguments:tt $(-> $null:ident)? => $code:ident;)* })*) => {
        $($(absent!(@one $feature $name $arguments $($null)? => $code);)*)*
    };
    (@one $feature:literal $name:ident ($subject:ident $($ignored:ident)*) => $code:ident) => {
        pub unsafe extern "C" fn $name<S: Subject, $($ignored),*>(subject: S, $(_: $ignored),*) -> cl_int {
            status(subject.handle(), || absent!(@refuse $feature $subject subject $code))
        }
    };
    (@one $feature:literal $name:ident ($subject:ident $($ignored:ident)*) null => $code:ident) => {
        pub unsafe extern "C" fn $name<$($ignored),*>(subject: *mut c_void, $(_: $ignored,)* code: *mut cl_int) -> *mut c_void {
            created(subject, code, || absent!(@refuse $feature $subject subject $code))
        }
    };
    (@refuse $feature:literal Any $handle:ident $code:ident) => {
        Err(error!($code, "the driver does not support {}", $feature))
    };
    (@refuse $feature:literal $subject:ident $handle:ident $code:ident) => {
        $subject::from_handle($handle.handle()).and_then(|_| absent!(@refuse $feature Any $handle $code))
    };
}

/// A call's first argument.
pub trait Subject: Copy {
    fn handle(self) -> *mut c_void;
}

impl Subject for *mut c_void {
    fn handle(self) -> *mut c_void {
        self
    }
}

impl Subject for *const cl_context_properties {
    fn handle(self) -> *mut c_void {
        std::ptr::null_mut()
    }
}

absent! {
    "destructors of program-scope variables" {
        clSetProgramReleaseCallback(Program A B) => CL_INVALID_OPERATION;
    }
    "built-in kernels" {
        clCreateProgramWithBuiltInKernels(Context A B C) -> null => CL_INVALID_VALUE;
    }
    "cl_ext_device_fission" {
        clCreateSubDevicesEXT(Device A B C D) => CL_INVALID_OPERATION;
        clRetainDeviceEXT(Device) => CL_INVALID_OPERATION;
        clReleaseDeviceEXT(Device) => CL_INVALID_OPERATION;
    }
    "sharing with graphics APIs" {
        clCreateFromGLBuffer(Any A B) -> null => CL_INVALID_OPERATION;
        clCreateFromGLTexture2D(Any A B C D) -> null => CL_INVALID_OPERATION;
        clCreateFromGLTexture3D(Any A B C D) -> null => CL_INVALID_OPERATION;
        clCreateFromGLRenderbuffer(Any A B) -> null => CL_INVALID_OPERATION;
        clGetGLObjectInfo(Any A B) => CL_INVALID_OPERATION;
        clGetGLTextureInfo(Any A B C D) => CL_INVALID_OPERATION;
        clEnqueueAcquireGLObjects(Any A B C D E) => CL_INVALID_OPERATION;
        clEnqueueReleaseGLObjects(Any A B C D E) => CL_INVALID_OPERATION;
        clGetGLContextInfoKHR(Any A B C D) => CL_INVALID_OPERATION;
        clGetDeviceIDsFromD3D10KHR(Any A B C D E F) => CL_INVALID_OPERATION;
        clCreateFromD3D10BufferKHR(Any A B) -> null => CL_INVALID_OPERATION;
        clCreateFromD3D10Texture2DKHR(Any A B C) -> null => CL_INVALID_OPERATION;
        clCreateFromD3D10Texture3DKHR(Any A B C) -> null => CL_INVALID_OPERATION;
        clEnqueueAcquireD3D10ObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clEnqueueReleaseD3D10ObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clCreateEventFromGLsyncKHR(Any A) -> null => CL_INVALID_OPERATION;
        clCreateFromGLTexture(Any A B C D) -> null => CL_INVALID_OPERATION;
        clGetDeviceIDsFromD3D11KHR(Any A B C D E F) => CL_INVALID_OPERATION;
        clCreateFromD3D11BufferKHR(Any A B) -> null => CL_INVALID_OPERATION;
        clCreateFromD3D11Texture2DKHR(Any A B C) -> null => CL_INVALID_OPERATION;
        clCreateFromD3D11Texture3DKHR(Any A B C) -> null => CL_INVALID_OPERATION;
        clCreateFromDX9MediaSurfaceKHR(Any A B C D) -> null => CL_INVALID_OPERATION;
        clEnqueueAcquireD3D11ObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clEnqueueReleaseD3D11ObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clGetDeviceIDsFromDX9MediaAdapterKHR(Any A B C D E F G) => CL_INVALID_OPERATION;
        clEnqueueAcquireDX9MediaSurfacesKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clEnqueueReleaseDX9MediaSurfacesKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clCreateFromEGLImageKHR(Any A B C D) -> null => CL_INVALID_OPERATION;
        clEnqueueAcquireEGLObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clEnqueueReleaseEGLObjectsKHR(Any A B C D E) => CL_INVALID_OPERATION;
        clCreateEventFromEGLSyncKHR(Any A B) -> null => CL_INVALID_OPERATION;
    }
}
