//! The driver sets up queues, save areas and scratch as AMD's runtime does on the same simulated machine.
//!
//! Debian's ROCr is too old for three of the chips. Their tests need ROCr 6.3 or later in `$ROCR_PREFIX/lib`, which the
//! others use too when it is set. `make rocr` runs them all.

use std::path::Path;
use std::process::Command;

use amdocl_test_support as support;
use serde_json::{Value, json};
use support::Session;

const SOURCE: &str = "
    kernel void k(global uint *out, uint n) {
        volatile uint own[60];
        for (uint i = 0; i < 60; i++)
            own[i] = i;
        *out = own[n];
    }";

/// What the report says about the compute queue that got scratch, less its id and the size of its ring.
fn set_up(report: &Path) -> Value {
    let text = std::fs::read_to_string(report).unwrap();
    let records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let last = records.iter().rposition(|record| record["record"] == "scratch").expect("no queue got scratch");
    let [mut queue, fields, scratch] = ["queue", "fields", "scratch"].map(|kind| {
        let of_queue = |record: &&Value| record["record"] == kind && record["queue"] == records[last]["queue"];
        let mut record = records[..=last].iter().rfind(of_queue).unwrap().clone();
        record["queue"].take();
        record
    });
    queue["ring"]["size"].take();
    json!({ "queue": queue, "fields": fields, "scratch": scratch })
}

fn rocr_set_up(chip: &str, lanes: u64, private_bytes: u64) -> Value {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (client, report) = (directory.path().join("client"), directory.path().join("report"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("simulator/tests/rocr/client.c");
    assert!(Command::new("cc").arg(source).arg("-lhsa-runtime64").arg("-o").arg(&client).status().unwrap().success());
    let output = Command::new(client)
        .args(["set-up", &lanes.to_string(), &private_bytes.to_string()])
        .env("LD_PRELOAD", support::tree().join("lib/libamdocl_sim.so"))
        .env("AMDOCL_SIM", format!("{chip},report={}", report.display()))
        .envs(std::env::var_os("ROCR_PREFIX").map(|prefix| ("LD_LIBRARY_PATH", Path::new(&prefix).join("lib"))))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    set_up(&report)
}

fn compare(chip: &str, lanes: u64) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let machine = format!("{chip},report={}", report.path().display());
    let dispatched = support::simulated(&machine, &[], || {
        let session = Session::new();
        let out = session.buffer(&[0u32]);
        session.run(&session.build(SOURCE, "").kernel("k"), &[&out, &1u32], &[1], None);
        assert_eq!(session.read(&out), [1]);
    });
    if dispatched.is_none() {
        return;
    }
    let ours = set_up(report.path());
    let private_bytes = ours["scratch"]["wave64_lane_bytes"].as_u64().unwrap() * 64 / lanes;
    let mut theirs = rocr_set_up(chip, lanes, private_bytes);

    // ROCr keeps the pointers in pinned memory unless the chip's scheduler needs GTT. We use GTT on every chip.
    if theirs["queue"]["pointers"]["flags"] == "0xd6000004" {
        theirs["queue"]["pointers"]["flags"] = json!("0xd6000002");
    }
    assert_eq!(ours, theirs);
}

#[test]
fn gfx906() {
    compare("gfx906", 64);
}

#[test]
fn gfx90a() {
    compare("gfx90a", 64);
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn gfx942() {
    compare("gfx942", 64);
}

#[test]
fn gfx1030() {
    compare("gfx1030", 32);
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn gfx1100() {
    compare("gfx1100", 32);
}

#[test]
#[ignore = "needs ROCR_PREFIX"]
fn gfx1201() {
    compare("gfx1201", 32);
}
