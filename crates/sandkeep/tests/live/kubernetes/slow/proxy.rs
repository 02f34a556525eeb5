//! The cluster behind a real proxy, tinyproxy, on the hub's loopback.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::kubernetes::{kubectl, lab};
use crate::support::{IMAGE, Sandkeep, stdout_of, wait_for};

struct Proxy {
    child: Child,
    address: SocketAddr,
    log: PathBuf,
}

impl Proxy {
    fn start(keep: &Sandkeep) -> Self {
        let (address, config, log) =
            (free_address(), keep.path("proxy.conf"), keep.path("proxy.log"));
        let settings = "Listen 127.0.0.1\nBasicAuth ann secret\nLogLevel Connect\nTimeout 600";
        fs::write(&config, format!("Port {}\n{settings}\n", address.port())).unwrap();
        let mut command = Command::new("tinyproxy");
        command.args(["-d", "-c"]).arg(config).stdout(File::create(&log).unwrap());
        let proxy = Self { child: command.spawn().unwrap(), address, log };
        wait_for("the proxy", || TcpStream::connect(address).is_ok());
        proxy
    }

    fn url(&self) -> String {
        format!("http://ann:secret@{}", self.address)
    }

    /// Whether it was asked for a tunnel during `step`.
    fn carries(&self, step: impl FnOnce()) -> bool {
        let tunnels = || fs::read_to_string(&self.log).unwrap().matches("CONNECT 1").count();
        let before = tunnels();
        step();
        tunnels() > before
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// Reads a page of the sandbox's web server through `forward`.
fn fetch_page(keep: &Sandkeep, name: &str, address: SocketAddr) {
    let mut forward = keep.spawn(&["forward", name]);
    let line = BufReader::new(forward.stdout.take().unwrap()).lines().next();
    assert!(line.is_some(), "{:?}", forward.wait_with_output());
    let (mut client, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    client.write_all(b"GET /passwd HTTP/1.0\r\n\r\n").unwrap();
    client.read_to_string(&mut page).unwrap();
    forward.kill().and_then(|()| forward.wait()).unwrap();
    assert!(page.contains("root:"), "{page}");
}

#[test]
#[ignore = "needs kube-lab"]
fn commands_use_https_proxy_exactly_when_kubectl_does() {
    let mut keep = Sandkeep::on("kubernetes");
    let (proxy, name, address) = (Proxy::start(&keep), keep.unique("web"), free_address());
    keep.set("HTTPS_PROXY", proxy.url()).set("NO_PROXY", "").set("no_proxy", "");
    let flags = format!("--name {name} -p {}:80 --ready-port 80", address.port());
    let run = format!("run -d {flags} {IMAGE} -- sh -c 'echo up; exec httpd -f -p 80 -h /etc'");
    assert!(proxy.carries(|| drop(keep.ok(&run))));

    // Another command's handle is open all the while, and must leave the host port to `forward`.
    let mut logs = keep.spawn(&["logs", "-f", &name]);
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "up");

    let server = kubectl("config view -o jsonpath={.clusters[0].cluster.server}");
    let host_and_port = server.trim_start_matches("https://");
    let host = host_and_port.split_once(':').unwrap().0;
    for (no_proxy, is_proxied) in [
        ("", true),
        ("localhost,,.corp.test,", true),
        (&format!("{host}:1"), true),
        (host, false),
        (&format!("corp.test, {host_and_port},"), false),
        (&format!("{host}/24"), false),
        ("corp.test,*", false),
    ] {
        keep.set("NO_PROXY", no_proxy);
        let seen = [
            proxy.carries(|| drop(stdout_of(keep.tool("kubectl").args(["get", "--raw=/version"])))),
            proxy.carries(|| assert_eq!(keep.shell(&name, "echo here"), "here")),
            proxy.carries(|| fetch_page(&keep, &name, address)),
        ];
        assert_eq!(seen, [is_proxied; 3], "kubectl, exec and forward with {no_proxy:?}");
    }
    logs.kill().and_then(|()| logs.wait()).unwrap();

    // The kubeconfig's own proxy outranks both variables.
    let config = keep.path("kubeconfig");
    fs::copy(lab("KUBECONFIG"), &config).unwrap();
    keep.set("KUBECONFIG", config).set("HTTPS_PROXY", "ftp://127.0.0.1");
    let cluster =
        stdout_of(keep.tool("kubectl").args(["config", "view", "-o=jsonpath={.clusters[0].name}"]));
    let flag = format!("--proxy-url={}", proxy.url());
    stdout_of(keep.tool("kubectl").args(["config", "set-cluster", &cluster, &flag]));
    assert!(proxy.carries(|| assert_eq!(keep.shell(&name, "echo here"), "here")));

    keep.set("KUBECONFIG", lab("KUBECONFIG")).set("NO_PROXY", "");
    keep.fails(&["inspect", &name], 1, "HTTPS_PROXY is no http, https or socks5 URL");
    keep.set("HTTPS_PROXY", format!("ann:wrong@{}", proxy.address));
    let refusal = keep.refusal(&["inspect", &name]);
    assert!(refusal.contains("through the proxy at") && !refusal.contains("wrong"), "{refusal}");
    keep.set("HTTPS_PROXY", format!("ann:secret@{}", proxy.address));
    assert!(proxy.carries(|| drop(keep.ok(&["rm", &name]))));
}
