//! Archives: the formats that must stay readable, damage that must be refused, and grants.

use std::io::{self, Read};

use checkpoint_registry::archive::{
    self, ArchiveError, Contents, Dialect, Grant, Grants, Manifest, RightsizeEntry, needs,
};
use checkpoint_registry::{Evidence, FormatError, Process, RestoreOptions, Scope, Stored};
use sandbox_spec::{Config, NetworkPolicy};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

/// Never edit these two: archives like them exist.
const MANIFEST: &[u8] = include_bytes!("format-1/manifest.json");
const ARCHIVE: &[u8] = include_bytes!("format-1/archive.tar");

const RIGHTSIZE_MANIFEST: &[u8] = include_bytes!("rightsize/archive-checkpoint.json");
const RIGHTSIZE_ENTRY: &[u8] = include_bytes!("rightsize/registry-entry.json");

fn manifest() -> Manifest {
    Manifest::decode(MANIFEST).unwrap()
}

fn written() -> Vec<u8> {
    let mut bytes = Vec::new();
    archive::write(&mut bytes, &manifest(), |_| Ok((600, io::repeat(7)))).unwrap();
    bytes
}

fn read(bytes: impl Read) -> Result<Contents, ArchiveError> {
    archive::read(bytes, |_| Ok(io::sink()))
}

fn tar(members: &[(EntryType, &str, &[u8])]) -> Vec<u8> {
    let mut tar = Builder::new(Vec::new());
    for (kind, name, bytes) in members {
        let mut header = Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        tar.append(&header, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

fn edited(json: &[u8], edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut value = serde_json::from_slice(json).unwrap();
    edit(&mut value);
    value.to_string().into()
}

fn rightsize(edit: impl FnOnce(&mut Value)) -> Result<Manifest, ArchiveError> {
    let json = edited(RIGHTSIZE_MANIFEST, edit);
    let members = [
        (EntryType::Regular, "checkpoint.json", &json[..]),
        (EntryType::Regular, "artifact", b"x"),
    ];
    read(&tar(&members)[..]).map(|contents| contents.manifest)
}

fn grants(config: &Config) -> Vec<String> {
    needs(config).iter().map(|need| need.grant.to_string()).collect()
}

#[test]
fn format_1_opens() {
    let manifest = manifest();
    assert_eq!(manifest.name.as_ref().unwrap().as_str(), "seeded");
    assert_eq!(manifest.workload.as_ref().unwrap().argv.words(), ["entry.sh", "postgres"]);
    assert_eq!(manifest.config.policy.rules()[0].to_string(), "10.0.0.0/8:443/tcp");
    let evidence = Evidence::new("00000000000000aa", vec![Process::new(214, 377)]);
    assert_eq!(manifest.scope, Scope::Full(evidence));
    assert_eq!(read(ARCHIVE).unwrap().manifest, manifest);
}

#[test]
fn what_is_written_is_read() {
    let (mut bytes, mut names) = (Vec::new(), Vec::new());
    let sum = archive::write(&mut bytes, &manifest(), |_| Ok((3, &b"abc"[..]))).unwrap();
    let contents = archive::read(&bytes[..], |name| {
        names.push(name.to_owned());
        Ok(io::sink())
    })
    .unwrap();
    assert_eq!(names, ["artifact", "volume-0.tar"]);
    assert_eq!((contents.manifest, contents.dialect), (manifest(), Dialect::Sandkeep));
    assert_eq!(contents.fingerprint, sum);
    assert_eq!(sum.to_string(), format!("{:x}", Sha256::digest(&bytes)));
    assert!(archive::write(io::sink(), &manifest(), |_| Ok((4, &b"abc"[..]))).is_err());
}

#[test]
fn each_truncation_is_called_one() {
    let bytes = written();
    for length in (513..bytes.len()).filter(|length| length % 512 < 2 || length % 97 == 0) {
        let result = read(&bytes[..length]);
        assert!(matches!(result, Err(ArchiveError::Truncated)), "at {length}: {result:?}");
    }
}

#[test]
fn no_changed_byte_changes_what_is_imported() {
    let bytes = written();
    let original = read(&bytes[..]).unwrap();
    for at in (0..bytes.len()).step_by(7) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        if let Ok(contents) = read(&damaged[..]) {
            assert_eq!(bytes[at], 0, "byte {at} is not padding");
            assert_eq!(contents.manifest, original.manifest);
            assert_ne!(contents.fingerprint, original.fingerprint);
        }
    }
}

#[test]
fn stray_members_are_refused() {
    for (kind, name, expected) in [
        (EntryType::Symlink, "artifact", "is a link"),
        (EntryType::Link, "artifact", "is a link"),
        (EntryType::Regular, "../artifact", "is a path"),
        (EntryType::Regular, "/artifact", "is a path"),
        (EntryType::Regular, "..", "is a path"),
        (EntryType::Fifo, "artifact", "is not a plain file"),
        (EntryType::GNULongName, "long", "is not a plain file"),
        (EntryType::Regular, "manifest.json", "is repeated"),
        (EntryType::Regular, "checkpoint.json", "is repeated"),
        (EntryType::Regular, "notes", "does not belong in it"),
        (EntryType::Regular, "artifact", "\"SHA256SUMS\" is missing"),
    ] {
        let bytes = tar(&[(EntryType::Regular, "manifest.json", MANIFEST), (kind, name, b"")]);
        let error = read(&bytes[..]).unwrap_err().to_string();
        assert!(error.contains(expected), "{name}: {error}");
    }
    for other in [&b""[..], b"hello", &[0; 2048], &[b'x'; 2048]] {
        assert!(matches!(read(other), Err(ArchiveError::NotAnArchive)));
    }
}

#[test]
fn limits_and_versions_are_checked_before_the_state_is_read() {
    let refusal = |manifest: &[u8]| {
        let members = [
            (EntryType::Regular, "manifest.json", manifest),
            (EntryType::Regular, "artifact", b""),
        ];
        archive::read(&tar(&members)[..], |_| -> io::Result<io::Sink> { panic!("it went on") })
            .unwrap_err()
    };
    let newer = edited(MANIFEST, |manifest| manifest["format"] = json!(4));
    assert!(matches!(refusal(&newer), ArchiveError::Manifest(FormatError::Newer(4))));
    let huge = vec![b' '; (4 << 20) + 1];
    assert!(matches!(refusal(&huge), ArchiveError::Manifest(FormatError::TooLarge)));
    let relative = edited(MANIFEST, |manifest| manifest["spec"]["mounts"][0]["host"] = json!("."));
    assert!(refusal(&relative).to_string().contains("not absolute"));
    let crowd = tar(&vec![(EntryType::XHeader, "pax", &b""[..]); 1025]);
    assert!(matches!(read(&crowd[..]), Err(ArchiveError::TooManyMembers)));
}

#[test]
fn each_thing_of_the_hosts_needs_a_grant() {
    let mut config = manifest().config;
    config.require_filtered.as_mut().unwrap().dns_name = Some("example.com".parse().unwrap());
    let expected = [
        "allow=10.0.0.0/8:443/tcp",
        "check-image=busybox",
        "check-name=example.com",
        "check-port=8080",
        "check-target=203.0.113.2:443",
        "mount=/srv/my data:ro",
        "port=127.0.0.1:15432:5432/tcp",
        "secret=TOKEN@api.example.com",
        "ssh-agent",
    ];
    assert_eq!(grants(&config), expected);
    assert!(expected.iter().all(|text| text.parse::<Grant>().is_ok()));
    assert!("/srv".parse::<Grant>().is_err());

    config = Config::new(config.image);
    config.ports = vec!["80".parse().unwrap(), "[::1]::81".parse().unwrap()];
    assert_eq!(grants(&config), [""; 0]);
    config.ports.push("0.0.0.0::82".parse().unwrap());
    config.network = Some("host".parse().unwrap());
    config.mounts = vec!["/a\u{1b}[2K:/b".parse().unwrap()];
    assert_eq!(grants(&config), ["mount=/a\\u{1b}[2K:rw", "network=host", "port=0.0.0.0::82/tcp"]);
}

#[test]
fn a_host_port_is_stored_and_needs_a_grant_unless_it_is_replaced() {
    let mut saved = manifest();
    saved.config = Config::new(saved.config.image);
    saved.config.host_ports = vec![8080.try_into().unwrap()];
    let config = Manifest::decode(&saved.encode().unwrap()).unwrap().config;
    assert_eq!(grants(&config), ["host-port=8080"]);
    assert!("host-port=8080".parse::<Grant>().is_ok());
    for changes in [RestoreOptions::default().no_network(), RestoreOptions::default().host_port(1)]
    {
        assert_eq!(Grants::default().missing(&config, &changes), []);
    }
}

#[test]
fn a_grant_covers_exactly_what_it_names_and_a_replacement_needs_none() {
    let mut config = Config::new("busybox".parse().unwrap());
    config.mounts = vec!["/srv/it's:/data".parse().unwrap()];
    config.network = Some("host".parse().unwrap());
    let missing = |granted: &[&str], changes: &RestoreOptions| {
        let grants: Grants = granted.iter().map(|text| text.parse().unwrap()).collect();
        grants.missing(&config, changes).iter().map(|need| need.grant.quoted()).collect::<Vec<_>>()
    };
    let mut changes = RestoreOptions::default();
    let near = ["mount=/srv:rw", "mount=/srv/it's:ro", "network"];
    assert_eq!(missing(&near, &changes), ["\"mount=/srv/it's:rw\"", "network=host"]);
    assert_eq!(missing(&["mount=/srv/it's:rw"], &changes), ["network=host"]);
    assert_eq!(Grants::all().missing(&config, &changes), []);
    changes.mounts = vec!["/mine:/data".parse().unwrap()];
    changes.policy = Some(NetworkPolicy::None);
    assert_eq!(missing(&[], &changes), [""; 0]);
}

#[test]
fn only_addresses_on_the_internet_are_allowed_freely() {
    let is_free = |target: &str| {
        let mut config = Config::new("busybox".parse().unwrap());
        config.policy = NetworkPolicy::Allow(vec![format!("{target}:443").parse().unwrap()]);
        needs(&config).is_empty()
    };
    for target in ["203.0.113.2", "172.32.0.0/11", "11.0.0.0/8", "[2001:db8::2]", "[2600::/12]"] {
        assert!(is_free(target), "{target}");
    }
    let others = "host example.com *.example.com 0.0.0.0/0 8.0.0.0/6 127.0.0.1 169.254.0.1 172.31.0.1 \
                  100.64.0.1 [::1] [::/0] [2000::/2] [fd00::1] [::ffff:10.0.0.1] [2002:a00:1::]";
    for target in others.split_whitespace() {
        assert!(!is_free(target), "{target}");
    }
}

/// Fails when the spec gains a key, so that someone decides whether it needs a grant.
#[test]
fn each_key_of_the_spec_has_been_judged() {
    let granted = "mounts ports network aliases policy ssh_agent secrets require_filtered";
    let dropped_on_import = "copies";
    let confined = "image pull name entrypoint command env workdir user labels cpus memory processes \
                    shm lifetime_ms root dropped_capabilities tmpfs on_boot ready ready_timeout_ms";
    let judged = [granted, dropped_on_import, confined].join(" ");
    let stored: Value = serde_json::from_slice(&manifest().encode().unwrap()).unwrap();
    for key in stored["spec"].as_object().unwrap().keys() {
        assert!(judged.split_whitespace().any(|known| known == key), "does {key} need a grant?");
    }
}

#[test]
fn rightsize_archives_open_as_each_tar_packs_them() {
    let bytes = tar(&[
        (EntryType::Directory, "./", b""),
        (EntryType::XHeader, "./PaxHeader/artifact", b"20 mtime=1798200512\n"),
        (EntryType::Regular, "./._artifact", b"attributes"),
        (EntryType::Regular, "./artifact", b"x"),
        (EntryType::Regular, "./checkpoint.json", RIGHTSIZE_MANIFEST),
    ]);
    let Contents { manifest, dialect, .. } = read(&bytes[..]).unwrap();
    assert_eq!((dialect, manifest.backend.as_str()), (Dialect::Rightsize, "docker"));
    assert_eq!(manifest.config.env.get("GREETING"), Some("héllo wörld"));
    assert_eq!(manifest.config.command.as_ref().unwrap().words()[..2], ["sh", "-c"]);
    assert_eq!(RightsizeEntry::decode(RIGHTSIZE_ENTRY).unwrap().manifest, manifest);

    let manifest = rightsize(|json| {
        json["name"] = Value::Null;
        json["spec"]["exposedPorts"] = json!([80]);
        json["spec"]["exposedUdpPorts"] = json!([53]);
        json["spec"]["memoryLimitMb"] = json!(256);
    })
    .unwrap();
    let ports: Vec<_> = manifest.config.ports.iter().map(ToString::to_string).collect();
    assert_eq!(ports, ["127.0.0.1::80/tcp", "127.0.0.1::53/udp"]);
    assert_eq!((manifest.name, manifest.config.limits.memory.unwrap().bytes()), (None, 256 << 20));
    let newer = rightsize(|json| *json = json!({ "rightsizeArchive": 2 }));
    assert!(matches!(newer, Err(ArchiveError::Manifest(FormatError::Newer(2)))));
}

#[test]
fn on_msb_rightsize_needs_a_command_from_either_dialect() {
    let on_msb = |edit: fn(&mut Value)| {
        let manifest = rightsize(|json| {
            (json["backend"], json["spec"]["command"]) = (json!("microsandbox"), Value::Null);
            edit(json);
        });
        manifest.map(|manifest| manifest.workload.unwrap().argv.words().concat())
    };
    assert_eq!(on_msb(|json| json["spec"]["capturedCmdline"] = json!(["rust"])).unwrap(), "rust");
    assert_eq!(on_msb(|json| json["capturedCommand"] = json!(["node"])).unwrap(), "node");
    assert!(matches!(on_msb(|_| {}), Err(ArchiveError::NoCommand)));
    let damaged = on_msb(|json| json["capturedCommand"] = json!("node"));
    assert!(matches!(damaged, Err(ArchiveError::Manifest(FormatError::Damaged(_)))));
}

#[test]
fn only_a_registry_entrys_own_ref_is_followed() {
    let entry = RightsizeEntry::decode(RIGHTSIZE_ENTRY).unwrap();
    assert_eq!(entry.reference, "rightsize/checkpoint:seeded");
    assert!(RightsizeEntry::decode(RIGHTSIZE_MANIFEST).is_err());
    for other in ["postgres:17", "rightsize/checkpoint:a/../../b", "rightsize/checkpoints:a"] {
        let json = edited(RIGHTSIZE_ENTRY, |json| json["ref"] = json!(other));
        assert!(RightsizeEntry::decode(&json).is_err(), "{other}");
    }
}

#[test]
fn a_refusal_cannot_drive_or_flood_a_terminal() {
    let key = format!("\x1b[2J{}", "x".repeat(1 << 20));
    let ours = Manifest::decode(&edited(MANIFEST, |it| it[&key] = json!(1))).unwrap_err();
    let theirs = rightsize(|it| it["backend"] = json!(key)).unwrap_err();
    for message in [ours.to_string(), theirs.to_string()] {
        assert!(message.len() < 2000 && !message.contains('\x1b'), "{message:.100?}");
    }
}

#[test]
fn a_manifest_that_could_not_be_read_back_is_not_written() {
    let mut manifest = manifest();
    manifest.config.mounts[0].host = "relative".into();
    let error = archive::write(io::sink(), &manifest, |_| Ok((0, io::empty()))).unwrap_err();
    assert!(error.to_string().contains("is not absolute"), "{error}");
}
