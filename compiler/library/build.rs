//! Compiles the built-in library for both targets. This is the compiler's build script.
//!
//! Every `.cl` file under `library/` becomes one piece: its bitcode, and the list of the names that it defines. Files
//! in `cpu/` and `gpu/` are for that target alone. Pieces are stored under a hash of all that went into them, so only
//! changed files are compiled again. `pieces.rs` in `OUT_DIR` embeds them.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, thread};

struct Target {
    /// The folder of the files for this target alone.
    folder: &'static str,
    flags: &'static str,
}

const TARGETS: [Target; 2] = [
    Target { folder: "cpu", flags: "-triple spir64-unknown-unknown -fdenormal-fp-math=dynamic" },
    // No chip is named, so that one bitcode serves all. LLVM would otherwise rewrite calls to OpenCL's built-ins.
    Target {
        folder: "gpu",
        flags: "-triple amdgcn-amd-amdhsa -mcode-object-version=none -fdenormal-fp-math=dynamic \
                -mllvm -amdgpu-simplify-libcall=false",
    },
];

const FLAGS: &str = "-x cl -cl-std=CL3.0 -cl-ext=+all -D__opencl_c_named_address_space_builtins=1 \
                     -finclude-default-header -fdeclare-opencl-builtins -cl-fp32-correctly-rounded-divide-sqrt \
                     -ffp-contract=off -relaxed-aliasing -O2 -fno-unroll-loops -discard-value-names -fno-ident \
                     -Wall -Werror -emit-llvm-bc";

struct Piece<'a> {
    source: &'a Path,
    target: &'a Target,
    /// The path of the results, without `.bc` or `.names`.
    stem: PathBuf,
}

struct Llvm {
    programs: PathBuf,
    clang_headers: PathBuf,
}

impl Llvm {
    fn found_by_the_shim() -> Llvm {
        let [programs, clang_headers] = ["LLVM_PROGRAMS", "LLVM_CLANG_HEADERS"].map(|name| {
            let folder = env::var(format!("DEP_{name}")).expect("the shim's build script names LLVM's folders");
            // The library's tests run clang too.
            println!("cargo::rustc-env={name}={folder}");
            PathBuf::from(folder)
        });
        Llvm { programs, clang_headers }
    }
}

fn main() {
    println!("cargo::rerun-if-changed=library");
    // At a fixed address, the process starts without relocating the megabytes of LLVM's tables.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // The driver tells builds of the compiler apart by this.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
    if let Ok(folder) = env::var("DEP_LLVM_RPATH") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
    let llvm = &Llvm::found_by_the_shim();
    let out = &PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let store = store(out);
    fs::create_dir_all(&store).expect("the store of library pieces can be created");
    let version = run(Command::new(llvm.programs.join("llvm-config")).arg("--version"));

    let mut sources = Vec::new();
    find_sources(Path::new("library"), &mut sources);
    sources.sort();

    let mut pieces = Vec::new();
    let mut table = String::new();
    for target in &TARGETS {
        writeln!(table, "pub const {}: &[Piece] = &[", target.folder.to_uppercase()).unwrap();
        for source in sources.iter().filter(|source| is_for(source, target)) {
            let mut hasher = DefaultHasher::new();
            (&version, FLAGS, target.flags).hash(&mut hasher);
            hash_with_includes(source, &mut Vec::new(), &mut hasher);
            let stem = store.join(format!("{:016x}", hasher.finish()));
            let [bitcode, names] = ["bc", "names"].map(|extension| stem.with_extension(extension));
            writeln!(table, "Piece {{ bitcode: include_bytes!({bitcode:?}), names: include_str!({names:?}) }},")
                .unwrap();
            if !names.exists() {
                pieces.push(Piece { source, target, stem });
            }
        }
        table.push_str("];\n");
    }

    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    let pieces = Mutex::new(pieces);
    let next = || pieces.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| std::iter::from_fn(next).for_each(|piece| compile(&piece, llvm)));
        }
    });
    fs::write(out.join("pieces.rs"), table).expect("OUT_DIR is writable");
    compile_half_conversions(llvm, out);
}

/// Calls of these appear only as machine code for x86 is generated, so they are an object file and no piece of bitcode.
fn compile_half_conversions(llvm: &Llvm, out: &Path) {
    let flags = "-cc1 -triple x86_64-unknown-linux-gnu -O2 -mrelocation-model pic -fvisibility=hidden \
                 -funwind-tables=2 -fno-ident -Wall -Werror -emit-obj library/cpu/half_conversions.c -o";
    run(Command::new(llvm.programs.join("clang")).args(flags.split_whitespace()).arg(out.join("half_conversions.o")));
}

/// Development builds share their pieces, since `check`, `clippy`, `build` and every checkout has its own `OUT_DIR`.
fn store(out: &Path) -> PathBuf {
    match env::home_dir() {
        Some(home) if env::var("PROFILE").is_ok_and(|profile| profile == "debug") => home.join(".cache/amdocl-build"),
        _ => out.join("library"),
    }
}

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).expect("the library's folders are readable") {
        let path = entry.expect("the library's folders are readable").path();
        if path.is_dir() {
            find_sources(&path, sources);
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            sources.push(path);
        }
    }
}

fn is_for(source: &Path, target: &Target) -> bool {
    let owner = TARGETS.iter().find(|owner| source.iter().any(|part| part == owner.folder));
    owner.is_none_or(|owner| owner.folder == target.folder)
}

fn hash_with_includes(file: &Path, seen: &mut Vec<PathBuf>, hasher: &mut DefaultHasher) {
    let file = file.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    if seen.contains(&file) {
        return;
    }
    let text = fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    text.hash(hasher);
    seen.push(file.clone());
    for name in text.lines().filter_map(|line| line.strip_prefix("#include \"")?.split('"').next()) {
        hash_with_includes(&file.with_file_name(name), seen, hasher);
    }
}

/// Results appear by renaming, the names last, so that a build running beside this one never sees half a piece.
fn compile(piece: &Piece, llvm: &Llvm) {
    let scratch = piece.stem.with_extension(std::process::id().to_string());
    let mut clang = Command::new(llvm.programs.join("clang"));
    clang.arg("-cc1").args(piece.target.flags.split_whitespace()).args(FLAGS.split_whitespace());
    run(clang.arg("-internal-isystem").arg(&llvm.clang_headers).arg(piece.source).arg("-o").arg(&scratch));
    let mut nm = Command::new(llvm.programs.join("llvm-nm"));
    let names = run(nm.args(["--extern-only", "--defined-only", "--just-symbol-name"]).arg(&scratch));
    fs::rename(&scratch, piece.stem.with_extension("bc"))
        .and_then(|()| fs::write(&scratch, names))
        .and_then(|()| fs::rename(&scratch, piece.stem.with_extension("names")))
        .expect("the store of library pieces is writable");
}

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
