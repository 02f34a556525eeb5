//! Messages that are in msb's source or in other users' reports, but are hard to provoke.

use std::collections::BTreeSet;

use msb_classify::{Cause, Failure, classify};

use crate::captures;

#[rustfmt::skip]
pub(crate) const MESSAGES: &[(&str, &str)] = &[
    ("agent-relay-exit", "failed to start \"a\"\n  → other: sandbox process exited (exit code: 0) before agent relay became available"),
    ("agent-relay-exit", "failed to start \"a\": sandbox process exited (exit status: 0) before agent relay became available"),
    ("boot-crash", "failed to start \"a\"\n  → other: sandbox process exited (exit code: 10) before agent relay became available"),
    ("boot-crash", "failed to start \"a\"\n  → other: sandbox process exited (exit code: 0xc0000409) before agent relay became available"),
    ("boot-crash", "runtime error: sandbox process exited (exit status: 01) before agent relay became available"),
    ("boot-timeout", "runtime error: sandbox \"a\" startup timed out after 180 seconds before agent readiness; restore preparation may still be pending"),
    ("boot-failed", "failed to start \"a\"\n  → build_vm: something new"),
    ("no-virtualization", "/dev/kvm could not be opened"),
    ("runtime-probe", "runtime error: upgrade required: selected runtime /opt/my msb/bin/msb does not advertise protected sandbox state. Update the runtime in the configured home, or select a patched runtime explicitly, then retry. Updating the SDK alone may leave an older installed runtime selected. Probe failed: runtime error: timed out."),
    ("runtime-outdated", "runtime error: upgrade required: selected runtime /opt/msb/bin/msb does not advertise protected sandbox state. Update the runtime in the configured home, or select a patched runtime explicitly, then retry. Updating the SDK alone may leave an older installed runtime selected."),
    ("schema-newer", "runtime error: This MSB_HOME has a newer or unrecognized database schema.\n\nUpdate your SDK and msb to a version that supports this database,\nor set MSB_HOME to a different directory to use a separate environment.\n\nYour existing sandboxes remain in the original MSB_HOME.\n\nDetails: unknown migration"),
    ("schema-newer", "This MSB_HOME has a newer or unrecognized database schema."),
    ("sandbox-preparing", "runtime error: sandbox \"a\" preparation is still finishing; retry after its filesystem work completes"),
    ("restart-required", "runtime error: upgrade required: sandbox 'a' is not running with protected sandbox state. Update the SDK/CLI and runtime, then stop and restart this sandbox before taking snapshots, forking, growing disks, or compacting disks. Exec and stop remain available."),
    ("runtime-missing", "libkrunfw not found: /opt/msb/lib"),
    ("port-in-use", "io error: Address already in use (os error 98)"),
    ("port-in-use", "failed to start \"a\"\n  → network: bind 127.0.0.1:8080: Address already in use (os error 48)"),
    ("port-in-use", "Bind for 0.0.0.0:8080 failed: port is already allocated"),
    ("port-in-use", "io error: Only one usage of each socket address (protocol/network address/port) is normally permitted. (os error 10048)"),
    ("sandbox-starting", "sandbox 'a' is in state Starting and cannot be started"),
    ("wrong-state", "sandbox 'a' is in state Created and cannot be started"),
    ("agent-unreachable", r"agent client error: connect \\.\pipe\msb-agent-1f: The system cannot find the file specified. (os error 2)"),
    ("agent-unreachable", "sandbox \"a\" has no agent endpoint (is it running?)"),
    ("exec-spawn", "failed to exec \"sh\"\n  → bad cwd: chdir \"/nope\": No such file or directory (ENOENT)"),
    ("exec-lost", "runtime error: exec session ended without exit event"),
    ("stop-timeout", "graceful stop of sandbox \"a\" (3) timed out after 1s waiting for shutdown completion and runtime release; no kill was requested"),
    ("install-lock", "runtime error: another microsandbox install operation is in progress until 2026-01-01 00:00:00"),
    ("state-db", "database error: Execution Error: error returned from database: (code: 5) database is locked"),
    ("state-db", "connect to /h/db/msb.db: error returned from database: (code: 261) database is locked"),
    ("state-db", "database error: Execution Error: error returned from database: (code: 1) index idx_manifest_layers_unique already exists"),
    ("state-db", "database error: Execution Error: error returned from database: (code: 1) duplicate column name: kind"),
    ("state-db", "database error: Execution Error: error returned from database: (code: 1555) UNIQUE constraint failed: seaql_migrations.version"),
    ("state-db-unusable", "database error: Execution Error: error returned from database: (code: 13) database or disk is full"),
    ("downgrade-recovery", "runtime error: self_downgrade_recovery_required: resume the downgrade"),
    ("image-missing", "snapshot image missing from cache: tiny:1"),
    ("image-cache", r"image error: cache error at C:\Users\A B\.microsandbox\cache\layers\sha256_1f.tar.gz: No such file or directory (os error 2)"),
    ("image-platform", "image error: no manifest for platform linux/arm64 in tiny:1"),
    ("registry-auth", "image error: registry error: Not authorized: url https://r.test/v2/a/manifests/1"),
    ("registry-auth", "image error: registry error: Authentication failure: wrong password"),
    ("registry-missing", "image error: registry error: Image manifest not found: r.test/a:1"),
    ("registry-missing", "image error: registry error: Registry error: url https://r.test/v2/toomanyrequests/manifests/1, envelope: OCI API errors: [OCI API error: manifest unknown]"),
    ("registry-unavailable", "image error: registry error: Registry error: url https://r.test/v2/a/manifests/1, envelope: OCI API errors: [OCI API error: You have reached your pull rate limit]"),
    ("registry-unavailable", "image error: registry error: Server error: url https://r.test/v2/, code: 503, message: down"),
    ("registry-unavailable", "image error: registry error: error sending request for url (https://r.test/v2/)"),
    ("missing-bindings", "invalid config: restore requires destination bindings for: filesystem /ws, disk /my data; provide --volume mappings, select captured disks with --volume GUEST, or explicitly use --allow-missing-resources"),
    ("restore-mismatch", "invalid config: restore cannot add uncaptured block devices"),
    ("restore-mismatch", "invalid config: a full snapshot must restore with its captured CPU and memory geometry"),
    ("restore-mismatch", "invalid config: external mount /ws must retain captured mount flags"),
    ("incomplete-restore", "invalid config: sandbox \"a\" has an incomplete restore; remove and recreate it from the snapshot; refusing a cold boot"),
    ("snapshot-busy", "snapshot is in use by an active operation"),
    ("bad-archive", "snapshot integrity check failed: digest mismatch"),
    ("access-denied", "io error: Access is denied. (os error 5)"),
    ("access-denied", "io error: Zugriff verweigert (os error 5)"),
    ("file-access", "io error: Input/output error (os error 5)"),
    ("unsupported", "Sandbox::start is not supported by this backend: selected msb runtime does not support teleporting"),
    ("unknown", "the moon is in the wrong phase"),
];

pub(crate) fn failures() -> Vec<Failure> {
    let listed = MESSAGES.iter().map(|(_, message)| format!("error: {message}\n"));
    listed.chain(captures::failed().map(|run| run.stderr)).map(|text| classify(&text)).collect()
}

#[track_caller]
fn check(message: &str, expected: &str) {
    assert_eq!(format!("{:?}", classify(&format!("error: {message}\n")).cause()), expected);
}

#[test]
fn each_message_has_its_kind_with_or_without_the_error_label() {
    for (kind, message) in MESSAGES {
        assert_eq!(classify(&format!("error: {message}\n")).kind(), *kind, "{message}");
        if !message.contains('\n') {
            assert_eq!(classify(message).kind(), *kind, "{message}");
        }
    }
}

#[test]
fn fields_are_extracted() {
    check(
        "invalid config: restore requires destination bindings for: mount /a, filesystem /b c, \
         disk /mount /d; provide a destination mount for each path",
        r#"MissingBindings { paths: ["/a", "/b c", "/mount /d"] }"#,
    );
    for path in ["/home/a b/snap_1", r"C:\Users\A B\snap_1", r"\\?\C:\snap_1"] {
        let message = format!("snapshot already exists: {path}");
        check(&message, &format!("SnapshotExists {{ path: Some({path:?}) }}"));
    }
    check("snapshot already exists: relative.msb", "SnapshotExists { path: None }");
    check(
        "Bind for [::1]:8080 failed: port is already allocated",
        "PortInUse { address: Some([::1]:8080) }",
    );
    check(
        "failed to exec \"a \\\"b\"\n  → permission denied: spawn",
        r#"ExecSpawn { program: "a \\\"b", reason: "permission denied" }"#,
    );
}

#[test]
fn text_that_a_user_chose_does_not_change_the_kind() {
    let templates = [
        ("sandbox-not-found", "sandbox not found: {}"),
        ("snapshot-not-found", "snapshot not found: /{}: No such file or directory (os error 2)"),
        ("snapshot-exists", "snapshot already exists: /{}"),
        ("image-missing", "image not found: {}"),
        ("invalid-config", "invalid config: rootfs bind path does not exist: /{}"),
        ("missing-bindings", "invalid config: restore requires destination bindings for: /{}; x"),
        ("mount-source", "mount-file source is not a regular file: /{}"),
        ("file-access", "cache error at {}: No such file or directory (os error 2)"),
        ("file-access", "stat /{}"),
        ("exec-spawn", "failed to exec \"sh\"\n  → not found: spawn {}"),
        ("usage", "invalid value '{}' for '--format <FORMAT>'"),
        ("state-db-unusable", "connect to /{}: (code: 26) file is not a database"),
        ("unknown", "cannot frobnicate /{}"),
    ];
    let texts: BTreeSet<_> = failures().iter().map(ToString::to_string).collect();
    for (kind, template) in templates {
        for chosen in texts.iter().flat_map(|text| [text.clone(), format!("x: error: {text}")]) {
            let stderr = format!("error: {}\n", template.replace("{}", &chosen));
            assert_eq!(classify(&stderr).kind(), kind, "{stderr}");
        }
    }
}

#[test]
fn of_several_errors_the_first_known_counts_unless_bindings_are_missing() {
    let busy = "error: database error: database is locked\n";
    let gone = "error: sandbox not found: a\n";
    let unbound = "error: invalid config: restore requires destination bindings for: mount /a; x\n";
    assert_eq!(classify(&[gone, busy].concat()).kind(), "sandbox-not-found");
    assert_eq!(classify(&["error: odd\n", busy, gone].concat()).kind(), "state-db");
    assert_eq!(classify(&[busy, unbound].concat()).kind(), "missing-bindings");
}

#[test]
fn warnings_and_hints_are_not_causes() {
    let stderr = "warn: database error: locked\n  → database error: locked\n\
                  error: odd\n  → sandbox not found: a\n";
    assert_eq!(classify(stderr).cause(), &Cause::Unknown);
    assert_eq!(classify("warn: odd\n  → database error: locked\n").cause(), &Cause::Unknown);
}

#[test]
fn the_manual_lists_every_kind_and_whether_it_is_transient() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/FAILURES.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let documented: BTreeSet<_> = manual
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split_once('`'))
        .map(|(kind, rest)| (kind, rest.starts_with(" (transient)")))
        .collect();
    let seen = failures().iter().map(|failure| (failure.kind(), failure.is_transient())).collect();
    assert_eq!(documented, seen);
}
