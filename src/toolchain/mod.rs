//! Runs compiler jobs: from the disk cache if it can, and otherwise in a compiler process.

mod cache;
mod compilers;
pub mod helper;
mod recipe;
mod sources;
mod traced;

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use amdocl_abi::protocol::{Job, Reply, Request};
use amdocl_abi::target::Target;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::process::{Lazy, PerProcess};
use crate::{log, settings};
use cache::{Cache, Key};
use compilers::{Compiler, Pool};
pub use recipe::Recipe;
pub use sources::with_sources;
use traced::TracedJob;

/// Blocks until the job is done. If the compiler is missing or dies, the reply is a failure whose log says so.
pub fn run(target: &Target, job: Job) -> Reply {
    static POOL: PerProcess<Pool> = PerProcess::new(Pool::default);

    let compiler = match Compiler::at(compiler_path()) {
        Ok(compiler) => compiler,
        Err(why) => return failure(why),
    };
    let (traced, cache) = (TracedJob::begin(target, &job), open_cache());
    let key = Key::of(&(&compiler.build, target, &job));
    // A host whose folder was deleted can still build whatever includes nothing from there.
    let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());

    if let Some(reply) = cache.as_ref().and_then(|cache| cache.load(&key, &folder)) {
        traced.into_iter().for_each(|job| job.end(&reply, true));
        return reply;
    }
    let request = Request { target: target.clone(), folder: folder.into_os_string().into_vec().into(), job };
    let reply = POOL.get().exchange(&compiler, &request).unwrap_or_else(failure);
    if let Some(cache) = cache {
        cache.store(&key, &reply);
    }
    traced.into_iter().for_each(|job| job.end(&reply, false));
    reply
}

/// For a job that reads no file.
fn find_cached(target: &Target, job: &Job) -> Option<Reply> {
    let key = Key::of(&(&Compiler::at(compiler_path()).ok()?.build, target, job));
    open_cache()?.load(&key, "/".as_ref())
}

/// Keeps `note` in the cache, for later runs with the same compiler.
pub fn remember(subject: &impl Serialize, note: &impl Serialize) {
    open_cache().inspect(|cache| cache.store_note(&Key::of(&(build_identity(), subject)), note));
}

pub fn recall<T: DeserializeOwned>(subject: &impl Serialize) -> Option<T> {
    open_cache()?.load_note(&Key::of(&(build_identity(), subject)))
}

fn open_cache() -> Option<Cache<'static>> {
    let settings = settings::get();
    Cache::open(settings.cache_folder.as_deref()?, settings.cache_bytes)
}

/// Whether there is a compiler to run.
pub fn available() -> bool {
    compiler_path().is_file()
}

/// Names the build of the compiler, whose native code no other build may reuse.
pub fn build_identity() -> &'static [u8] {
    static BUILD: Lazy<String> =
        Lazy::new(|| Compiler::at(compiler_path()).map_or_else(|_| String::new(), |it| it.build));
    BUILD.as_bytes()
}

fn compiler_path() -> PathBuf {
    settings::get().compiler.clone().unwrap_or_else(|| helper::path("amdocl-compiler"))
}

fn failure(why: String) -> Reply {
    log!("{why}");
    Reply { product: None, log: format!("error: {why}\n"), inputs: None }
}
