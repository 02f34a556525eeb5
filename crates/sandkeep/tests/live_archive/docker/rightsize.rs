//! rightsize's archives and registry entries, whose files and images stay as they are.

use std::fs;

use serde_json::{Value, json};

use crate::home::{Home, docker, image_id, rightsize_archive};

#[test]
#[ignore = "needs Docker"]
fn imports_without_touching_its_tag() {
    let home = Home::on("docker");
    let (source, tag) = (home.start(&[]), format!("rightsize/checkpoint:{}", home.unique("")));
    let commit = |word: &str| {
        home.mark(&source, word);
        // rightsize leaves the image's entrypoint and command apart.
        let (entrypoint, command) = (r#"ENTRYPOINT ["env"]"#, r#"CMD ["sleep", "3600"]"#);
        docker(&["commit", "-c", entrypoint, "-c", command, &source, &tag]);
    };
    let entry = |command: Value| {
        let spec = json!({ "env": { "GREETING": "héllo" }, "command": command, "exposedPorts": [80], "memoryLimitMb": null });
        json!({ "name": "seeded", "ref": tag, "backend": "docker", "createdIso": "2020-01-01T00:00:00Z", "spec": spec })
    };
    let restored = |file: &str| {
        let imported = home.json(&["checkpoint", "import", file]);
        assert!(imported["notes"][0].as_str().unwrap().contains("no network policy"));
        let restored = home.json(&["restore", "seeded"]);
        let name = restored["name"].as_str().unwrap();
        let details = home.json(&["inspect", name]);
        assert_eq!(details["ports"][0]["guest"], 80);
        (home.shell(name, "echo $GREETING $(cat /mark)"), details["command"].clone())
    };

    commit("archived");
    docker(&["save", "-o", &home.file("artifact"), &tag]);
    docker(&["rmi", &tag]);
    commit("current");
    let current = image_id(&tag);

    // A plain `docker load` would move the tag back to the archived image.
    let archive = rightsize_archive(&home, &entry(json!(["sleep", "77"])));
    assert_eq!(restored(&archive), ("héllo archived".into(), json!(["env", "sleep", "77"])));
    assert!(
        home.refusal(&["checkpoint", "import", "checkpoint.json"]).contains("out of an archive")
    );

    let text = entry(Value::Null).to_string();
    fs::write(home.file("seeded.json"), &text).unwrap();
    assert_eq!(restored("seeded.json"), ("héllo current".into(), json!(["env", "sleep", "3600"])));
    assert_eq!(fs::read_to_string(home.file("seeded.json")).unwrap(), text);

    home.clear();
    assert_eq!(image_id(&tag), current);
    docker(&["rmi", &tag]);
    assert!(home.refusal(&["checkpoint", "import", "seeded.json"]).contains("no longer has"));
    home.assert_tidy();
}
