//! What a Docker credential helper's answer does to a call to a registry.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use crate::with_scripted_msb;

/// Starts a registry that refuses everybody, and returns its address.
fn closed_registry() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(
                b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"\r\n\
                  Content-Length: 0\r\nConnection: close\r\n\r\n",
            );
        }
    });
    address
}

#[test]
fn a_failed_helper_is_quoted_and_one_with_no_entry_leaves_the_call_anonymous() {
    let (mut keep, registry) = (with_scripted_msb(), closed_registry());
    let (folder, helper) = (keep.file(""), keep.path("docker-credential-test"));
    keep.set("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    keep.set("DOCKER_CONFIG", folder).set("DOCKER_AUTH_CONFIG", "");
    keep.set("SANDKEEP_INSECURE_REGISTRIES", &registry);
    fs::write(keep.path("config.json"), r#"{"credsStore": "test"}"#).unwrap();
    // A link to a shell, since a script that has just been written can be busy when it is run.
    std::os::unix::fs::symlink("/bin/sh", helper).unwrap();

    let anonymous = "you have none for it";
    for (answer, expected) in [
        ("echo keychain is locked; exit 1", "keychain is locked"),
        ("echo the session has expired >&2; exit 1", "the session has expired"),
        ("exit 3", "docker-credential-test failed"),
        ("echo credentials not found in native keychain; exit 1", anonymous),
        (r#"echo '{"Username": "", "Secret": ""}'"#, anonymous),
        (r#"echo '{"Username": "ann", "Secret": "x"}'"#, "refused the password of ann"),
    ] {
        // The helper's one argument is `get`, so the shell runs this file.
        fs::write(keep.path("get"), format!("cat >/dev/null; {answer}")).unwrap();
        keep.fails(&format!("checkpoint pull {registry}/saved:1"), 1, expected);
    }
}
