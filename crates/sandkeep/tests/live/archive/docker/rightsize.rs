//! rightsize's archives and registry entries, whose files and images stay as they are.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{image_id, rightsize_archive};
use crate::support::{Sandkeep, docker};

#[test]
#[ignore = "needs Docker"]
fn imports_without_touching_its_tag() {
    let keep = Sandkeep::isolated("docker");
    let (source, tag) = (keep.start(&[]), format!("rightsize/checkpoint:{}", keep.unique("")));
    let commit = |word: &str| {
        keep.mark(&source, word);
        // rightsize leaves the image's entrypoint and command apart.
        let (entrypoint, command) = (r#"ENTRYPOINT ["env"]"#, r#"CMD ["sleep", "3600"]"#);
        docker(&["commit", "-c", entrypoint, "-c", command, &source, &tag]);
    };
    let entry = |command: Value| {
        let spec = json!({ "env": { "GREETING": "héllo" }, "command": command, "exposedPorts": [80], "memoryLimitMb": null });
        json!({ "name": "seeded", "ref": tag, "backend": "docker", "createdIso": "2020-01-01T00:00:00Z", "spec": spec })
    };
    let restored = |file: &str| {
        let imported = keep.json(&["checkpoint", "import", file]);
        assert!(imported["notes"][0].as_str().unwrap().contains("no network policy"));
        let restored = keep.json(&["restore", "seeded"]);
        let name = restored["name"].as_str().unwrap();
        let details = keep.json(&["inspect", name]);
        assert_eq!(details["ports"][0]["guest"], 80);
        (keep.shell(name, "echo $GREETING $(cat /mark)"), details["command"].clone())
    };

    commit("archived");
    docker(&["save", "-o", &keep.file("artifact"), &tag]);
    docker(&["rmi", &tag]);
    commit("current");
    let current = image_id(&tag);

    // A plain `docker load` would move the tag back to the archived image.
    let archive = rightsize_archive(&keep, &entry(json!(["sleep", "77"])));
    assert_eq!(restored(&archive), ("héllo archived".into(), json!(["env", "sleep", "77"])));
    assert!(
        keep.refusal(&["checkpoint", "import", "checkpoint.json"]).contains("out of an archive")
    );

    let text = entry(Value::Null).to_string();
    fs::write(keep.file("seeded.json"), &text).unwrap();
    assert_eq!(restored("seeded.json"), ("héllo current".into(), json!(["env", "sleep", "3600"])));
    assert_eq!(fs::read_to_string(keep.file("seeded.json")).unwrap(), text);

    keep.clear();
    assert_eq!(image_id(&tag), current);
    docker(&["rmi", &tag]);
    assert!(keep.refusal(&["checkpoint", "import", "seeded.json"]).contains("no longer has"));
    keep.assert_tidy();
}
