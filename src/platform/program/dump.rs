//! The folder that `AMDOCL_DUMP_DIR` names, in which users can see the programs that a library generates.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use amdocl_abi::il::is_spir;
use amdocl_abi::protocol::Job;

use crate::{files, log, settings};

/// Comes before the job runs, so that a program on which the compiler fails or hangs is there too.
pub fn save(job: &Job, options: &[u8]) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(home) = &settings::get().dump_folder else { return };
    if let Err(error) = write(home, job, options)
        && !HAS_WARNED.swap(true, Relaxed)
    {
        settings::print_line(format_args!("cannot write programs to {}: {error}", home.display()));
    }
}

fn write(home: &Path, job: &Job, options: &[u8]) -> io::Result<()> {
    let constants: String;
    let mut contents: Vec<(String, &[u8])> = vec![("options".into(), options)];
    match job {
        Job::Compile(source) | Job::Build(source) => {
            contents.push(("source.cl".into(), &source.text));
            contents.extend(source.headers.iter().map(|(name, text)| (format!("headers/{name}"), &text[..])));
        }
        Job::Translate { il, .. } => {
            contents.push((if is_spir(&il.module) { "module.bc" } else { "module.spv" }.into(), &il.module));
            constants = il.constants.iter().map(|(id, value)| describe_constant(*id, value)).collect();
            contents.extend((!constants.is_empty()).then(|| ("constants".into(), constants.as_bytes())));
        }
        _ => return Ok(()),
    }
    let mut hasher = blake3::Hasher::new();
    for (name, content) in &contents {
        hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(blake3::hash(content).as_bytes());
    }
    let folder = home.join(format!("{:.16}", hasher.finalize().to_hex()));
    log!("the program is in {}", folder.display());
    let mut inside = contents.iter().filter_map(|(name, content)| Some((files::within(&folder, name)?, content)));
    inside.try_for_each(|(path, content)| files::write_if_absent(&path, content))
}

fn describe_constant(id: u32, little_endian: &[u8]) -> String {
    let digits: String = little_endian.iter().rev().map(|byte| format!("{byte:02x}")).collect();
    format!("{id} = 0x{digits}\n")
}
