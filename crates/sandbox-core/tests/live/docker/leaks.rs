//! What an owner leaves goes by itself, and nothing else does.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{future, thread};

use sandbox_core::{Client, Sandbox, Spec, State};

use super::{docker, exists};
use crate::support::{Home, Rerun, after, eventually, parents_home, run, tell, unique};

/// A `PATH` that has only these programs.
fn path_with(home: &Home, programs: &[&str]) -> String {
    let folder = home.scratch("bin");
    std::fs::create_dir(&folder).unwrap();
    for program in programs.iter().chain(&["sleep", "sed", "rm"]) {
        let found = run("sh", &["-c", "command -v $0", program]);
        symlink(found, folder.join(program)).unwrap();
    }
    folder.to_str().unwrap().to_owned()
}

async fn own_some_of_each(keep: Client) {
    let image = testkit::Image::busybox("ready-volume:1").volume("/data").cmd(["sleep", "600"]);
    keep.load_image(image.write()).await.unwrap();
    let (doomed, kept) = (keep.network().await.unwrap(), keep.network().await.unwrap());
    let owned = keep.start(Spec::new(image.tag()).network(&doomed)).await.unwrap();
    // Stopped, so that the engine itself would not defend its network.
    let mut detached = keep.start(after("").network(&kept)).await.unwrap();
    detached.stop().await.unwrap();
    detached.detach().await.unwrap();
    let handed_on = keep.start(after("")).await.unwrap();
    let sandboxes = [&owned, &detached, &handed_on].map(|it| it.name().as_str());
    tell(&[&sandboxes[..], &[doomed.as_ref(), kept.as_ref()]].concat());
    future::pending().await
}

async fn only_what_a_killed_owner_owned_goes(tools: &[&str]) {
    if let Some(keep) = parents_home("docker") {
        return own_some_of_each(keep).await;
    }
    let home = Home::awkward("docker");
    let mut owner = home.owner(&[("PATH", &path_with(&home, tools))]);
    let [owned, detached, handed_on, doomed, kept] = owner.hear();
    let volume = docker(&["inspect", "-f", "{{(index .Mounts 0).Name}}", &owned]);
    assert!(exists("volume", &volume));
    home.get(&handed_on).await.unwrap().detach().await.unwrap();
    let ours = home.start(after("")).await.unwrap();
    let id = docker(&["inspect", "-f", "{{index .Config.Labels \"sandkeep.id\"}}", &owned]);
    let (foreign, label) = (format!("{owned}-foreign"), format!("sandkeep.id={id}"));
    docker(&["create", "--name", &foreign, "--label", &label, "busybox:lab", "true"]);

    owner.kill();
    eventually("the network went", async || !exists("network", &doomed)).await;
    assert!(exists("container", &foreign), "a stranger's container was removed");
    docker(&["rm", &foreign]);
    assert!(!exists("container", &owned));
    eventually("the volume went", async || !exists("volume", &volume)).await;
    eventually("its record went", async || !home.names().await.contains(&owned)).await;

    assert!(home.prune(None).await.unwrap().sandboxes.is_empty());
    assert_eq!(ours.inspect().await.unwrap().state, State::Running);
    assert!(exists("container", &handed_on) && exists("network", &kept));
    home.get(&detached).await.unwrap().remove().await.unwrap();
    assert!(!exists("network", &kept));
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn curl_clears_up_after_a_killed_owner() {
    only_what_a_killed_owner_owned_goes(&["busybox", "curl"]).await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn the_docker_client_clears_up_after_a_killed_owner() {
    only_what_a_killed_owner_owned_goes(&["busybox", "docker"]).await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn with_neither_tool_a_prune_clears_up() {
    if let Some(keep) = parents_home("docker") {
        let (used, empty) = (keep.network().await.unwrap(), keep.network().await.unwrap());
        let sandbox = keep.start(after("").network(&used)).await.unwrap();
        tell(&[sandbox.name().as_str(), used.as_ref(), empty.as_ref()]);
        return future::pending().await;
    }
    let home = Home::awkward("docker");
    let mut owner = home.owner(&[("PATH", &path_with(&home, &[]))]);
    let [sandbox, used, empty] = owner.hear();
    let early = home.prune(None).await.unwrap();
    assert!(early.sandboxes.is_empty() && early.networks.is_empty(), "{early:?}");

    owner.kill();
    let pruned = home.prune(None).await.unwrap();
    assert_eq!((pruned.sandboxes.len(), pruned.networks.len()), (1, 2), "{pruned:?}");
    assert!(
        !exists("container", &sandbox) && !exists("network", &used) && !exists("network", &empty)
    );
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_dropped_and_a_static_sandbox_go_at_exit() {
    static KEPT: OnceLock<Sandbox> = OnceLock::new();
    if let Some(keep) = parents_home("docker") {
        let dropped = keep.start(after("")).await.unwrap();
        KEPT.set(keep.start(after("")).await.unwrap()).unwrap();
        return tell(&[dropped.name().as_str(), KEPT.get().unwrap().name().as_str()]);
    }
    let home = Home::awkward("docker");
    let mut owner = home.owner(&[]);
    let [dropped, kept] = owner.hear();
    owner.wait();
    assert!(!exists("container", &dropped));
    eventually("the static's record went", async || home.names().await.is_empty()).await;
    assert!(!exists("container", &kept));
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_create_that_lands_after_the_kill_is_undone() {
    if let Some(keep) = parents_home("docker") {
        keep.start(after("")).await.unwrap();
    }
    let home = Home::awkward("docker");
    let socket = tempfile::tempdir().unwrap();
    let (events, heard) = mpsc::channel();
    let socket = socket.path().join("engine");
    delay_creates(&socket, events);

    let owner = home.owner(&[("DOCKER_HOST", &format!("unix://{}", socket.display()))]);
    let next = || heard.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!(next(), "held");
    let [name] = home.names().await.try_into().unwrap();
    owner.kill();
    assert_eq!(next(), "HTTP/1.1 201");
    eventually("its record went", async || home.names().await.is_empty()).await;
    assert!(!exists("container", &name));
}

/// Stands before the engine, and passes a create on only a second after its sender has died.
fn delay_creates(socket: &Path, events: mpsc::Sender<String>) {
    let host = docker(&["context", "inspect", "-f", "{{.Endpoints.docker.Host}}"]);
    let engine = host.strip_prefix("unix://").expect("a local engine").to_owned();
    let serve = move |mut client: UnixStream| -> io::Result<()> {
        let (mut engine, mut request) = (UnixStream::connect(&engine)?, vec![0; 1 << 16]);
        let length = client.read(&mut request)?;
        request.truncate(length);
        if String::from_utf8_lossy(&request).contains("/containers/create") {
            events.send("held".to_owned()).unwrap();
            client.read_to_end(&mut request)?;
            thread::sleep(Duration::from_secs(1));
            let mut status = [0; 12];
            engine.write_all(&request).and_then(|()| engine.read_exact(&mut status))?;
            return events.send(String::from_utf8_lossy(&status).into()).map_err(io::Error::other);
        }
        engine.write_all(&request)?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &engine, &mut &client));
            let _closed = io::copy(&mut &client, &mut &engine);
            engine.shutdown(Shutdown::Both)
        })
    };
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_start_that_is_given_up_frees_its_name() {
    let home = Home::awkward("docker");
    let name = unique("given-up");
    for milliseconds in [5, 10, 20, 40, 80, 160] {
        let start = home.start(after("").name(&name));
        if let Ok(started) = tokio::time::timeout(Duration::from_millis(milliseconds), start).await
        {
            started.unwrap();
        }
        assert!(home.names().await.is_empty(), "after {milliseconds} ms");
    }
    home.start(after("").name(&name)).await.unwrap();
}
