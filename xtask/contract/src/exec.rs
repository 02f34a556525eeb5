//! Commands. Each clause takes a running sandbox, and leaves it usable.

use std::time::Duration;

use sandbox_core::{Chunk, ErrorKind, Exec, Exit, Process, Sandbox, Signal, TerminalSize};
use tokio::io::AsyncWriteExt;

use crate::support::{eventually, noise, refused, sh};

async fn read_until(process: &mut Process, wanted: &str) {
    let mut seen = String::new();
    while !seen.contains(wanted) {
        let chunk = process
            .next()
            .await
            .unwrap()
            .unwrap_or_else(|| panic!("ended after {seen:?}, before {wanted:?}"));
        seen += &String::from_utf8_lossy(chunk.bytes());
    }
}

async fn sleepers(sandbox: &Sandbox, seconds: u32) -> usize {
    sh(sandbox, "ps -o args")
        .await
        .lines()
        .filter(|line| *line == format!("sleep {seconds}"))
        .count()
}

/// Both streams and the input carry any bytes, and buffered output has a limit.
pub async fn keeps_streams_apart(sandbox: &Sandbox) {
    let bytes = noise(10 << 20);
    let output = sandbox.exec(Exec::shell("cat >/tmp/big; cat /tmp/big >&2 & cat /tmp/big; wait; printf '\\377' >&2; rm /tmp/big; exit 7").input(bytes.clone())).await.unwrap();
    assert_eq!(output.code(), Some(7));
    assert!(output.stdout == bytes, "stdout differs");
    assert!(output.stderr == [&bytes[..], b"\xff"].concat(), "stderr differs");

    refused(
        sandbox.exec(Exec::shell("head -c 2000 /dev/zero").output_limit(1000)).await,
        ErrorKind::LimitExceeded,
    );
}

/// No word or variable is read by a shell, or shown by a wrapper.
pub async fn passes_text_as_text(sandbox: &Sandbox) {
    let awkward = "-x 'a' \"b\" $HOME `c` \\ é\n;";
    let show = [
        "sh",
        "-c",
        r#"printf '%s|%s|%s|%s|' "$1" "$VALUE" "$PWD" "$(id -un)"; cat"#,
        "sh",
        awkward,
    ];
    let output = sandbox
        .exec(Exec::new(show).env("VALUE", awkward).workdir("/etc").user("nobody"))
        .await
        .unwrap();
    assert_eq!(output.stdout_text(), format!("{awkward}|{awkward}|/etc|nobody|"));

    let dotted = sandbox.exec(Exec::new(["env"]).env("node.name", "a b")).await.unwrap();
    assert!(dotted.stdout_text().lines().any(|line| line == "node.name=a b"));

    // As `pgrep -f` would: only the command itself may hold its words.
    let listed = sandbox
        .exec([
            // By its path, or busybox's shell would run it without an exec.
            "/bin/busybox",
            "find",
            "/proc",
            "-maxdepth",
            "2",
            "-name",
            "cmdline",
            "-exec",
            "cat",
            "{}",
            "+",
            "-o",
            "-name",
            "no-such-server",
        ])
        .await
        .unwrap();
    assert_eq!(listed.stdout_text().matches("no-such-server").count(), 1, "{listed:?}");

    let note = Exec::shell("echo \"$VALUE\" >/tmp/detached; exec sleep 602").env("VALUE", awkward);
    sandbox.spawn_detached(note).await.unwrap();
    eventually("it ran on", async || sleepers(sandbox, 602).await == 1).await;
    assert_eq!(sh(sandbox, "cat /tmp/detached").await, awkward);
    refused(sandbox.spawn_detached(["/absent"]).await, ErrorKind::MissingTool);
}

/// A guest's failure is never taken for the backend's.
pub async fn reports_the_guests_failures_as_results(sandbox: &Sandbox) {
    let words = "error: database error: database is locked";
    let output = sandbox
        .exec(Exec::shell(format!("echo ran >>/tmp/runs; echo '{words}' >&2; exit 1")))
        .await
        .unwrap();
    assert_eq!((output.code(), output.stderr_text().trim()), (Some(1), words));
    assert_eq!(sh(sandbox, "cat /tmp/runs").await, "ran");

    let deaf = sandbox.exec(Exec::shell("exec <&-; exit 5").input(noise(4 << 20))).await.unwrap();
    assert_eq!((deaf.code(), deaf.stderr_text().trim()), (Some(5), ""));
    assert_eq!(sandbox.exec(["/absent"]).await.unwrap().code(), Some(127));
    let killed = sandbox.exec(Exec::shell("kill -KILL $$")).await.unwrap();
    assert_eq!((killed.code(), &*killed.stderr), (Some(137), &[][..]));
    refused(sandbox.exec(Exec::new(["true"]).workdir("/absent")).await, ErrorKind::Invalid);
}

/// A timeout and a drop each end all of a command's processes.
pub async fn kills_on_timeout_and_on_drop(sandbox: &Sandbox) {
    let stubborn = Exec::shell("trap '' TERM; echo before; sleep 600 & sleep 600")
        .timeout(Duration::from_secs(2));
    let output = sandbox.exec(stubborn).await.unwrap();
    assert_eq!(
        (output.exit, &*output.stdout_text()),
        (Exit::TimedOut { killed: true }, "before\n")
    );
    assert_eq!(sleepers(sandbox, 600).await, 0);

    tokio::select! {
        ended = sandbox.exec(["sleep", "601"]) => panic!("{ended:?}"),
        () = eventually("it ran", async || sleepers(sandbox, 601).await == 1) => {}
    }
    eventually("the drop killed it", async || sleepers(sandbox, 601).await == 0).await;

    // It ended in time, and is only read late.
    let mut prompt =
        sandbox.spawn(Exec::shell("exit 4").timeout(Duration::from_secs(3))).await.unwrap();
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(prompt.wait().await.unwrap(), Exit::Code(4));
}

/// A command is talked to and signalled while it runs.
pub async fn streams_and_takes_signals(sandbox: &Sandbox) {
    let script = "read -r line; trap 'echo bye >&2; exit 9' INT; echo \"got $line\"; while :; do sleep 1; done";
    let mut process = sandbox.spawn(Exec::shell(script).piped_stdin()).await.unwrap();
    let mut stdin = process.take_stdin().unwrap();
    stdin.write_all(b"ping\n").await.unwrap();
    read_until(&mut process, "got ping").await;

    process.control().signal(&"SIGINT".parse::<Signal>().unwrap()).await.unwrap();
    assert_eq!(process.next().await.unwrap(), Some(Chunk::Stderr("bye\n".into())));
    assert_eq!(process.wait().await.unwrap(), Exit::Code(9));
}

/// A terminal has its size, is resized, and sees the end of its input.
pub async fn gives_a_terminal(sandbox: &Sandbox) {
    let script = "stty size; read -r _; until [ \"$(stty size)\" = '40 120' ]; do sleep 0.2; done; printf '\\001resized' >&2; exit 3";
    let mut process = sandbox
        .spawn(
            Exec::shell(script)
                .terminal(TerminalSize { columns: 100, rows: 30 })
                .piped_stdin()
                .timeout(Duration::from_secs(60)),
        )
        .await
        .unwrap();
    let mut keys = process.take_stdin().unwrap();
    read_until(&mut process, "30 100").await;
    process.control().resize(TerminalSize { columns: 120, rows: 40 }).await.unwrap();
    keys.write_all(b"\r").await.unwrap();
    read_until(&mut process, "\u{1}resized").await;
    assert_eq!(process.wait().await.unwrap(), Exit::Code(3));

    let piped = Exec::shell("cat >/dev/null; cat; echo ended").input("no newline");
    let piped = piped.terminal(TerminalSize { columns: 80, rows: 24 });
    let output = sandbox.exec(piped.timeout(Duration::from_secs(60))).await.unwrap();
    assert!(output.code() == Some(0) && output.stdout_text().contains("ended"), "{output:?}");
}
