//! Jobs, sessions and relayfile mounts: what must hold on every provider.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use relaykit::{Release, Server, TOKEN};
use sandbox_core::ErrorKind;
use sandbox_core::job::{Bundle, Orchestrator, Provision, Script};
use sandbox_core::relay::{Draft, Mount, Options, Reason};

use crate::support::Home;

const AWKWARD: &str = "it's \"Ёあ\" $HOME `id` \\ %s\n\n";

/// Counts the processes that run `sleep $LONG`. The brackets keep it from counting itself.
const SLEEPERS: &str =
    r#"cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ' | grep -o "slee[p] $LONG " | wc -l"#;

/// A time to sleep for that no other test on this machine uses.
fn long() -> String {
    format!("600.{}", RandomState::new().hash_one(()) % 1_000_000)
}

async fn output_of(job: &Orchestrator, script: impl Into<Script>) -> String {
    job.run(script).await.unwrap().ensure_success().unwrap().text().into()
}

/// [`scripts`], [`files_and_timeouts`] and [`sessions`], in a sandbox that the client provisions. One boot.
pub async fn runs_scripts_and_sessions(home: &Home) {
    let job = Orchestrator::provision(&**home, Provision::new("busybox:lab")).await.unwrap();
    scripts(&job).await;
    files_and_timeouts(&job).await;
    sessions(&job).await;
    job.tear_down().await.unwrap();
}

/// Scripts get their folder and variables, and give their output in order.
pub async fn scripts(job: &Orchestrator) {
    let script = r#"echo 1; echo 2 >&2; cat; printf '%s|%s\377' "$PWD" "$TEXT"; exit 7"#;
    let run = job.run(Script::new(script).cwd("/etc").env("TEXT", AWKWARD)).await.unwrap();
    assert_eq!(run.output, [b"1\n2\n/etc|", AWKWARD.as_bytes(), b"\xff"].concat());
    assert_eq!(run.exit_code, Some(7));
    assert_eq!(run.ended.duration_since(run.started).unwrap(), run.duration);

    let run = job.run(Script::new("echo ran").cwd("/absent")).await.unwrap();
    assert!(
        run.exit_code != Some(0) && run.text().contains("/absent") && !run.text().contains("ran\n")
    );
    let refusal = job.run(Script::new("true").env("A;B", "")).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Invalid);
}

/// Bundles arrive whole, and a timeout kills.
pub async fn files_and_timeouts(job: &Orchestrator) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a b"), "from a path").unwrap();
    let bundle = Bundle::new().bytes("/job/src/raw", b"\0\xff").path("/job/src", folder.path());
    job.upload(bundle).await.unwrap();
    assert_eq!(job.download("/job/src/raw").await.unwrap(), b"\0\xff");
    assert_eq!(job.download("/job/src/a b").await.unwrap(), b"from a path");

    let broken =
        Bundle::new().bytes("/job/first", "").path("/job/second", folder.path().join("absent"));
    assert_eq!(job.upload(broken).await.unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(job.download("/job/first").await.unwrap_err().kind(), ErrorKind::NotFound);

    let long = long();
    let script = Script::new("echo $SANDKEEP_COMMAND_ID; sleep $LONG")
        .env("LONG", &long)
        .timeout(Duration::from_secs(3));
    let run = job.run(script).await.unwrap();
    assert_eq!((run.exit_code, Some(run.text().trim())), (None, run.command_id.as_deref()));
    assert_eq!(output_of(job, Script::new(SLEEPERS).env("LONG", long)).await, "0\n");
}

/// A session keeps its state, also after a script that ends its shell.
pub async fn sessions(job: &Orchestrator) {
    let main = |text: &str| Script::new(text).session("main");
    let check = async |text: &str, output: &[u8], code: i32| {
        let run = job.run(main(text)).await.unwrap();
        assert_eq!(
            (&run.output[..], run.exit_code),
            (output, Some(code)),
            "{text}: {}",
            run.text()
        );
    };
    let state_holds = async || {
        let expected = format!("/etc|{AWKWARD}|kept");
        check(
            r#"printf '%s|%s|' "$PWD" "$plain"; sh -c 'printf %s "$SHARED"'"#,
            expected.as_bytes(),
            0,
        )
        .await;
    };
    output_of(
        job,
        main("plain=$TEXT; export SHARED=kept; greet() { echo hi; }")
            .cwd("/etc")
            .env("TEXT", AWKWARD),
    )
    .await;
    let long = long();
    output_of(job, main("").env("LONG", &long)).await;
    check("greet\ngreet", b"hi\nhi\n", 0).await;
    check(r"printf 'a\0\377'; printf b >&2; printf c >/dev/stderr; false", b"a\0\xffbc", 1).await;
    check("cat; read -r line", b"", 1).await;
    check("exec >/dev/null; echo hidden", b"", 0).await;
    assert_eq!(
        output_of(job, Script::new("echo ${plain-unset}").session("other")).await,
        "unset\n"
    );
    assert!(output_of(job, main("head -c 1000000 /dev/zero")).await == "\0".repeat(1_000_000));

    for text in [
        "if then",
        "echo 'open",
        "echo $(",
        ". /absent",
        "echo ${absent?}",
        "set -e; false",
        "kill -9 $$",
    ] {
        assert!(
            job.run(main(text)).await.unwrap().exit_code.is_some_and(|code| code != 0),
            "{text}"
        );
        state_holds().await;
    }
    check("echo bye; exit 3", b"bye\n", 3).await;
    state_holds().await;

    output_of(job, main("sleep $LONG & (while echo noise; do sleep 0.02; done) & noisy=$!")).await;
    check("sleep 0.2; kill $noisy; echo quiet", b"quiet\n", 0).await;

    for text in [
        "sleep $LONG & setsid sleep $LONG & (sleep $LONG &); echo begun; sleep $LONG",
        "echo begun; while :; do :; done",
    ] {
        let run = job.run(main(text).timeout(Duration::from_secs(2))).await.unwrap();
        assert_eq!((&*run.text(), run.exit_code), ("begun\n", None));
        state_holds().await;
    }
    let dropped = tokio::time::timeout(Duration::from_millis(300), job.run(main("sleep $LONG")));
    assert!(dropped.await.is_err());
    state_holds().await;

    // Only the one from an earlier script is left, and it ends with the session.
    check(SLEEPERS, b"1\n", 0).await;
    job.close_session("main").await;
    check(&format!("LONG={long}; {SLEEPERS}; echo ${{plain-unset}}"), b"0\nunset\n", 0).await;
}

/// The path of each draft.
pub fn paths(drafts: &[Draft]) -> Vec<&str> {
    drafts.iter().map(|draft| draft.path.as_str()).collect()
}

/// A mount from start to stop, with a draft for each fate.
pub async fn delivery(
    job: &Orchestrator,
    server: &Server,
    mut options: Options,
    install: Option<Release>,
) {
    options.roots = vec!["/slack".into(), "/github".into()];
    options.receipt_wait = Duration::from_secs(5);
    let mount = Mount::new(options).unwrap();
    let in_mount = |text: &str| Script::new(text).cwd(&mount.options().dir);
    let binary = install.map(|release| release.fetch().unwrap());
    job.start_relay(&mount, TOKEN, binary.as_deref()).await.unwrap();

    output_of(job, in_mount("cp slack/channels/C1/messages/1700.json slack/draft-1.json")).await;
    let report = job.flush_relay(&mount).await.unwrap();
    assert_eq!(paths(&report.delivered), ["/slack/draft-1.json"], "{report:#?}");

    let drafts = "for fate in dead forbidden slow unrouted; do echo hi >slack/draft-$fate.json; done; echo last >github/create.json";
    output_of(job, in_mount(drafts)).await;
    let report = job.stop_relay(&mount).await.unwrap();
    assert_eq!(
        paths(&report.delivered),
        ["/github/create.json", "/slack/draft-1.json"],
        "{report:#?}"
    );
    assert_eq!(paths(&report.stored), ["/slack/draft-unrouted.json"]);
    assert_eq!(paths(&report.in_flight), ["/slack/draft-slow.json"]);
    let losses: Vec<_> =
        report.undeliverable.iter().map(|lost| (&*lost.draft.path, lost.reason)).collect();
    assert_eq!(
        losses,
        [
            ("/slack/draft-dead.json", Reason::NeedsAttention),
            ("/slack/draft-forbidden.json", Reason::Refused)
        ]
    );
    assert_eq!(server.content("/github/create.json").unwrap(), "last\n");
}

/// Lists the mount's processes, tokens and uploads that are in a guest.
pub async fn leftovers(job: &Orchestrator) -> String {
    let list = "grep -ls 'relayfile-moun[t]' /proc/[0-9]*/cmdline; ls -d /dev/shm/sandkeep-relay-* /tmp/relayfile-* 2>/dev/null; true";
    output_of(job, list).await
}

/// The address at which a guest finds its host.
pub async fn gateway(job: &Orchestrator) -> String {
    output_of(job, "ip route | awk '/default/ { print $3 }'").await.trim().into()
}
