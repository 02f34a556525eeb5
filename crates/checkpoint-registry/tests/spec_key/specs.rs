//! Specs that use every option of the first release, and nothing newer.

use std::time::Duration;

use sandbox_spec::{EgressRequirement, OnBoot, PullPolicy, Ready, Spec};

/// Each with the name of the file that holds its key. Options that conflict are in different ones.
pub(crate) fn all() -> [(&'static str, Spec); 6] {
    let bare = || Spec::new("db");
    [
        ("bare", bare()),
        ("process", process()),
        ("files", files()),
        ("ready", ready()),
        ("allowlist", allowlist()),
        ("closed", bare().no_network().tmpfs_root("256M").require_filtered(Default::default())),
    ]
}

fn process() -> Spec {
    Spec::new("example.com:5000/team/db:17")
        .name("db")
        .pull(PullPolicy::Never)
        .entrypoint([""; 0])
        .command(["sh", "-c", "echo \"é\\\" \t\n日本", ""])
        .env("Z", "last\nline")
        .env("A", "")
        .workdir("/work dir")
        .user("999:staff")
        .label("team", "shop")
        .cpus("1.5")
        .memory("1536M")
        .max_processes(64)
        .shm_size("1G")
        .max_lifetime(Duration::from_millis(90_000))
        .drop_capability("net_raw")
        .drop_capability("ALL")
        .on_boot(OnBoot::shell("echo 'one'"))
        .on_boot(OnBoot::shell("two").in_background().as_user("nobody".parse().unwrap()))
}

fn files() -> Spec {
    Spec::new("db")
        .entrypoint(["env", "-i"])
        .root_disk("4G")
        .mount("/host/a b", "/shared")
        .mount_read_only("relative", "/etc/app/")
        .tmpfs("/run")
        .tmpfs("/scratch:64M")
        .copy("/host/seed.sql", "/seed.sql")
        .copy("/host/folder", "/opt/")
        .copy("/host/folder/.", "/srv")
}

fn ready() -> Spec {
    Spec::new("db")
        .network("shop")
        .alias("db")
        .port(80)
        .port("15432:5432")
        .port("0.0.0.0:5353:53/udp")
        .port("[::1]:8443:443")
        .ready(Ready::exec(["pg_isready", "-h", "127.0.0.1"]))
        .ready(Ready::shell("test -e /up"))
        .ready(Ready::port(5432))
        .ready(Ready::http(80, "/health?deep=1"))
        .ready(Ready::http_status(80, "/", 401))
        .ready(Ready::log(r"^up \d+$"))
        .ready(Ready::log_times("ready", 2))
        .ready(Ready::health_check())
        .ready(Ready::custom("seeded"))
        .ready_timeout(Duration::from_secs(5))
}

fn allowlist() -> Spec {
    let mut check = EgressRequirement::default();
    check.targets = ["192.0.2.1:443", "[2001:db8::1]:80"].map(|it| it.parse().unwrap()).into();
    check.allowed_host_ports = vec![8080];
    check.probe_image = Some("busybox:1.37".parse().unwrap());
    check.timeout = Some(Duration::from_millis(1500));
    check.dns_name = Some("example.com".parse().unwrap());
    Spec::new("db")
        .allow("192.0.2.7:443")
        .allow("10.0.0.0/8:53/udp")
        .allow("[2001:db8::7]:80-90")
        .allow("api.example.com:443")
        .allow("*.example.org:443")
        .allow("host:8080")
        .ssh_agent()
        .secret("TOKEN@api.example.com")
        .require_filtered(check)
}
