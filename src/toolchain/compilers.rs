//! A small pool of compiler processes, each doing one job at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::net::Shutdown;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use amdocl_abi::protocol::{self, Reply, Request};
use object::LittleEndian;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};

use super::helper::Helper;
use crate::log;
use crate::reserve::Metered;
use crate::sync::{Condvar, Mutex};

/// Each holds LLVM and may grow to hundreds of megabytes.
const MOST_PROCESSES: usize = 8;

/// How often the thread that waits for a compiler looks up.
const TICK: Duration = Duration::from_millis(40);

/// A job that runs ahead is started again at the usual priority if someone waits for it and it gets less of a core than
/// this. No process may raise its priority again.
const LEAST_SHARE_OF_A_CORE: f64 = 0.25;

/// The limit holds for jobs that are waited for, and once more for those that run ahead.
pub fn most_at_once() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_PROCESSES)
}

#[derive(Clone, PartialEq)]
pub struct Compiler {
    path: PathBuf,
    /// Tells apart builds of the compiler, and survives installing or moving it.
    pub build: String,
}

impl Compiler {
    pub fn at(path: PathBuf) -> Result<Compiler, String> {
        let own =
            fingerprint(&path).map_err(|error| format!("cannot find the compiler {}: {error}", path.display()))?;
        Ok(Compiler { path, build: format!("{}, {own}", env!("CARGO_PKG_VERSION")) })
    }
}

/// The first page is where a linker puts the build ID, a hash of the whole program. Only a file without one, such as a
/// wrapper script, is known by its time too: pip and others give each copy that they install a new time.
fn fingerprint(path: &Path) -> io::Result<String> {
    let (file, mut page) = (File::open(path)?, [0; 4096]);
    let (found, length) = (file.metadata()?, file.read_at(&mut page, 0)?);
    let content = format!("{} {}", found.size(), blake3::hash(&page[..length]));
    Ok(if has_build_id(&page) { content } else { format!("{content} {}.{:09}", found.mtime(), found.mtime_nsec()) })
}

fn has_build_id(page: &[u8]) -> bool {
    let search = || {
        let segments = FileHeader64::<LittleEndian>::parse(page).ok()?.program_headers(LittleEndian, page).ok()?;
        let mut notes = segments.iter().filter_map(|segment| segment.notes(LittleEndian, page).ok()?).flatten();
        notes.find(|note| note.as_ref().is_ok_and(|note| note.n_type(LittleEndian) == NT_GNU_BUILD_ID))
    };
    search().is_some()
}

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    vacancy: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<(Compiler, Helper)>,
    busy: usize,
}

enum Failure {
    /// The process was gone before it read the request, as when it ends after idling or the host closes its socket.
    Unheard,
    Died,
    NoRoom,
    Starved,
}

impl Pool {
    /// `is_awaited` is called at every tick, and says whether another thread or process waits for the reply.
    pub fn exchange(
        &self,
        compiler: &Compiler,
        mut request: Request,
        is_awaited: &dyn Fn() -> bool,
    ) -> Result<Reply, String> {
        let _turn = (!request.is_ahead).then(|| self.wait_for_turn());
        let path = compiler.path.display();
        loop {
            let idle = self.take_idle(compiler);
            let was_idle = idle.is_some();
            let process = idle.map(Ok).unwrap_or_else(|| {
                log!("starting {path}");
                Helper::start(&compiler.path, &["--serve"]).map_err(|error| format!("cannot start {path}: {error}"))
            })?;
            match ask(&process, &request, is_awaited) {
                Ok(reply) => {
                    self.state.lock().idle.push((compiler.clone(), process));
                    return Ok(reply);
                }
                Err(Failure::Unheard) if was_idle => {}
                Err(Failure::Starved) => {
                    _ = process.socket.get().and_then(|socket| socket.shutdown(Shutdown::Both));
                    request.is_ahead = false;
                }
                Err(Failure::NoRoom) => return Err("the host has no memory for the compiler's answer".into()),
                Err(_) => {
                    let report = format!("the compiler {path} ended before it answered\n{}", process.last_words());
                    return Err(report.trim_end().into());
                }
            }
        }
    }

    fn wait_for_turn(&self) -> Turn<'_> {
        let is_full = |state: &mut State| state.busy > 0 && state.busy >= most_at_once();
        self.vacancy.wait_while(self.state.lock(), is_full).busy += 1;
        Turn(self)
    }

    /// The most recently used, so that the others idle and end. Processes of a build since replaced are let go.
    fn take_idle(&self, compiler: &Compiler) -> Option<Helper> {
        let mut state = self.state.lock();
        state.idle.retain(|(started_from, _)| started_from == compiler);
        state.idle.pop().map(|(_, process)| process)
    }
}

struct Turn<'a>(&'a Pool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.vacancy.notify_all();
    }
}

fn ask(process: &Helper, request: &Request, is_awaited: &dyn Fn() -> bool) -> Result<Reply, Failure> {
    let socket = process.socket.get().map_err(|_| Failure::Unheard)?;
    protocol::send(socket, request).and_then(|()| socket.set_read_timeout(Some(TICK))).map_err(|_| Failure::Unheard)?;
    let mut answer = BufReader::with_capacity(64 << 10, Metered::new(socket));
    // The time on the wall and on the processor when someone was first seen to wait.
    let mut awaited_since = None;
    loop {
        match answer.fill_buf().map_err(|error| error.kind()) {
            Err(ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            // What a socket reports when its peer closed with data unread.
            Err(ErrorKind::ConnectionReset) => return Err(Failure::Unheard),
            _ => break,
        }
        // A host may close every descriptor while this runs in the background.
        process.socket.get().map_err(|_| Failure::Unheard)?;
        if let Some(used) = (is_awaited() && request.is_ahead).then(|| process.processor_time()).flatten() {
            let (start, used_before) = *awaited_since.get_or_insert((Instant::now(), used));
            if start.elapsed() >= TICK && used - used_before < start.elapsed().mul_f64(LEAST_SHARE_OF_A_CORE) {
                return Err(Failure::Starved);
            }
        }
    }
    socket.set_read_timeout(None).map_err(|_| Failure::Died)?;
    Reply::receive(&mut answer).map_err(|_| if answer.get_ref().has_run_out { Failure::NoRoom } else { Failure::Died })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use amdocl_abi::check::Checks;
    use amdocl_abi::protocol::Job;
    use amdocl_abi::target::{CpuTarget, Isa, Target};
    use tempfile::TempDir;

    use super::*;

    /// A shell script in the compiler's place, with the commands `listen` and `answer`.
    struct StandIn {
        folder: TempDir,
        request: Request,
        pool: Pool,
    }

    impl StandIn {
        fn new(script: &str) -> StandIn {
            let job = Job::Link { inputs: Vec::new(), options: Default::default() };
            let target = Target::Cpu(CpuTarget { isa: Isa::Sse2, width: None, checks: Checks::None });
            let request = Request { target, folder: Default::default(), job, is_ahead: false };
            let stand_in = StandIn { folder: TempDir::new().unwrap(), request, pool: Pool::default() };
            let reply = Reply { product: None, log: "answered".into(), inputs: None };
            protocol::send(fs::File::create(stand_in.file("reply")).unwrap(), &reply).unwrap();
            stand_in.install(script);
            stand_in
        }

        fn file(&self, name: &str) -> PathBuf {
            self.folder.path().join(name)
        }

        fn install(&self, script: &str) {
            let bytes = rmp_serde::to_vec(&self.request).unwrap().len();
            let text = format!(
                "#!/bin/sh\ncd \"${{0%/*}}\"; echo >> starts\n\
                 listen() {{ [ $(head -c {bytes} | wc -c) = {bytes} ]; }}\nanswer() {{ cat reply >&0; }}\n{script}\n"
            );
            fs::write(self.file("text"), text).unwrap();
            // A file that this process wrote could still be open in another test's child, and so be too busy to run.
            assert!(Command::new("install").arg(self.file("text")).arg(self.file("run")).status().unwrap().success());
        }

        fn exchange(&self) -> Result<String, String> {
            self.pool.exchange(&Compiler::at(self.file("run"))?, self.request.clone(), &|| true).map(|reply| reply.log)
        }

        fn starts(&self) -> usize {
            fs::read(self.file("starts")).unwrap().len()
        }
    }

    const SERVE: &str = "while listen; do answer; done";

    #[test]
    fn a_process_is_reused_until_the_compiler_is_replaced() {
        let compiler = StandIn::new(SERVE);
        (0..3).for_each(|_| assert_eq!(compiler.exchange().unwrap(), "answered"));
        assert_eq!(compiler.starts(), 1);
        compiler.install(&format!("{SERVE} # newer"));
        assert_eq!(compiler.exchange().unwrap(), "answered");
        assert_eq!(compiler.starts(), 2);
    }

    #[test]
    fn another_content_makes_another_build_even_with_the_same_size_and_time() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("compiler");
        let build_with = |content: &str| {
            fs::write(&path, content).unwrap();
            File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
            Compiler::at(path.clone()).unwrap().build
        };
        assert_eq!(build_with("one"), build_with("one"));
        assert_ne!(build_with("one"), build_with("two"));
    }

    #[test]
    fn the_time_counts_only_for_a_file_without_a_build_id() {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("compiler");
        let builds_at_two_times = |content: &[u8]| {
            fs::write(&path, content).unwrap();
            [1, 2].map(|seconds| {
                File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
                Compiler::at(path.clone()).unwrap().build
            })
        };
        let [first, second] = builds_at_two_times(&fs::read("/bin/sh").unwrap());
        assert_eq!(first, second);
        let [first, second] = builds_at_two_times(b"#!/bin/sh");
        assert_ne!(first, second);
    }

    #[test]
    fn a_process_that_ended_between_jobs_is_replaced_unnoticed() {
        for script in ["listen; answer", "listen; answer; sleep 0.05"] {
            let compiler = StandIn::new(script);
            (0..3).for_each(|_| assert_eq!(compiler.exchange().unwrap(), "answered"));
            assert_eq!(compiler.starts(), 3);
        }
    }

    #[test]
    fn death_in_a_job_fails_that_job_alone() {
        let compiler = StandIn::new("listen; answer; listen; echo out of luck >&2; kill -9 $$");
        assert!(compiler.exchange().is_ok());
        assert!(compiler.exchange().unwrap_err().ends_with("ended before it answered\nout of luck"));
        assert!(compiler.exchange().is_ok());
    }

    #[test]
    fn a_compiler_that_cannot_load_is_tried_once() {
        let compiler = StandIn::new("echo no such library >&2");
        assert!(compiler.exchange().unwrap_err().ends_with("no such library"));
        assert_eq!(compiler.starts(), 1);
    }

    #[test]
    fn a_job_that_runs_ahead_and_gets_no_core_starts_again_once_it_is_awaited() {
        let mut compiler =
            StandIn::new(&format!("if [ ! -e tried ]; then : > tried; listen; listen; exit; fi; {SERVE}"));
        compiler.request.is_ahead = true;
        assert_eq!(compiler.exchange().unwrap(), "answered");
        assert_eq!(compiler.starts(), 2);
    }

    #[test]
    fn many_threads_share_few_processes() {
        let compiler = StandIn::new(SERVE);
        std::thread::scope(|scope| {
            for _ in 0..3 * MOST_PROCESSES {
                scope.spawn(|| compiler.exchange().unwrap());
            }
        });
        assert!(compiler.starts() <= MOST_PROCESSES);
    }
}
