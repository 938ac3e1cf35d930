//! Requests to the compiler process and its replies.
//!
//! `amdocl-compiler --serve` reads requests from standard input, a stream socket, and answers each on the same socket.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::il::Il;
use crate::inputs::Input;
use crate::kernel::KernelCode;
use crate::language::Dialect;
use crate::options::Options;
use crate::program::{Ir, Linkage, Program};
use crate::target::Target;
use crate::variant::Variant;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub target: Target,
    /// The host's current folder, against which relative include paths resolve.
    pub folder: ByteBuf,
    pub job: Job,
    /// Nobody waits for the job yet, so it runs at the lowest priority.
    pub is_ahead: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// Source to an object.
    Compile(Source),
    /// Source to an executable.
    Build(Source),
    /// SPIR-V or SPIR to an object or an executable.
    Translate { il: Il, linkage: Linkage },
    /// Objects and libraries to a library or an executable. An executable alone is described anew.
    Link { inputs: Vec<Ir>, options: Options },
    /// The first native code for one kernel of an executable, which may be a draft.
    Generate { program: Ir, kernel: String },
    /// Native code for such a kernel that is no draft, and so runs any launch.
    Generalize { program: Ir, kernel: String },
    /// Native code for such a kernel, for the launches of which some facts hold.
    Specialize { program: Ir, kernel: String, variant: Variant },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub text: ByteBuf,
    /// Headers given to `clCompileProgram`, by include name.
    pub headers: Vec<(String, ByteBuf)>,
    pub options: Options,
    pub dialect: Dialect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// `None` if the job failed, and then the log says why.
    pub product: Option<Product>,
    pub log: String,
    /// The paths that the product depends on, or `None` if it must not be cached (it used `__TIME__`, say).
    pub inputs: Option<Vec<Input>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Product {
    Program(Program),
    Kernel(KernelCode),
}

impl Reply {
    /// Reads one reply. The decoder is large, and through here the driver has one copy of it, which is optimized for size.
    #[inline(never)]
    pub fn receive(stream: &mut dyn Read) -> io::Result<Reply> {
        receive(stream)
    }
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&rmp_serde::to_vec(message).map_err(io::Error::other)?)
}

/// Reads one message. `stream` should be buffered.
pub fn receive<T: DeserializeOwned>(stream: impl Read) -> io::Result<T> {
    rmp_serde::from_read(stream).map_err(io::Error::other)
}
