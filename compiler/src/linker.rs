//! From an object file to something that can be loaded, through lld.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::thread;

/// A "dependent" library is one that `#pragma comment(lib)` names, and would be loaded with the kernel.
const FLAGS: &[&str] = &[
    "ld.lld",
    "-shared",
    "--no-undefined",
    "--no-dependent-libraries",
    "-Bsymbolic",
    "--eh-frame-hdr",
    "-znoexecstack",
    "--threads=1",
];

/// Links `object` against `libraries`, which must define all that it lacks. No file is written.
pub fn shared_object(object: &[u8], libraries: &[PathBuf]) -> Result<Vec<u8>, String> {
    link(object, libraries).map_err(|error| format!("cannot link the kernel: {error}"))
}

fn link(object: &[u8], libraries: &[PathBuf]) -> io::Result<Vec<u8>> {
    let mut input = memory_file()?;
    input.write_all(object)?;
    // lld replaces a regular file by renaming another onto it, but writes straight into a pipe.
    let (mut reader, writer) = io::pipe()?;
    let [input_path, output_path] = [input.as_raw_fd(), writer.as_raw_fd()].map(|fd| format!("/proc/self/fd/{fd}"));
    let words = FLAGS.iter().copied().chain(["-o", &output_path, &input_path]).map(str::as_bytes);
    let words = words.chain(libraries.iter().map(|library| library.as_os_str().as_bytes()));
    let arguments: Vec<_> = words.map(CString::new).collect::<Result<_, _>>()?;
    let image = thread::Builder::new().spawn(move || {
        let mut image = Vec::new();
        reader.read_to_end(&mut image).map(|_| image)
    })?;
    amdocl_shim::lld(&arguments).map_err(io::Error::other)?;
    drop(writer);
    image.join().expect("reading does not panic")
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that the call returns has no other owner.
    unsafe {
        match libc::memfd_create(c"kernel".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
