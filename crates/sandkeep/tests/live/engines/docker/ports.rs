//! Host ports across restarts.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Sandkeep, docker};

const SERVER: &str = "exec httpd -f -h /data";

fn host_port(keep: &Sandkeep, name: &str) -> u16 {
    keep.json(&["inspect", name])["ports"][0]["host"].as_u64().unwrap().try_into().unwrap()
}

fn page(port: u16) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(b"GET /mark HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.lines().last().unwrap().to_owned()
}

#[test]
#[ignore = "needs Docker"]
fn a_port_stays_the_same_while_it_is_free_and_is_always_the_true_one() {
    let keep = Sandkeep::isolated("docker");
    let name = keep.start(&["-p", "80", "--on-boot-background", SERVER, "--ready-port", "80"]);
    keep.mark(&name, "kept");
    let first = host_port(&keep, &name);
    keep.ok(&["stop", "-t", "0", &name]);
    keep.ok(&["start", &name]);
    assert_eq!((host_port(&keep, &name), &*page(first)), (first, "kept"));
    docker(&["restart", "-t", "0", &name]);
    assert_eq!(docker(&["port", &name, "80"]), format!("127.0.0.1:{first}"));

    keep.ok(&["stop", "-t", "0", &name]);
    let _stranger = TcpListener::bind(("127.0.0.1", first)).unwrap();
    let started = keep.run(&["start", &name]);
    assert!(started.code == 0 && started.stderr.contains("is taken"), "{started:?}");
    let second = host_port(&keep, &name);
    assert_eq!(docker(&["port", &name, "80"]), format!("127.0.0.1:{second}"));
    assert_eq!([page(second), keep.shell(&name, "cat /mark")], ["kept"; 2]);
    keep.ok(&["rm", &name]);
    keep.assert_tidy();
}

#[test]
#[ignore = "needs Docker"]
fn a_fixed_port_that_is_taken_is_an_error() {
    let (keep, stranger) = (Sandkeep::on("docker"), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = stranger.local_addr().unwrap().port();
    let ran = keep.run(&format!("run -d -p {taken}:80 -p 81 busybox:lab -- sleep 600"));
    assert!(ran.code == 125 && ran.stderr.contains("free that host port"), "{ran:?}");
    assert!(!ran.stderr.contains("new ones"), "{ran:?}");
}
