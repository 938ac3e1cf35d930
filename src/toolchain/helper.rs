//! Finds and starts the programs in `libexec`, out of the host's sight.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::ptr;
use std::time::Duration;

use rustix::fs::MemfdFlags;

use crate::process::{self, Kept, Lazy};
use crate::{files, log};

/// Preloads and library paths are meant for the host, and the likes of `CPATH` would change a build behind the cache.
const INHERITED: [&str; 4] = ["PATH=", "TMPDIR=", "RUST_BACKTRACE=", "HWLOC_"];

/// Where the helper `name` is installed.
pub fn path(name: &str) -> PathBuf {
    static LIBRARY: Lazy<PathBuf> = Lazy::new(|| {
        let mut found = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: the address lies in a loaded object, so `dladdr` succeeds and gives that object's name.
        let loaded_as = unsafe {
            libc::dladdr(path as *const c_void, found.as_mut_ptr());
            Path::new(OsStr::from_bytes(CStr::from_ptr(found.assume_init().dli_fname).to_bytes()))
        };
        loaded_as.canonicalize().unwrap_or_else(|_| loaded_as.into())
    });
    LIBRARY.ancestors().nth(2).unwrap_or(Path::new("/")).join("libexec").join(name)
}

/// A running helper. It ends when it sees its socket close.
pub struct Helper {
    /// The other end of its standard input. The standard library writes to it without raising `SIGPIPE`.
    pub socket: Kept<UnixStream>,
    /// Its standard output and error.
    output: Kept<File>,
    process: libc::pid_t,
}

impl Helper {
    pub fn start(program: &Path, arguments: &[&str]) -> io::Result<Helper> {
        // Cloning moves a descriptor above 2, where it would otherwise land in a host that closed its standard streams.
        let (socket, far_end) = UnixStream::pair().and_then(|(a, b)| Ok((a.try_clone()?, b.try_clone()?)))?;
        let output = files::in_memory(c"amdocl-output", MemfdFlags::empty())?.try_clone()?;

        let words = [program.as_os_str().as_bytes()].into_iter().chain(arguments.iter().map(|word| word.as_bytes()));
        let variables = std::env::vars_os()
            .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat())
            .filter(|variable| INHERITED.iter().any(|start| variable.starts_with(start.as_bytes())));
        let process = spawn_orphan(&Plan {
            arguments: CStrings::new(words)?,
            environment: CStrings::new(variables)?,
            setup: Setup::new([far_end.as_raw_fd(), output.as_raw_fd(), output.as_raw_fd()])?,
            answer: files::in_memory(c"amdocl-process", MemfdFlags::empty())?,
        })?;
        Ok(Helper { socket: Kept::new(socket), output: Kept::new(output), process })
    }

    /// How long it has run on a processor. `None` once it has ended.
    pub fn processor_time(&self) -> Option<Duration> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both results are valid for writing.
        let is_known = unsafe {
            libc::clock_getcpuclockid(self.process, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0
        };
        is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    /// The end of what it has printed, to explain its death.
    pub fn last_words(&self) -> String {
        let Ok(output) = self.output.get() else { return String::new() };
        let mut tail = vec![0; 4096];
        let printed = output.metadata().map_or(0, |file| file.len());
        let start = printed.saturating_sub(tail.len() as u64);
        let read = output.read_at(&mut tail, start).unwrap_or(0);
        String::from_utf8_lossy(&tail[..read]).trim().into()
    }
}

struct Plan {
    arguments: CStrings,
    environment: CStrings,
    setup: Setup,
    /// Where the go-between writes the program's id. Under an emulator it does not share our memory.
    answer: File,
}

/// Starts the program through a go-between that exits at once, so that the program is nobody's child here.
///
/// The go-between is cloned with no exit signal, which hides it from the host's `SIGCHLD` handler and from its `wait`.
/// It shares our memory, so the cost does not grow with the host and no `pthread_atfork` handler runs.
/// QEMU's user mode refuses such a clone, so there the go-between is an ordinary child for a moment.
fn spawn_orphan(plan: &Plan) -> io::Result<libc::pid_t> {
    extern "C" fn go_between(plan: *mut c_void) -> c_int {
        // Its descriptors and its folder are copies of the host's. `posix_spawn` can do this only from glibc 2.34 on.
        close_fds::set_fds_cloexec(3, &[]);
        // SAFETY: the thread that owns the plan is suspended until this process exits.
        let Plan { arguments, environment, setup, answer } = unsafe { &*plan.cast::<Plan>() };
        let (mut process, arguments, environment) = (0, arguments.pointers.as_ptr(), environment.pointers.as_ptr());
        // SAFETY: the arrays end with null, and all else is initialized.
        let code = unsafe {
            libc::chdir(c"/".as_ptr());
            libc::posix_spawn(&mut process, *arguments, &setup.actions, &setup.attributes, arguments, environment)
        };
        let answered = || answer.write_all_at(&process.to_ne_bytes(), 0).map_or(libc::EIO, |()| 0);
        if code == 0 { answered() } else { code }
    }

    let mut stack = Box::<[u128]>::new_uninit_slice(4096);
    let mut status = 0;
    process::with_signals_blocked(|| {
        let (top, plan) = (stack.as_mut_ptr_range().end.cast(), ptr::from_ref(plan).cast_mut().cast());
        // SAFETY: `CLONE_VFORK` suspends this thread while the go-between uses the stack and the plan.
        let failed = unsafe {
            let clone = |signal| libc::clone(go_between, top, libc::CLONE_VM | libc::CLONE_VFORK | signal, plan);
            let pid = match clone(0) {
                -1 if io::Error::last_os_error().kind() == io::ErrorKind::InvalidInput => clone(libc::SIGCHLD),
                pid => pid,
            };
            pid == -1 || libc::waitpid(pid, &mut status, libc::__WALL) == -1
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    })?;
    match ExitStatus::from_raw(status).code() {
        Some(0) => {}
        Some(code) => return Err(io::Error::from_raw_os_error(code)),
        None => {
            return Err(io::Error::other(format!("the process that starts it got signal {}", libc::WTERMSIG(status))));
        }
    }
    let mut id = [0; size_of::<libc::pid_t>()];
    plan.answer.read_exact_at(&mut id, 0)?;
    let process = libc::pid_t::from_ne_bytes(id);
    reap_if_adopted(process);
    Ok(process)
}

/// An orphan comes back to a host that is process 1, as in a container, or a subreaper. Such a host seldom expects
/// children that it did not start, so a thread waits for this one, which would otherwise stay a zombie.
fn reap_if_adopted(orphan: libc::pid_t) {
    // SAFETY: the status may be null.
    let wait = move |options| unsafe { libc::waitpid(orphan, ptr::null_mut(), options) };
    let reap = move || while wait(0) == -1 && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted {};
    if wait(libc::WNOHANG) == 0 {
        process::spawn_thread("amdocl-reaper", reap)
            .unwrap_or_else(|error| log!("cannot wait for process {orphan}: {error}"));
    }
}

/// A null-terminated array of C strings.
struct CStrings {
    pointers: Vec<*mut c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    fn new(texts: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<CStrings> {
        let strings = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|text| text.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
        Ok(CStrings { pointers, _strings: strings })
    }
}

/// A clean slate: standard streams of its own, default signals, and out of reach of the host's Ctrl-C.
struct Setup {
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
}

impl Setup {
    fn new(standard_streams: [c_int; 3]) -> io::Result<Setup> {
        const FLAGS: c_int = libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETPGROUP;
        // SAFETY: these are plain C structures, each initialized by its own function before use.
        unsafe {
            let (mut setup, mut signals): (Setup, libc::sigset_t) = std::mem::zeroed();
            let results = [
                libc::posix_spawn_file_actions_init(&mut setup.actions),
                libc::posix_spawn_file_actions_adddup2(&mut setup.actions, standard_streams[0], 0),
                libc::posix_spawn_file_actions_adddup2(&mut setup.actions, standard_streams[1], 1),
                libc::posix_spawn_file_actions_adddup2(&mut setup.actions, standard_streams[2], 2),
                libc::posix_spawnattr_init(&mut setup.attributes),
                libc::posix_spawnattr_setflags(&mut setup.attributes, FLAGS as _),
                libc::sigemptyset(&mut signals),
                libc::posix_spawnattr_setsigmask(&mut setup.attributes, &signals),
                libc::sigfillset(&mut signals),
                libc::posix_spawnattr_setsigdefault(&mut setup.attributes, &signals),
            ];
            results
                .into_iter()
                .find(|&code| code != 0)
                .map_or(Ok(setup), |code| Err(io::Error::from_raw_os_error(code)))
        }
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        // SAFETY: `new` initialized both.
        unsafe {
            libc::posix_spawn_file_actions_destroy(&mut self.actions);
            libc::posix_spawnattr_destroy(&mut self.attributes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    fn finished(script: &str) -> Helper {
        let helper = Helper::start(Path::new("/bin/sh"), &["-c", script]).unwrap();
        helper.socket.get().unwrap().read_to_end(&mut Vec::new()).unwrap();
        helper
    }

    #[test]
    fn a_helper_inherits_no_descriptor_or_stray_variable() {
        let _inheritable = rustix::io::dup(io::stderr()).unwrap();
        assert_eq!(finished("ls /proc/$$/fd; :").last_words(), "0\n1\n2");
        assert_eq!(finished("pwd").last_words(), "/");
        assert_ne!(std::env::current_dir().unwrap(), Path::new("/"));
        assert!(std::env::var_os("CARGO_MANIFEST_DIR").is_some());
        assert_eq!(finished("echo [$CARGO_MANIFEST_DIR$LD_LIBRARY_PATH]").last_words(), "[]");
    }

    #[test]
    fn the_host_sees_no_child_and_no_signal() {
        assert!(process::holds_in_child(|| process::with_signals_blocked(|| {
            let written = finished("exit").socket.get().unwrap().write_all(b"too late");
            let mut pending = MaybeUninit::uninit();
            // SAFETY: `sigpending` fills in the set that `sigismember` reads.
            unsafe {
                libc::sigpending(pending.as_mut_ptr());
                let quiet = [libc::SIGCHLD, libc::SIGPIPE].iter().all(|&s| libc::sigismember(pending.as_ptr(), s) == 0);
                written.is_err() && quiet && libc::waitpid(-1, &mut 0, libc::WNOHANG | libc::__WALL) == -1
            }
        })));
    }

    #[test]
    fn a_host_that_adopts_orphans_is_left_no_zombie() {
        assert!(process::holds_in_child(|| {
            // SAFETY: the call takes integers. A subreaper adopts orphans as process 1 does.
            unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
            // The shell sets `$PPID` as it starts, which may be before the go-between has ended.
            let script = "read line; read id name state parent rest < /proc/$$/stat; echo $id $parent";
            let helper = Helper::start(Path::new("/bin/sh"), &["-c", script]).unwrap();
            let mut socket = helper.socket.get().unwrap();
            socket.write_all(b"\n").and_then(|()| socket.read_to_end(&mut Vec::new())).unwrap();
            let words = helper.last_words();
            let (id, parent) = words.split_once(' ').unwrap();
            while Path::new("/proc").join(id).exists() {
                std::thread::yield_now();
            }
            parent == std::process::id().to_string()
        }));
    }

    #[test]
    fn a_missing_program_is_an_error() {
        let error = Helper::start(Path::new("/no/such/program"), &[]).err().unwrap();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
    }
}
