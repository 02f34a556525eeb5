//! A relay mount's answers: nothing is delivered without a receipt, and every plan ends.
//!
//! The input is the answer's keys and values, each ended by a NUL, before their encoding.
#![no_main]

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use libfuzzer_sys::fuzz_target;
use relay_mount::{Drain, Error, Find, Mount, Options, Plan, Start, Step, Wrapper};

const NONCE: u64 = 1;

fuzz_target!(|fields: &[u8]| {
    let mount = Mount::new(Options::new("http://relay.test", "ws", "/work")).unwrap();
    let encoded = BASE64_STANDARD.encode([fields, b"end\0\0"].concat());
    let answer = format!("relay-{NONCE:016x}:{encoded}\n");

    // Errors are fine here, but the plan must come to one.
    let _ = finish(Start::new(&mount, NONCE), &answer);

    if let Ok(found) = finish(Find::new(None, NONCE).unwrap(), &answer) {
        assert_eq!(Mount::new(found.options().clone()), Ok(found), "not in normal form");
    }

    let Ok(report) = finish(Drain::stop(&mount, NONCE), &answer) else { return };
    assert!(finish(Drain::stop(&mount, NONCE + 1), &answer).is_err(), "another call's answer");
    for draft in &report.delivered {
        assert!(fields.split(|byte| *byte == 0).any(|key| key == b"capabilities"));
        assert!(!draft.hash.is_empty());
        let lost = report.undeliverable.iter().map(|lost| &lost.draft);
        let mut others = lost.chain(&report.stored).chain(&report.in_flight).chain(&report.unknown);
        assert!(others.all(|other| (&other.path, &other.hash) != (&draft.path, &draft.hash)));
    }

    // The one-exec wrapper gives the same report, whatever the job printed before it.
    let status = format!(r#"{{"relay_job":"{NONCE:016x}","command_exit":0,"flush":"ok"}}"#);
    let output = [fields, format!("\n{status}\n{answer}").as_bytes()].concat();
    let job = Wrapper::new("true", Some(&mount), NONCE).unwrap().read(&output).unwrap();
    assert_eq!((job.output.as_slice(), job.delivery), (fields, Ok(report)));
});

/// Gives `plan` the same answer, an hour apart, until it is done.
fn finish<P: Plan>(mut plan: P, answer: &str) -> Result<P::Output, Error> {
    (0..100)
        .find_map(|hours| match plan.next(Ok(answer.as_bytes()), Duration::from_hours(hours)) {
            Step::Done(outcome) => Some(outcome),
            _ => None,
        })
        .expect("the plan ends")
}
