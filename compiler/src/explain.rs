//! The compiler's part in `amdocl profile`: builds a program that has run once more, now with line tables, and says
//! what holds one of its kernels back.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use amdocl_abi::profile::{Code, Explanation, Line, Question, ir_file, program_id, request_file};
use amdocl_abi::program::{Ir, Program, SourceFolder};
use amdocl_abi::protocol::{self, Job, Product, Request};

use crate::cpu::Grade;
use crate::kernel;
use crate::trace::Trace;
use crate::{fatal, job, llvm};

/// A generated program may be a single line.
const LONGEST_QUOTE: usize = 120;

pub fn run(folder: PathBuf) -> ExitCode {
    fatal::guard(fatal::Outlet { descriptor: io::stderr().as_raw_fd(), encode: String::into_bytes });
    let answer = move || -> io::Result<()> {
        let explanation = explain(&folder, &protocol::receive(io::stdin().lock())?)?;
        protocol::send(io::stdout(), &explanation).and_then(|()| io::stdout().flush())
    };
    match fatal::spawn(answer).join() {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("{error}"),
        // The panic has been printed.
        Err(_) => {}
    }
    ExitCode::FAILURE
}

fn explain(folder: &Path, question: &Question) -> io::Result<Explanation> {
    let (ir, sources) = match rebuild_with_lines(folder, &question.program) {
        Some(program) => (program.ir, program.sources),
        None => (protocol::receive(BufReader::new(File::open(ir_file(folder, &question.program))?))?, Vec::new()),
    };
    let grade = match &question.code {
        Code::Draft => Grade::First,
        Code::General => Grade::General,
        Code::Variant(variant) => Grade::Variant(variant),
    };
    let mut listener = Listener(None);
    llvm::scope(|| kernel::generate(&ir, &question.kernel, &question.target, grade, &mut listener))
        .map_err(io::Error::other)?;
    let mut explanation = listener.0.ok_or_else(|| io::Error::other("only code for the CPU is explained"))?;
    for line in explanation.remarks.iter_mut().filter_map(|remark| remark.line.as_mut()) {
        line.text = quote(line, &sources);
    }
    Ok(explanation)
}

/// `None` if the program came as a binary, or if its request no longer gives what ran, as when a header has changed.
fn rebuild_with_lines(folder: &Path, id: &str) -> Option<Program> {
    let make = |request: &Request| {
        std::env::set_current_dir(OsStr::from_bytes(&request.folder))
            .or_else(|_| std::env::set_current_dir("/"))
            .ok()?;
        if let Product::Program(program) = job::run(request).product? { Some(program) } else { None }
    };
    let mut request: Request = protocol::receive(BufReader::new(File::open(request_file(folder, id)).ok()?)).ok()?;
    make(&request).filter(|program| program_id(&program.ir) == id)?;
    match &mut request.job {
        Job::Compile(source) | Job::Build(source) => source.options.debug_info = true,
        Job::Link { inputs, .. } => {
            // Linking may give back its one input unchanged, whose request is then this very one.
            let with_lines = |input: &Ir| rebuild_with_lines(folder, &Some(program_id(input)).filter(|it| it != id)?);
            for input in inputs {
                with_lines(input).into_iter().for_each(|program| *input = program.ir);
            }
        }
        _ => return None,
    }
    make(&request)
}

fn quote(line: &Line, sources: &[SourceFolder]) -> Option<String> {
    let kept = sources.iter().filter(|source| line.folder.starts_with(&source.name)).flat_map(|source| &source.files);
    let kept = { kept }.find(|(name, _)| Path::new(name) == Path::new(line.file.trim_start_matches("./")));
    let on_disk = || {
        let path = Some(Path::new(&line.file)).filter(|path| path.is_file())?;
        Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
    };
    let text = kept.map(|(_, text)| text.clone()).or_else(on_disk)?;
    // As for clang, a carriage return alone ends a line too.
    let quoted = text.lines().flat_map(|line| line.split('\r')).nth(line.number as usize - 1)?.trim();
    Some(quoted.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).take(LONGEST_QUOTE).collect())
}

struct Listener(Option<Explanation>);

impl Trace for Listener {
    fn wants(&self, stage: &str) -> bool {
        stage == "remarks"
    }

    fn show(&mut self, _: &str, _: &str) {}

    fn explain(&mut self, explanation: Explanation) {
        self.0 = Some(explanation);
    }
}
