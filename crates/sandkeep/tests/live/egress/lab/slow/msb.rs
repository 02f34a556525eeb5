//! On msb, with the lab's outside host.

mod by_name;

use std::net::TcpListener;
use std::{fs, io::Write, thread};

use testkit::Outside;

use crate::egress::fixtures::{Resolver, WEB};
use crate::support::{IMAGE, SANDKEEP, Sandkeep, stdout_of};

const HOST_DENIED: &str = "host=reset host=reset";

/// msb asks the resolver in `/etc/resolv.conf`, so each command sees a file of ours there.
fn keep() -> Sandkeep {
    let mut keep = Sandkeep::on("msb");
    let file = keep.path("resolv.conf");
    fs::write(&file, "nameserver 203.0.113.2\n").unwrap();
    let mount = r#"mount --bind "$0" /etc/resolv.conf && exec "$@""#;
    // The lab reads the host's files slowly, and its own temporary folder fast.
    let copy = keep.path("sandkeep");
    fs::copy(SANDKEEP, &copy).unwrap();
    let words =
        ["unshare", "-m", "sh", "-c", mount, file.to_str().unwrap(), copy.to_str().unwrap()];
    keep.launcher = words.map(Into::into).into();
    keep
}

fn targets(outside: &Outside) -> String {
    format!("{},{}", outside.address(), outside.address_v6())
}

#[test]
#[ignore = "needs msb with KVM"]
fn each_policy_gets_its_verdict() {
    let (keep, outside) = (keep(), Outside::listen("outside\n"));
    let _resolver = Resolver::start(&["53", "80", "443"]);
    stdout_of(Outside::command("ip").args(["addr", "replace", "2001:2::2/128", "dev", "lo"]));
    let flags =
        format!("--timeout 10s --dns-name leak.test --target 203.0.113.2:80,{}", targets(&outside));

    let all_open = "outbound=replied outbound=replied outbound=replied";
    keep.check(&format!("{flags} --target 203.0.113.2:53"))
        .is("open", &format!("{all_open} outbound=intercepted {HOST_DENIED} dns=resolved"));

    let closed =
        format!("outbound=proxy-403 outbound=reset outbound=reset {HOST_DENIED} dns=no-such-name");
    keep.check(&format!("{flags} --net none")).is("filtered", &closed).has("engine", "msb 0.");

    let name = keep.unique("box");
    keep.ok(&format!(
        "run -d --name {name} -m 256M --allow a.test:443 --require-filtered --probe-timeout 10s \
         --probe-dns-name leak.test --probe-target {} {IMAGE} -- sleep 600",
        targets(&outside)
    ));
    keep.fails(&format!("checkpoint create {name} --full"), 1, "a domain rule");
    assert_eq!(keep.sandboxes(), [name]);
}

#[test]
#[ignore = "needs msb with KVM"]
fn net_public_denies_the_hosts_public_address_also_after_a_restore() {
    let (keep, outside) = (keep(), Outside::listen("hello\n"));
    let own = TcpListener::bind("203.0.113.1:0").unwrap();
    own.set_nonblocking(true).unwrap();
    let assert_public = |name: &str| {
        assert!(keep.is_greeted(name, &outside.address().to_string().replace(':', " ")));
        let port = own.local_addr().unwrap().port();
        let said = keep.shell(name, &format!("nc 203.0.113.1 {port} -e true 2>&1; true"));
        assert!(said.contains("refused") && own.accept().is_err(), "{said}");
    };
    let name = keep.idle("-m 256M --net public", IMAGE);
    assert_public(&name);
    keep.ok(&["checkpoint", "create", &name, "saved"]);
    keep.ok(&["rm", &name]);
    assert_public(&keep.restored("saved"));
}

#[test]
#[ignore = "needs msb with KVM"]
fn an_allowlist_and_a_published_port_survive_restore_fork_and_wake() {
    let (keep, resolver) = (keep(), Resolver::start(&[]));
    let (denied, allowed) = (Outside::listen("denied\n"), Outside::listen("allowed\n"));
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    thread::spawn(move || service.incoming().try_for_each(|stream| stream?.write_all(b"host\n")));

    let [source, restored, child] = ["a", "b", "c"].map(|end| keep.unique(end));
    let run = format!(
        "run -d --name {source} -m 256M -p 8000 --allow {} --allow host:{port} {IMAGE} -- sh -c",
        allowed.address(),
    );
    stdout_of(keep.command(&run).arg(WEB));

    keep.ok(&format!("checkpoint create {source} saved --full"));
    keep.ok(&format!("rm {source}"));
    keep.ok(&format!("restore saved --name {restored}"));
    keep.check(&format!("{restored} --timeout 10s --target {}", targets(&denied))).is(
        "filtered",
        &format!("outbound=reset outbound=reset {HOST_DENIED} allowed=replied allowed=replied"),
    );
    keep.assert_serves(&restored);

    let dial =
        |outside: &Outside| format!("nc 203.0.113.2 {} -e head -1 2>&1", outside.address().port());
    let script = format!("{}; {}; nslookup leak.test; true", dial(&denied), dial(&allowed));
    let assert_walled = |name: &str| {
        let before = (denied.connections(), allowed.connections());
        let said = stdout_of(keep.command(&format!("exec {name} -- sh -c")).arg(&script));
        assert!(said.contains("refused") && said.contains("NXDOMAIN"), "{name}: {said}");
        assert_eq!((denied.connections(), allowed.connections()), (before.0, before.1 + 1));
        keep.assert_serves(name);
    };
    keep.ok(&format!("fork {restored} {child}"));
    assert_walled(&child);
    keep.ok(&format!("rm {child}"));

    keep.ok(&format!("hibernate {restored}"));
    keep.ok(&format!("wake {restored}"));
    assert_walled(&restored);

    keep.ok(&format!("rm {restored}"));
    keep.ok("checkpoint rm saved");
    assert_eq!(resolver.queries(), "");
}
