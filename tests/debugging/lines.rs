//! Line tables under `-g`, as gdb and the tool behind `perf` read them.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};

use crate::support::*;

const SOURCE: &str = "float bend(float x) {
    return sin(x) * 3.0f;
}

kernel void wave(global float *a, local float *shared) {
    size_t i = get_local_id(0);
    shared[i] = bend(a[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i % 3)
        a[i] = shared[63 - i];
}";

fn run_wave(options: &str, items: usize) -> Vec<f32> {
    let session = Session::on(Device::cpu());
    let a = session.buffer(&(0..64).map(|i| i as f32).collect::<Vec<_>>());
    session.run(&session.build(SOURCE, options).kernel("wave"), &[&a, &Local(256)], &[items], Some(&[items]));
    session.read(&a)
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

#[test]
fn gdb_breaks_on_a_line_and_shows_the_calls_and_the_text() {
    if std::env::var_os("TEST_IS_CHILD").is_some() {
        // Whole vectors and the rest of a row run different copies of the code.
        return drop([64, 3].map(|items| run_wave("-g", items)));
    }
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set startup-with-shell off"]);
    let steps = ["set breakpoint pending on", "break source.cl:2", "run", "backtrace 3", "delete"];
    let later = ["tbreak source.cl:10", "continue", "list 8,8", "tbreak clEnqueueReadBuffer", "continue"];
    for step in [&steps[..], &later, &["tbreak source.cl:7", "continue", "continue"]].concat() {
        gdb.args(["-ex", step]);
    }
    gdb.arg("--args").arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    let text = output_of(gdb.env("TEST_IS_CHILD", "1").env("AMDOCL_CACHE_DIR", crate::scratch("gdb")));
    for (start, middle, end) in [
        ("#0", " bend () at ", "source.cl:2"),
        ("#1", " wave () at ", "source.cl:7"),
        ("#2", " cl.wave () at ", "source.cl:5"),
        ("2\t", "", "return sin(x) * 3.0f;"),
        ("10\t", "", "a[i] = shared[63 - i];"),
        ("8\t", "", "barrier(CLK_LOCAL_MEM_FENCE);"),
        ("7\t", "", "shared[i] = bend(a[i]);"),
        ("[Inferior 1", "", "exited normally]"),
    ] {
        let is_it = |line: &str| line.starts_with(start) && line.contains(middle) && line.ends_with(end);
        assert!(text.lines().any(is_it), "no line like {start}{middle}{end} in\n{text}");
    }
}

#[test]
fn the_code_is_the_same_and_its_lines_are_in_a_real_file() {
    let folder = crate::scratch("kernels");
    let ran = isolated(&[("AMDOCL_CPU_KERNEL_DIR", folder.to_str().unwrap())], || {
        assert_eq!(run_wave("-g", 64), run_wave("", 64));
    });
    let Some(_) = ran else { return };
    let paths = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let mut images: Vec<_> = paths.map(|path| (std::fs::read(&path).unwrap(), path)).collect();
    images.sort_by_key(|(image, _)| image.len());
    let [plain, debug] = [0, 1].map(|index| object::File::parse(&*images[index].0).unwrap());
    assert!(plain.section_by_name(".debug_line").is_none());
    let [plain, code] = [&plain, &debug].map(|file| file.section_by_name(".text").unwrap());
    assert_eq!(plain.data().unwrap(), code.data().unwrap());

    let entry = debug.symbol_by_name("cl.wave").unwrap();
    let addresses = (entry.address()..entry.address() + entry.size()).map(|address| format!("{address:#x}"));
    let places = output_of(Command::new("addr2line").arg("-e").arg(&images[1].1).args(addresses));
    let mut bytes_by_line = [0; 12];
    for place in places.lines() {
        let (file, line) = place.rsplit_once(':').unwrap();
        assert!(Path::new(file).starts_with(&folder), "{place}");
        assert_eq!(std::fs::read_to_string(file).unwrap(), SOURCE);
        bytes_by_line[line.split(' ').next().unwrap().parse().unwrap_or(0)] += 1;
    }
    assert!([5, 7, 10].iter().all(|&line| bytes_by_line[line] > 0), "{bytes_by_line:?}");
    assert!(bytes_by_line[2] > 200, "the sine counts for the line that calls it: {bytes_by_line:?}");
}
