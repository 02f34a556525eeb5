//! A plain test's whole journey, with no runtime of its own.

use sandbox_core::archive::ImportOptions;
use sandbox_core::blocking::Client;
use sandbox_core::{Outcome, RestoreOptions, State};

use crate::support::{Home, idle, serving, unique};

#[test]
#[ignore = "needs Docker"]
fn sessions_restarts_networks_and_archives() {
    let home = Home::on("docker");
    let keep = Client::from((*home).clone());
    let network = keep.network().unwrap();
    let mut server = keep.start(serving().network(&network).alias("server")).unwrap();

    let session = server.session().unwrap();
    session.run("cd /tmp; (sleep 0.3; echo late >mark) &").unwrap();
    assert_eq!(server.wait_until(|| server.read_file("/tmp/mark")).unwrap(), b"late\n");
    assert_eq!(session.run("pwd").unwrap().text(), "/tmp\n");
    session.close().unwrap();

    assert!(!server.stop().unwrap().forced);
    server.start().unwrap();
    server.detach().unwrap();
    let name = server.name().clone();
    drop(server);
    let server = keep.get(name).unwrap();
    assert_eq!(server.inspect().unwrap().state, State::Running);

    keep.export(&server.checkpoint("saved").unwrap(), home.scratch("saved.tar")).unwrap();
    let imported = keep.import(home.scratch("saved.tar"), &ImportOptions::default().name("again"));
    let options = RestoreOptions::default().name(unique("copy")).env("WHO", "copy").alias("copy");
    let copy = keep.restore_with(&imported.unwrap().checkpoint, &options).unwrap();
    assert_eq!(copy.outcome(), Some(Outcome::ColdBooted));
    let seen = copy.exec(["sh", "-c", "ping -c1 server >/dev/null && echo $WHO $(cat /tmp/mark)"]);
    assert_eq!(seen.unwrap().stdout_text(), "copy late\n");
    server.remove().unwrap();
}

#[test]
#[ignore = "needs Docker"]
fn a_seed_is_built_anew_when_its_bytes_change() {
    let home = Home::on("docker");
    let keep = Client::from((*home).clone());
    let seed = |text| keep.seed("", idle().copy_bytes(text, "/text"), |_| Ok(())).unwrap();
    let (one, two) = (seed("one"), seed("two"));
    assert_eq!(seed("one").artifact.id, one.artifact.id);
    assert_eq!(keep.restore(&two).unwrap().read_file("/text").unwrap(), b"two");
}
