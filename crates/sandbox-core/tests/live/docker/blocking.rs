//! A plain test's whole journey, with no runtime of its own.

use std::io::{Cursor, Read, Write};

use sandbox_core::archive::{Grants, ImportOptions, Source};
use sandbox_core::blocking::Client;
use sandbox_core::testing::Seeding;
use sandbox_core::{Exec, Outcome, RestoreOptions, State};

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

#[test]
#[ignore = "needs Docker"]
fn processes_logs_tars_and_forks() {
    let home = Home::on("docker");
    let keep = Client::from((*home).clone());
    let sandbox = keep.start(idle().command(["sh", "-c", "echo up; exec sleep 600"])).unwrap();
    assert_eq!(&sandbox.follow_logs().unwrap().next().unwrap().unwrap().bytes()[..], b"up\n");

    let mut tee = sandbox.spawn(Exec::new(["tee", "/said"]).piped_stdin()).unwrap();
    tee.take_stdin().unwrap().write_all(b"hello").unwrap();
    let echoed: Vec<_> = tee.by_ref().flat_map(|chunk| chunk.unwrap().bytes().to_vec()).collect();
    assert_eq!((&echoed[..], tee.wait().unwrap().code()), (&b"hello"[..], Some(0)));
    drop(sandbox.spawn(["sleep", "601"]).unwrap());
    sandbox
        .wait_until(|| sandbox.exec(Exec::shell("! ps | grep 'sleep 60[1]'"))?.ensure_success())
        .unwrap();

    let mut tar = Vec::new();
    sandbox.copy_out_tar("/said").unwrap().read_to_end(&mut tar).unwrap();
    sandbox.copy_in_tar(Cursor::new(tar), "/tmp").unwrap();
    let fork = sandbox.fork_disk([unique("fork")]).unwrap().remove(0).unwrap();
    assert_eq!(fork.read_file("/tmp/said").unwrap(), b"hello");
}

#[test]
#[ignore = "needs Docker"]
fn a_seed_in_two_steps_is_restored_from_its_name() {
    let home = Home::on("docker");
    let keep = Client::from((*home).clone());
    let begin = || keep.begin_seed("key", idle().idle()).unwrap();
    let Seeding::Begun(builder) = begin() else { panic!("a new home has a seed") };
    let sandbox = builder.sandbox();
    sandbox.write_file("/filled", "yes").unwrap();
    sandbox.wait_until(|| sandbox.exec(["pidof", "sleep"])?.ensure_success()).unwrap();
    assert!(!sandbox.stop().unwrap().forced);
    let seed = builder.finish(Ok(())).unwrap();
    assert!(matches!(begin(), Seeding::Found(found) if found.artifact == seed.artifact));

    let source = keep.find_source(seed.name.as_str()).unwrap();
    assert!(matches!(source, Source::Checkpoint(_)));
    let restored = keep.restore_from(&source, &Grants::default(), &RestoreOptions::default());
    assert_eq!(restored.unwrap().0.read_file("/filled").unwrap(), b"yes");
}
