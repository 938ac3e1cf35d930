//! An OpenCL error code, with the sentence that explains it.

use std::fmt;

use opencl_sys::*;

use crate::device;

/// Boxed, so that a `Result` costs a call that succeeds no more than a register.
#[derive(Debug)]
pub struct Error(Box<(cl_int, String)>);

pub type Result<T> = std::result::Result<T, Error>;

/// An [`Error`] from a code and a sentence that names the argument and the rule that it broke.
macro_rules! error {
    ($code:expr, $($sentence:tt)+) => {
        $crate::platform::Error::new($code, format_args!($($sentence)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err(error!($($error)+));
        }
    };
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, sentence: fmt::Arguments<'_>) -> Error {
        Error(Box::new((code, sentence.to_string())))
    }

    pub fn code(&self) -> cl_int {
        self.0.0
    }

    /// The same sentence, for a call that has another code for it.
    pub fn with_code(mut self, code: cl_int) -> Error {
        self.0.0 = code;
        self
    }
}

/// The name of one entry of an argument that is an array.
#[derive(Clone, Copy)]
pub struct Entry(pub &'static str, pub usize);

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}[{}]", self.0, self.1)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

/// For a call that is about to handle data of any size, which `what` names.
pub fn require_room(what: impl fmt::Display, bytes: usize) -> Result<()> {
    crate::reserve::require_room_for(bytes).map_err(|_| {
        error!(CL_OUT_OF_HOST_MEMORY, "the host has too little memory to handle the {bytes} bytes of {what}")
    })
}

impl From<device::Error> for Error {
    fn from(error: device::Error) -> Error {
        use device::Error::*;
        match error {
            OutOfHostMemory => error!(CL_OUT_OF_HOST_MEMORY, "the host is out of memory"),
            OutOfDeviceMemory => error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device is out of memory"),
            OutOfResources(why) | Unavailable(why) => error!(CL_OUT_OF_RESOURCES, "{why}"),
            UnsupportedPartition => error!(CL_INVALID_VALUE, "the device does not offer the partition in `properties`"),
            InvalidPartitionCount => {
                error!(CL_INVALID_DEVICE_PARTITION_COUNT, "the counts in `properties` do not fit the device")
            }
            PartitionFailed => {
                error!(CL_DEVICE_PARTITION_FAILED, "the partition in `properties` cannot split the device")
            }
        }
    }
}

impl From<device::Fault> for Error {
    fn from(fault: device::Fault) -> Error {
        error!(CL_OUT_OF_RESOURCES, "{}", fault.0)
    }
}
