//! Links a kernel's object file with lld into a shared object that its device can load.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::thread;

use rustix::fs::{MemfdFlags, memfd_create};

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

/// Links `objects` against `libraries`, which must define all that they lack. No file is written.
pub fn shared_object(objects: &[&[u8]], libraries: &[PathBuf]) -> Result<Vec<u8>, String> {
    link(objects, libraries).map_err(|error| format!("cannot link the kernel: {error}"))
}

fn link(objects: &[&[u8]], libraries: &[PathBuf]) -> io::Result<Vec<u8>> {
    let to_file = |object: &&[u8]| memory_file().and_then(|mut file| file.write_all(object).map(|()| file));
    let inputs: Vec<_> = objects.iter().map(to_file).collect::<Result<_, _>>()?;
    // lld replaces a regular file by renaming another onto it, but writes straight into a pipe.
    let (mut reader, writer) = io::pipe()?;
    let output_then_inputs = [writer.as_raw_fd()].into_iter().chain(inputs.iter().map(File::as_raw_fd));
    let paths: Vec<_> = output_then_inputs.map(|fd| format!("/proc/self/fd/{fd}")).collect();
    let words = FLAGS.iter().copied().chain(["-o"]).chain(paths.iter().map(String::as_str)).map(str::as_bytes);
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
    Ok(memfd_create(c"kernel", MemfdFlags::CLOEXEC)?.into())
}
