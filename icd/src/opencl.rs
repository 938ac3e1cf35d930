//! The little of OpenCL that this command uses. The loader is opened at run time, so that its absence can be explained.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::os::unix::Library;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;

use crate::tree::{CARRIED_LOADER, Tree};
use crate::vendors;

/// Calls the loader's function `$name`, whose type is `$type`.
macro_rules! call {
    ($loader:expr, $name:ident: $type:ty, $($argument:expr),*) => {
        $loader.library.get::<$type>(stringify!($name))?.context(stringify!($name))?($($argument),*)
    };
}

/// As `call`, for a function that returns a status.
macro_rules! checked {
    ($loader:expr, $name:ident: $type:ty, $($argument:expr),*) => {
        check(stringify!($name), call!($loader, $name: $type, $($argument),*))
    };
}

/// As `call`, for a function that returns an object and takes a place for its status last.
macro_rules! created {
    ($loader:expr, $name:ident: $type:ty, $($argument:expr),*) => {{
        let mut status = CL_SUCCESS;
        let object = call!($loader, $name: $type, $($argument),*, &mut status);
        check(stringify!($name), status).map(|()| object)
    }};
}

fn check(function: &str, status: cl_int) -> Result<()> {
    ensure!(status == CL_SUCCESS, "{function} gave error {status}");
    Ok(())
}

pub struct Loader {
    library: Library,
    /// The system has no loader, and this is the one that a self-contained tree carries.
    pub is_carried: bool,
}

impl Loader {
    /// Opens a loader with only `tree`'s driver in sight. No other thread may be running.
    pub fn open(tree: &Tree) -> Result<&'static Loader> {
        for (name, value) in vendors::selection(tree)? {
            // SAFETY: there is no other thread.
            unsafe { value.map_or_else(|| std::env::remove_var(name), |value| std::env::set_var(name, value)) };
        }
        // SAFETY: a loader's initializers have no preconditions.
        let open =
            |name: &OsStr, is_carried| unsafe { Library::new(name) }.map(|library| Loader { library, is_carried });
        let loader = open("libOpenCL.so.1".as_ref(), false)
            .or_else(|error| open(tree.root.join(CARRIED_LOADER).as_ref(), true).map_err(|_| error));
        Ok(Box::leak(Box::new(loader.context("cannot open the OpenCL loader")?)))
    }

    fn platform(&self) -> Result<cl_platform_id> {
        let mut platform = null_mut();
        // SAFETY: there is room for the one platform asked for.
        unsafe { checked!(self, clGetPlatformIDs: clGetPlatformIDs_t, 1, &mut platform, null_mut()) }
            .context("the OpenCL loader did not load the driver")?;
        Ok(platform)
    }

    /// Has the driver examine the GPUs and print its findings on standard output. Returns whether all is well.
    pub fn report_gpus(&self) -> Result<bool> {
        let (platform, name) = (self.platform()?, c"amdoclReportGpus".as_ptr());
        // SAFETY: the driver's function of that name has this type, and standard output is open.
        unsafe {
            let found = call!(self, clGetExtensionFunctionAddressForPlatform: clGetExtensionFunctionAddressForPlatform_t, platform, name);
            let report: Option<extern "C" fn(c_int) -> bool> = std::mem::transmute(found);
            Ok(report.context("the driver is of another version")?(io::stdout().as_raw_fd()))
        }
    }

    pub fn devices(&self) -> Result<Vec<Device<'_>>> {
        let (platform, mut ids, mut count) = (self.platform()?, [null_mut(); 256], 0);
        // SAFETY: there is room for as many as are asked for.
        unsafe {
            checked!(self, clGetDeviceIDs: clGetDeviceIDs_t, platform, CL_DEVICE_TYPE_ALL, 256, ids.as_mut_ptr(), &mut count)?
        };
        Ok(ids.into_iter().take(count as usize).map(|id| Device { loader: self, id }).collect())
    }
}

pub struct Device<'a> {
    loader: &'a Loader,
    id: cl_device_id,
}

impl Device<'_> {
    fn info(&self, name: cl_device_info) -> Result<[u8; 1024]> {
        let mut bytes = [0; 1024];
        // SAFETY: the size is that of the array.
        unsafe {
            checked!(self.loader, clGetDeviceInfo: clGetDeviceInfo_t, self.id, name, 1024, bytes.as_mut_ptr().cast(), null_mut())?
        };
        Ok(bytes)
    }

    pub fn text(&self, name: cl_device_info) -> Result<String> {
        Ok(CStr::from_bytes_until_nul(&self.info(name)?)?.to_string_lossy().into())
    }

    pub fn number(&self, name: cl_device_info) -> Result<u64> {
        Ok(u64::from_le_bytes(self.info(name)?[..8].try_into()?))
    }

    /// Runs `source`'s kernel `check`, whose one argument is `words`, with a work-item for each word.
    ///
    /// Nothing is released, since the command is about to end.
    pub fn run(&self, source: &CStr, words: &mut [u32], group_size: usize) -> Result<()> {
        let Device { loader, id } = *self;
        let (items, bytes, host) = (words.len(), size_of_val(words), words.as_mut_ptr().cast::<c_void>());
        // SAFETY: every handle was just created, every size is that of its memory, and the read blocks.
        unsafe {
            let context = created!(loader, clCreateContext: clCreateContext_t, null(), 1, &id, None, null_mut())?;
            let queue = created!(loader, clCreateCommandQueue: clCreateCommandQueue_t, context, id, 0)?;
            let program = created!(loader, clCreateProgramWithSource: clCreateProgramWithSource_t, context, 1, &mut source.as_ptr(), null())?;
            checked!(loader, clBuildProgram: clBuildProgram_t, program, 1, &id, null(), None, null_mut())
                .with_context(|| self.build_log(program).unwrap_or_default())?;
            let kernel = created!(loader, clCreateKernel: clCreateKernel_t, program, c"check".as_ptr())?;
            let buffer =
                created!(loader, clCreateBuffer: clCreateBuffer_t, context, CL_MEM_COPY_HOST_PTR, bytes, host)?;
            checked!(loader, clSetKernelArg: clSetKernelArg_t, kernel, 0, size_of::<cl_mem>(), (&raw const buffer).cast())?;
            checked!(
                loader, clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
                queue, kernel, 1, null(), &items, &group_size, 0, null(), null_mut()
            )?;
            checked!(
                loader, clEnqueueReadBuffer: clEnqueueReadBuffer_t,
                queue, buffer, CL_TRUE, 0, bytes, host, 0, null(), null_mut()
            )
        }
    }

    fn build_log(&self, program: cl_program) -> Result<String> {
        let mut log = vec![0u8; 1 << 16];
        // SAFETY: the size is that of the vector.
        unsafe {
            checked!(
                self.loader, clGetProgramBuildInfo: clGetProgramBuildInfo_t,
                program, self.id, CL_PROGRAM_BUILD_LOG, log.len(), log.as_mut_ptr().cast(), null_mut()
            )?
        };
        Ok(CStr::from_bytes_until_nul(&log)?.to_string_lossy().trim().into())
    }
}
