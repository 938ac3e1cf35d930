//! The tables of all entry points: by slot for the classic loader, and by name for ICD 2 and for extensions.

use opencl_sys::cl_icd::cl_icd_dispatch;

use super::command_buffer::{mutable, record};
use super::prelude::*;
use super::*;

/// "OPENCL31", in the two slots that no loader calls, marks a driver whose objects have room for dispatch data.
const ICD2_TAG: isize = 0x4f50_454e_434c_3331;

/// The compiler checks that every slot is filled, and with the right signature.
macro_rules! dispatch {
    ($($module:ident { $($name:ident)* })*) => {
        pub static TABLE: cl_icd_dispatch = cl_icd_dispatch {
            clGetPlatformIDs_icd2_tag: ICD2_TAG,
            clUnloadCompiler_icd2_tag: ICD2_TAG,
            $($($name: Some($module::$name),)*)*
        };

        pub fn find(name: &str) -> Option<*mut c_void> {
            match name {
                $($(stringify!($name) => TABLE.$name.map(|function| function as *mut c_void),)*)*
                _ => None,
            }
        }
    };
}

dispatch! {
    icd {
        clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform
    }
    buffer {
        clCreateBuffer clRetainMemObject clReleaseMemObject clGetMemObjectInfo clCreateSubBuffer
        clSetMemObjectDestructorCallback clCreateBufferWithProperties
    }
    context {
        clCreateContext clCreateContextFromType clRetainContext clReleaseContext clGetContextInfo
        clSetContextDestructorCallback
    }
    device {
        clCreateSubDevices clRetainDevice clReleaseDevice clGetDeviceAndHostTimer clGetHostTimer
    }
    device_info {
        clGetDeviceInfo
    }
    device_queue {
        clSetDefaultDeviceCommandQueue
    }
    enqueue {
        clEnqueueMarker clEnqueueWaitForEvents clEnqueueBarrier clEnqueueMarkerWithWaitList
        clEnqueueBarrierWithWaitList
    }
    event {
        clWaitForEvents clGetEventInfo clRetainEvent clReleaseEvent clGetEventProfilingInfo clSetEventCallback
        clCreateUserEvent clSetUserEventStatus
    }
    image {
        clCreateImage clCreateImageWithProperties clCreateImage2D clCreateImage3D clGetSupportedImageFormats
        clGetImageInfo
    }
    image_transfer {
        clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage
        clEnqueueFillImage clEnqueueMapImage
    }
    kernel {
        clCreateKernel clCreateKernelsInProgram clRetainKernel clReleaseKernel clSetKernelArg clGetKernelInfo
        clGetKernelWorkGroupInfo clGetKernelArgInfo clCloneKernel
    }
    launch {
        clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel clGetKernelSuggestedLocalWorkSize
    }
    pipe {
        clCreatePipe clGetPipeInfo
    }
    platform {
        clGetPlatformInfo clGetDeviceIDs clUnloadPlatformCompiler
    }
    program {
        clCreateProgramWithSource clCreateProgramWithBinary clRetainProgram clReleaseProgram clBuildProgram
        clGetProgramInfo clGetProgramBuildInfo clCompileProgram clLinkProgram clCreateProgramWithIL
        clSetProgramSpecializationConstant
    }
    queue {
        clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo
        clFlush clFinish clCreateCommandQueueWithProperties clSetCommandQueueProperty
    }
    sampler {
        clCreateSampler clCreateSamplerWithProperties clRetainSampler clReleaseSampler clGetSamplerInfo
    }
    sub_group {
        clGetKernelSubGroupInfo clGetKernelSubGroupInfoKHR
    }
    svm {
        clSVMAlloc clSVMFree clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap
        clEnqueueSVMUnmap clEnqueueSVMMigrateMem clSetKernelArgSVMPointer clSetKernelExecInfo
    }
    transfer {
        clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueMapBuffer clEnqueueUnmapMemObject
        clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect clEnqueueFillBuffer
        clEnqueueMigrateMemObjects
    }
    absent {
        clCreateFromGLBuffer clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer
        clGetGLObjectInfo clGetGLTextureInfo clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clGetGLContextInfoKHR
        clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR
        clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
        clCreateSubDevicesEXT clRetainDeviceEXT clReleaseDeviceEXT clCreateEventFromGLsyncKHR
        clCreateProgramWithBuiltInKernels clCreateFromGLTexture clGetDeviceIDsFromD3D11KHR
        clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR clCreateFromD3D11Texture3DKHR
        clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
        clGetDeviceIDsFromDX9MediaAdapterKHR clEnqueueAcquireDX9MediaSurfacesKHR clEnqueueReleaseDX9MediaSurfacesKHR
        clCreateFromEGLImageKHR clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR
        clCreateEventFromEGLSyncKHR clSetProgramReleaseCallback
    }
}

/// A function goes by its own name, or by the one after `as`.
macro_rules! extensions {
    ($($module:ident { $($function:ident $(as $name:ident)?,)* })*) => {
        pub fn find_extension(name: &str) -> Option<*mut c_void> {
            match name {
                $($(extensions!(@name $($name)? $function) => Some($module::$function as *mut c_void),)*)*
                _ => None,
            }
        }
    };
    (@name $name:ident $($function:ident)?) => { stringify!($name) };
}

extensions! {
    command_buffer {
        clCreateCommandBufferKHR, clRetainCommandBufferKHR, clReleaseCommandBufferKHR, clFinalizeCommandBufferKHR,
        clEnqueueCommandBufferKHR, clGetCommandBufferInfoKHR,
    }
    doctor { amdoclReportGpus, }
    external {
        clEnqueueAcquireExternalMemObjectsKHR, clEnqueueReleaseExternalMemObjectsKHR, clCreateExportableBufferAMDOCL,
        clExportBufferAMDOCL,
    }
    icd { clIcdGetPlatformIDsKHR, clIcdGetFunctionAddressForPlatformKHR, clIcdSetPlatformDispatchDataKHR, }
    image_requirements { clGetImageRequirementsInfoEXT, }
    launch { clGetKernelSuggestedLocalWorkSize as clGetKernelSuggestedLocalWorkSizeKHR, }
    mutable { clUpdateMutableCommandsKHR, clGetMutableCommandInfoKHR, }
    // Debian's loader asks for this one here before it has a platform.
    platform { clGetPlatformInfo, }
    program { clCreateProgramWithIL as clCreateProgramWithILKHR, }
    queue { clCreateCommandQueueWithProperties as clCreateCommandQueueWithPropertiesKHR, }
    record {
        clCommandBarrierWithWaitListKHR, clCommandCopyBufferKHR, clCommandCopyBufferRectKHR, clCommandFillBufferKHR,
        clCommandNDRangeKernelKHR, clCommandSVMMemcpyKHR, clCommandSVMMemFillKHR, clCommandCopyImageKHR,
        clCommandCopyImageToBufferKHR, clCommandCopyBufferToImageKHR, clCommandFillImageKHR,
    }
    semaphore {
        clCreateSemaphoreWithPropertiesKHR, clEnqueueWaitSemaphoresKHR, clEnqueueSignalSemaphoresKHR,
        clRetainSemaphoreKHR, clReleaseSemaphoreKHR, clGetSemaphoreInfoKHR, clGetSemaphoreHandleForTypeKHR,
    }
    sub_group { clGetKernelSubGroupInfoKHR, }
    svm { clSetKernelArgDevicePointerEXT, }
    usm {
        clHostMemAllocINTEL, clDeviceMemAllocINTEL, clSharedMemAllocINTEL, clMemFreeINTEL, clMemBlockingFreeINTEL,
        clGetMemAllocInfoINTEL, clSetKernelArgMemPointerINTEL, clEnqueueMemFillINTEL, clEnqueueMemsetINTEL,
        clEnqueueMemcpyINTEL, clEnqueueMigrateMemINTEL, clEnqueueMemAdviseINTEL,
    }
}
