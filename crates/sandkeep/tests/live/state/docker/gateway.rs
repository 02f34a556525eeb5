//! What needs the gateway's image.

use serde_json::json;

use crate::support::{Sandkeep, docker};

#[test]
#[ignore = "needs Docker"]
fn a_restart_without_its_secret_is_refused_before_the_stop() {
    let mut keep = Sandkeep::on("docker");
    let name = keep.unique("agent");
    keep.launcher.splice(..0, ["env".into(), "API_KEY=value".into()]);
    keep.run_marked(&name, "--secret API_KEY@api.test", "");
    keep.launcher.drain(..2);

    let started = || docker(&["inspect", "-f", "{{.State.Running}} {{.State.StartedAt}}", &name]);
    let before = started();
    keep.fails(&["restart", &name], 1, "API_KEY");
    assert!(before.starts_with("true") && started() == before);
}

#[test]
#[ignore = "needs Docker"]
fn only_this_homes_own_archive_keeps_the_default_network_and_its_labels() {
    let [here, there] = [(); 2].map(|()| Sandkeep::on("docker"));
    let (source, file) = (here.unique("source"), here.file("saved.tar"));
    here.run_marked(&source, "--label proxy.route=theirs", "");
    here.ok(&format!("checkpoint create {source} saved -o {file}"));
    there.ok(&["checkpoint", "import", &file]);

    for (keep, words, net, label) in [
        (&here, &*file, "default", "theirs"),
        (&there, &file, "public", ""),
        (&there, "saved", "public", ""),
        (&there, &format!("{file} --net default"), "default", ""),
    ] {
        let restored = keep.json(&format!("restore {words}"));
        let name = restored["name"].as_str().unwrap();
        assert_eq!(keep.json(&["inspect", name])["net"], net, "{words}");
        assert_eq!(restored["gateway"], json!((net == "public").then_some("up")));
        let applied = docker(&["inspect", "-f", r#"{{index .Config.Labels "proxy.route"}}"#, name]);
        assert_eq!(applied, label, "{words}");
    }
}
