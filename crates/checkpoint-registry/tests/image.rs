//! A manifest in an image's config, which comes from a registry and may hold anything.

use checkpoint_registry::archive::Manifest;
use checkpoint_registry::image::{MANIFEST_KEY, put_manifest, take_manifest};
use checkpoint_registry::{Scope, Stored};
use image_layers::ImageConfig;
use serde_json::{Value, json};

fn decode(json: &Value) -> Option<ImageConfig> {
    ImageConfig::decode(json.to_string().as_bytes()).ok()
}

fn digest(digit: &str) -> String {
    format!("sha256:{}", digit.repeat(64))
}

fn plain() -> Value {
    json!({ "rootfs": { "diff_ids": [digest("a")] }, "history": [{}], "config": 7, "theirs": 1 })
}

fn of_a_container() -> Manifest {
    let mut manifest = Manifest::decode(include_bytes!("format-1/manifest.json")).unwrap();
    (manifest.scope, manifest.volumes_in_image) = (Scope::Disk, manifest.volumes.clone());
    manifest
}

#[test]
fn a_manifest_comes_out_as_it_went_in_and_leaves_the_rest() {
    let mut config = decode(&plain()).unwrap();
    put_manifest(&mut config, &of_a_container()).unwrap();
    let mut read = ImageConfig::decode(&config.encode()).unwrap();
    assert_eq!(read.json()["sandkeep.checkpoint"]["spec"]["image"], "postgres:17");
    assert_eq!(take_manifest(&mut read).unwrap(), Some(of_a_container()));
    assert_eq!(take_manifest(&mut read).unwrap(), None);
    assert_eq!(Some(&read), decode(&plain()).as_ref());

    read.add_layer(&digest("b"), "ours");
    read.labels().insert("key".into(), "value".into());
    assert_eq!(read.diff_ids(), [digest("a"), digest("b")]);
    assert_eq!(read.json()["history"], json!([{}, { "comment": "ours" }]));
    assert_eq!(read.json()["config"], json!({ "Labels": { "key": "value" } }));
}

#[test]
fn layers_must_be_listed_by_sha256() {
    let ids = [json!(null), json!([1]), json!(["sha256:../a"]), json!([digest("A")])];
    let listed = ids.map(|ids| json!({ "rootfs": { "diff_ids": ids } }));
    for json in listed.into_iter().chain([json!([]), json!({}), json!({ "rootfs": "text" })]) {
        assert_eq!(decode(&json), None, "{json}");
    }
}

#[test]
fn a_manifest_that_is_newer_or_describes_more_than_an_image_is_refused() {
    let full = json!({ "full": { "marker": "00000000000000aa", "processes": [] } });
    for (key, value, words) in [
        ("format", json!(99), "upgrade"),
        ("scope", full, "more than an image"),
        ("workload", json!(null), "more than an image"),
        ("volumes_in_image", json!([]), "more than an image"),
    ] {
        let mut json = plain();
        json[MANIFEST_KEY] = serde_json::from_slice(&of_a_container().encode().unwrap()).unwrap();
        json[MANIFEST_KEY][key] = value;
        let refusal = take_manifest(&mut decode(&json).unwrap()).unwrap_err().to_string();
        assert!(refusal.contains(words), "{key}: {refusal}");
    }
}
