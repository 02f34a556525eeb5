//! What the crate makes of every recorded run.

use std::fmt::{Debug, Write};

use msb_classify::{Cause, Version, artifact_path, classify, loaded_images, port_conflict, reply};
use serde::Deserialize;

const FILES: [&str; 2] = [
    include_str!("../../captures/msb-without-kvm.jsonl"),
    include_str!("../../captures/msb-live.jsonl"),
];

#[derive(Deserialize)]
pub(crate) struct Capture {
    pub(crate) case: String,
    msb: String,
    argv: Vec<String>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    exit: i32,
}

pub(crate) fn all() -> impl Iterator<Item = Capture> {
    FILES.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str(line).unwrap())
}

pub(crate) fn failed() -> impl Iterator<Item = Capture> {
    all().filter(|capture| capture.exit != 0)
}

pub(crate) fn stdout_of(case: &str) -> String {
    all().find(|capture| capture.case == case).expect("the case was recorded").stdout
}

#[test]
fn failures() {
    let mut table = String::new();
    for Capture { case, msb, stderr, .. } in failed() {
        let failure = classify(&stderr);
        let transient = if failure.is_transient() { ", transient" } else { "" };
        writeln!(table, "{case} ({msb}): {:?}{transient}\n    {failure}", failure.cause()).unwrap();
    }
    insta::assert_snapshot!(table);
}

#[test]
fn every_error_that_msb_printed_is_known() {
    for capture in failed().filter(|capture| capture.stderr.contains("error:")) {
        assert_ne!(classify(&capture.stderr).cause(), &Cause::Unknown, "{}", capture.stderr);
    }
}

#[test]
fn no_success_reads_as_a_failure() {
    for capture in all().filter(|capture| capture.exit == 0) {
        assert_eq!(classify(&capture.stderr).cause(), &Cause::Unknown, "{}", capture.stderr);
    }
}

#[test]
fn successes() {
    let mut table = String::new();
    for Capture { case, msb, argv, stdout, stderr, .. } in all().filter(|run| run.exit == 0) {
        let argv: Vec<_> = argv.iter().map(String::as_str).collect();
        let parsed: &dyn Debug = match argv[..] {
            ["--version"] => &Version::parse(&stdout).unwrap(),
            ["load", ..] => &loaded_images(&stderr),
            ["logs", _, "--source", "system"] => &port_conflict(&stdout),
            ["snapshot", "create" | "save" | "load", ..] => &artifact_path(&stdout),
            ["ls", .., "json"] | ["status", "--all", .., "json"] => {
                &reply::sandboxes(&stdout).unwrap()
            }
            ["status", .., "json"] => &reply::status(&stdout).unwrap(),
            ["inspect", .., "json"] => &reply::inspect(&stdout).unwrap(),
            ["image", "inspect", .., "json"] => &reply::image(&stdout).unwrap(),
            _ => continue,
        };
        writeln!(table, "{case} ({msb}): {parsed:?}").unwrap();
    }
    insta::assert_snapshot!(table);
}
