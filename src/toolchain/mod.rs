//! Runs compiler jobs: from the disk cache if it can, and otherwise in a compiler process.

mod cache;
mod claim;
mod compilers;
pub mod helper;
pub mod profile;
mod recipe;
mod sources;
mod traced;
mod under_way;

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use amdocl_abi::protocol::{Job, Reply, Request};
use amdocl_abi::target::Target;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::process::{Background, Lazy, PerProcess};
use crate::{log, settings};
use cache::{Cache, Key};
use claim::{Attempt, Claim};
use compilers::{Compiler, Pool};
pub use recipe::Recipe;
pub use sources::with_sources;
use traced::TracedJob;

static AHEAD: Background = Background::new("amdocl-ahead");

/// Blocks until the job is done. If the compiler is missing or dies, the reply is a failure whose log says so.
pub fn run(target: &Target, job: Job) -> Reply {
    run_as(target, job, false).expect("only a job that is run ahead is ever left to others")
}

/// Runs a job that nobody waits for yet, at the lowest priority until somebody does. `None` if another thread or process
/// is already running it.
pub fn run_ahead(target: &Target, job: Job) -> Option<Reply> {
    run_as(target, job, true)
}

/// Starts `task`, which calls [`run_ahead`], as soon as there is a core for it. With one core there never is.
pub fn in_spare_time(task: impl FnOnce() + Send + 'static) {
    let threads = compilers::most_at_once();
    if threads > 1 {
        AHEAD.post(threads, task);
    }
}

/// Whether spare cores are at work on code that the program is likely to wait for.
pub fn is_working_ahead() -> bool {
    AHEAD.is_busy()
}

fn run_as(target: &Target, job: Job, is_ahead: bool) -> Option<Reply> {
    static POOL: PerProcess<Pool> = PerProcess::new(Pool::default);

    let compiler = match Compiler::at(compiler_path()) {
        Ok(compiler) => compiler,
        Err(why) => return Some(failure(why)),
    };
    let (traced, cache) = (TracedJob::begin(target, &job), open_cache());
    let key = Key::of(&(&compiler.build, target, &job));
    // A host whose folder was deleted can still build whatever includes nothing from there.
    let folder = std::env::current_dir().unwrap_or_else(|_| "/".into());
    let cached = || cache.as_ref()?.load(&key, &folder);
    let finish = |reply: Reply, outcome: &str| {
        traced.iter().for_each(|job| job.end(&reply, outcome, is_ahead));
        Some(reply)
    };

    if let Some(reply) = cached() {
        return finish(reply, "hit");
    }
    let duty = match under_way::take_on(key) {
        Ok(duty) => Some(duty),
        Err(_) if is_ahead => return None,
        Err(other) => match other.wait().filter(|reply| is_current(reply, &folder)) {
            Some(reply) => return finish(reply, "shared"),
            None => None,
        },
    };
    let claim = match cache.as_ref().map_or(Attempt::Impossible, |cache| cache.claim(&key)) {
        Attempt::Granted(claim) => Some(claim),
        Attempt::Taken(_) if is_ahead => return None,
        Attempt::Taken(rival) => rival.wait(),
        Attempt::Impossible => None,
    };
    if let Some(reply) = cached() {
        return finish(reply, "shared");
    }

    let request =
        Request { target: target.clone(), folder: folder.clone().into_os_string().into_vec().into(), job, is_ahead };
    let is_awaited = || {
        claim.iter().for_each(Claim::show_life);
        duty.as_ref().is_some_and(|duty| duty.is_awaited()) || claim.as_ref().is_some_and(Claim::is_awaited)
    };
    let reply = POOL.get().exchange(&compiler, request, &is_awaited).unwrap_or_else(failure);
    cache.iter().for_each(|cache| cache.store(&key, &reply));
    // A thread that gets the reply may end the program at once, so the trace comes first.
    finish(reply, "miss").inspect(|reply| duty.into_iter().for_each(|duty| duty.share(reply)))
}

/// Another thread's job may have started in another folder, or before a header was written.
fn is_current(reply: &Reply, folder: &Path) -> bool {
    reply.inputs.as_ref().is_some_and(|inputs| cache::are_unchanged(inputs, folder))
}

/// For a job that reads no file.
pub fn find_cached(target: &Target, job: &Job) -> Option<Reply> {
    let traced = TracedJob::begin(target, job);
    let key = Key::of(&(&Compiler::at(compiler_path()).ok()?.build, target, job));
    open_cache()?.load(&key, "/".as_ref()).inspect(|reply| traced.iter().for_each(|job| job.end(reply, "hit", false)))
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
