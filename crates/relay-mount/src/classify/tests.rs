//! The report, from files that relayfile-mount 0.10.69 wrote.

use super::*;
use crate::{Mount, frame};

const RECEIPTS: (&str, &str) = ("capabilities", r#"{"schemaVersion":2,"dispatchReceipts":true}"#);
const DELIVERED: &str = include_str!("samples/acked.succeeded.json");
const PATH: &str = "/slack/channels/C1/messages/draft-1.json";
const HASH: &str = "0d74dbcb08f26a5dc26c0425097f37de7cb7dfd47f5712ff44c97bd2c10af1d8";

fn classify(fields: &[(&str, &str)]) -> Result<Report, Error> {
    let mount = Mount::new(Options::new("http://relay.test", "ws", "/work")).unwrap();
    let printed = frame::print(1, &[&[("root", "/")], fields].concat());
    report(mount.options(), &Frame::read(Ok(&printed), 1).unwrap())
}

#[track_caller]
fn check(fields: &[(&str, &str)], expected: &str) {
    let report = classify(fields).unwrap();
    let classes = [
        ("delivered", &report.delivered),
        ("stored", &report.stored),
        ("in flight", &report.in_flight),
        ("unknown", &report.unknown),
    ];
    let found: Vec<_> =
        (classes.iter().flat_map(|(name, drafts)| drafts.iter().map(|_| name.to_string())))
            .chain(report.undeliverable.iter().map(|lost| lost.reason.to_string()))
            .chain(report.other_failures.iter().map(|lost| format!("other {}", lost.reason)))
            .collect();
    assert_eq!(found.join(", "), expected, "{report:#?}");
}

#[test]
fn each_kind_of_record() {
    for (folder, record, expected) in [
        ("acked", DELIVERED, "delivered"),
        ("acked", include_str!("samples/acked.no-opid.json"), "stored"),
        ("pending", include_str!("samples/pending.inflight.json"), "in flight"),
        ("pending", include_str!("samples/pending.not-uploaded.json"), "never uploaded"),
        ("pending", include_str!("samples/pending.needs-attention.json"), "needs attention"),
        ("failed", include_str!("samples/failed.deadletter.json"), "needs attention"),
        ("failed", include_str!("samples/failed.opfailed.json"), "needs attention"),
        ("failed", include_str!("samples/failed.forbidden.json"), "refused"),
        ("failed", include_str!("samples/failed.conflict.json"), "other refused"),
        ("acked", &DELIVERED.replace("succeeded", "superseded_by_newer_local_content"), "unknown"),
        ("acked", &DELIVERED.replace("succeeded", "a status yet to be invented"), "unknown"),
        ("acked", &DELIVERED[..100], "unknown"),
    ] {
        check(&[RECEIPTS, (folder, record)], expected);
    }
}

#[test]
fn a_receipt_vouches_only_for_its_own_bytes() {
    let (same, other) = (format!("{HASH}  -\n{PATH}"), format!("abc  -\n{PATH}"));
    check(&[RECEIPTS, ("acked", DELIVERED), ("file", &same)], "delivered");
    check(&[RECEIPTS, ("acked", DELIVERED), ("file", &other)], "delivered, never queued");
    check(&[RECEIPTS, ("earlier", DELIVERED), ("acked", DELIVERED), ("file", &same)], "");
    check(
        &[RECEIPTS, ("earlier", DELIVERED), ("acked", DELIVERED), ("file", &other)],
        "never queued",
    );
}

#[test]
fn a_record_seen_twice_counts_as_it_was_last() {
    let running = include_str!("samples/pending.inflight.json");
    let dead = running.replace("running", "dead_lettered");
    check(&[RECEIPTS, ("pending", running), ("failed", &dead)], "needs attention");
}

#[test]
fn an_inbound_file_is_no_draft_until_it_is_changed() {
    let state = include_str!("samples/private-state.json").replace("1700.json", "draft-1.json");
    let inbound =
        format!("0b7201adcf3cc974d63c6cd1766d4bc7464c4034c5f4597f0b3bf4668e811bf3  -\n{PATH}");
    check(&[RECEIPTS, ("private", &state), ("file", &inbound)], "");
    check(
        &[RECEIPTS, ("private", &state), ("file", &format!("{HASH}  -\n{PATH}"))],
        "never queued",
    );
}

#[test]
fn without_receipts_nothing_is_delivered() {
    let fields = [
        ("acked", DELIVERED),
        ("file", "abc  -\n/create.json"),
        ("earlier-file", "def  -\n/draft-old.json"),
        ("file", "def  -\n/draft-old.json"),
        ("public", include_str!("samples/state.needs-attention.json")),
    ];
    check(&fields, "unknown, unknown");
    let report = classify(&fields).unwrap();
    assert_eq!((report.receipts, report.pending.writeback, report.pending.outbox), (false, 1, 1));
}

#[test]
fn an_unreadable_draft_is_unknown() {
    check(&[RECEIPTS, ("file", "\n/create.json")], "unknown");
}

#[test]
fn evidence_that_no_mount_could_give_is_refused() {
    assert_eq!(classify(&[("acked", &"x\n".repeat(MAX_ENTRIES + 1))]), Err(TOO_MANY));
    for root in ["/", "/other"] {
        assert!(matches!(classify(&[("root", root)]), Err(Error::Unreadable(_))));
    }
}
