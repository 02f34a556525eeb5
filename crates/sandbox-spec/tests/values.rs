//! The value grammars and the rules between options.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandbox_spec::*;

#[track_caller]
fn check<T: FromStr + Display>(good: &[(&str, &str)], bad: &[&str]) {
    for (text, shown) in good {
        assert_eq!(
            text.parse::<T>().ok().map(|value| value.to_string()).as_deref(),
            Some(*shown),
            "{text}"
        );
    }
    for text in bad {
        assert!(text.parse::<T>().is_err(), "{text:?} was accepted");
    }
}

#[test]
fn names_cannot_be_flags_or_paths() {
    check::<SandboxName>(
        &[("db-1.x", "db-1.x")],
        &["a", "-rm", "a/b", "..", "a b", "é1", &"n".repeat(97)],
    );
    check::<CheckpointName>(&[("a", "a")], &["", ".hidden", "../x"]);
    check::<User>(&[("_apt", "_apt"), ("1000:1000", "1000:1000")], &["", "-u", "a:", "a:b:c"]);
}

#[test]
fn images_are_never_host_paths() {
    let good = ["redis", "localhost:5000/a/b:1.2_X", "a@sha256:0f", "ghcr.io/o/n:v1@sha256:0f"];
    check::<ImageRef>(
        &good.map(|text| (text, text)),
        &["", "./root", "/root", "..", "-x", "Redis", "a:", "a b"],
    );
    assert_eq!("localhost:5000/a".parse::<ImageRef>().unwrap().registry(), Some("localhost:5000"));
    assert_eq!("library/redis:7".parse::<ImageRef>().unwrap().registry(), None);
    assert!(!"localhost:5000/a".parse::<ImageRef>().unwrap().is_versioned());
}

#[test]
fn a_registry_is_told_from_a_repository_as_docker_tells_it() {
    let registries = [
        ("[::1]:5000/team/bb:1", Some("[::1]:5000")),
        ("[2001:DB8::2]/a:_-", Some("[2001:DB8::2]")),
        ("Host/a:_", Some("Host")),
        ("a_b.c/d", Some("a_b.c")),
        ("host/a", None),
    ];
    for (text, registry) in registries {
        assert_eq!(text.parse::<ImageRef>().unwrap().registry(), registry);
    }
    check::<ImageRef>(&[], &["[::1]", "[::1]:/a", "[::1]x/a", "[]/a", "[::1%eth0]/a", "a:-b"]);
}

#[test]
fn quantities() {
    let sizes =
        [("512m", "512M"), ("1.5G", "1536M"), ("1GiB", "1G"), ("2gb", "2G"), ("100b", "100B")];
    check::<Size>(&sizes, &["512", "0M", "-1G", "1,5G", "1X", "99999999999T", ""]);
    check::<Cpus>(&[("2", "2"), ("0.25", "0.25")], &["0", "0.0001", "two", "1e3"]);
    assert_eq!(parse_duration("1.5m"), Ok(Duration::from_secs(90)));
    assert_eq!(parse_duration("30"), Ok(Duration::from_secs(30)));
    assert!(parse_duration("0s").is_err() && parse_duration("9999999999d").is_err());
}

#[test]
fn ports_stay_on_loopback_unless_asked() {
    let good = [
        ("80", "127.0.0.1::80/tcp"),
        ("8080:80", "127.0.0.1:8080:80/tcp"),
        ("0:80", "127.0.0.1::80/tcp"),
        ("0.0.0.0::53/udp", "0.0.0.0::53/udp"),
        ("[::1]:1:2", "[::1]:1:2/tcp"),
    ];
    check::<Port>(&good, &["0", "65536", "80/sctp", "1.2.3.4:80", "host:1:2", "1:2:3"]);
}

#[test]
fn allow_rules_need_a_port() {
    let good = [
        ("example.com:443", "example.com:443/tcp"),
        ("*.example.com:443", "*.example.com:443/tcp"),
        ("10.0.0.0/8:1-9/udp", "10.0.0.0/8:1-9/udp"),
        ("[2001:db8::/32]:80", "[2001:db8::/32]:80/tcp"),
        ("host:8080", "host:8080/tcp"),
    ];
    check::<AllowRule>(
        &good,
        &["example.com", "10.0.0.256:1", "10.0.0.0/33:1", "a,allow@any:1", "a.b:9-1", "::1:80"],
    );
}

#[test]
fn guest_paths() {
    check::<GuestPath>(&[("//a/./b/", "/a/b"), ("/", "/")], &["a", "/a/../b", "/a\0"]);
    let path = |text: &str| text.parse::<GuestPath>().unwrap();
    assert!(path("/a/b").is_within(&path("/a")) && path("/a").is_within(&path("/")));
    assert!(!path("/ab").is_within(&path("/a")));
    assert_eq!("dir/f.txt:/etc/".parse::<CopyIn>().unwrap().guest, path("/etc/f.txt"));
}

#[test]
fn a_secret_given_inline_is_not_repeated() {
    let refusal = "TOKEN=hunter2@example.com".parse::<Secret>().unwrap_err().to_string();
    assert!(refusal.contains("TOKEN") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn an_env_file_reads_the_same_however_it_was_saved() {
    let clean = "# note\nA=1\nB=x=\"é\" \nFROM_HOST\n";
    let line = |key: &str, value: Option<&str>| (key.to_owned(), value.map(str::to_owned));
    let expected = vec![line("A", Some("1")), line("B", Some("x=\"é\" ")), line("FROM_HOST", None)];
    for ending in ["\n", "\r\n", "\r", "\n \n"] {
        let saved = format!("\u{feff}{}", clean.replace('\n', ending));
        assert_eq!(parse_env_file(saved.as_bytes()).as_ref(), Ok(&expected), "{saved:?}");
    }
    let refusal = |bytes: &[u8]| parse_env_file(bytes).unwrap_err().to_string();
    assert!(refusal(b"A=1\nB=\xe9\n").starts_with("line 2: the text is not UTF-8"));
    assert!(refusal(b"\nexport A=1").starts_with("line 2: invalid variable name \"export A\""));
    assert!(refusal(&vec![b'\n'; ENV_FILE_LIMIT + 1]).contains("limit"));
}

#[test]
fn conflicts_are_refused() {
    let base = || Spec::new("busybox");
    for (spec, words) in [
        (base().mount("/h", "/a").tmpfs("/a/"), "two mounts use /a"),
        (base().tmpfs("/"), "nothing can be mounted"),
        (base().tmpfs("/tmp").copy("f", "/tmp/f"), "lies under the mount"),
        (base().port("80:1").port("80:2"), "published twice"),
        (base().no_network().network("n"), "conflicts with a closed network"),
        (base().root_disk("1G").tmpfs_root("1G"), "conflicts with a tmpfs root"),
        (base().secret("K@a.test").env("K", "v"), "both a secret"),
        (base().alias("db"), "needs a network"),
        (base().network("n").alias("a..b"), "invalid alias"),
        (base().port("80/udp").ready(Ready::http(80, "/")), "publish it"),
        (base().port(80).ready(Ready::http(80, "/a\r\nX: y")), "invalid HTTP path"),
        (base().port(80).ready(Ready::http_status(80, "/", 99)), "invalid HTTP status"),
        (base().ready(Ready::port(0)), "invalid readiness port"),
        (base().ready(Ready::log("(up")), "invalid log pattern"),
        (base().ready(Ready::log_times("up", 0)), "use 1 or more"),
    ] {
        let refusal = spec.build().unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn the_workload_follows_dockers_rule() {
    let resolve = |spec: Spec| spec.build()?.resolve_argv(&["entry".into()], &["cmd".into()]);
    let base = || Spec::new("busybox");
    assert_eq!(resolve(base()).unwrap().words(), ["entry", "cmd"]);
    assert_eq!(resolve(base().command(["x"])).unwrap().words(), ["entry", "x"]);
    assert_eq!(resolve(base().entrypoint(["e"])).unwrap().words(), ["e"]);
    assert!(resolve(base().entrypoint([""; 0])).is_err());
    assert_eq!(resolve(base().entrypoint([""]).command(["x"])).unwrap().words(), ["x"]);
    let cleared = base().build().unwrap().resolve_argv(&[String::new()], &["cmd".into()]);
    assert_eq!(cleared.unwrap().words(), ["cmd"]);
}

fn survives_a_round_trip<T: FromStr + Display + PartialEq>(text: &str) -> bool {
    text.parse::<T>().ok().is_none_or(|value| value.to_string().parse::<T>().ok() == Some(value))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default() })]

    #[test]
    fn what_is_shown_parses_back(text in r"([0-9]{1,4}|[.:/*\[\]-]|::1|1\.2\.3\.4|/udp|a\.b|[GM]){1,6}") {
        prop_assert!(survives_a_round_trip::<Port>(&text));
        prop_assert!(survives_a_round_trip::<AllowRule>(&text));
        prop_assert!(survives_a_round_trip::<Size>(&text));
        prop_assert!(survives_a_round_trip::<Cpus>(&text));
        prop_assert!(survives_a_round_trip::<GuestPath>(&text));
    }
}

#[test]
fn a_list_past_its_limit_is_refused_by_name() {
    type Add = fn(Spec, u16) -> Spec;
    let lists: [(&str, u16, Add); 9] = [
        ("published ports", 1024, Spec::port),
        ("mounts", 1024, |spec, n| spec.tmpfs(format!("/{n}"))),
        ("copies", 1024, |spec, n| spec.copy("a", format!("/{n}"))),
        ("allowed targets", 1024, |spec, n| spec.allow(format!("host:{n}"))),
        ("on-boot commands", 1024, |spec, _| spec.on_boot(OnBoot::shell("true"))),
        ("dropped capabilities", 256, |spec, _| spec.drop_capability("ALL")),
        ("aliases", 256, |spec, n| spec.network("n").alias(format!("a{n}"))),
        ("secrets", 256, |spec, n| spec.secret(format!("K{n}@a.test"))),
        ("readiness checks", 64, |spec, _| spec.ready(Ready::log("up"))),
    ];
    for (what, limit, add) in lists {
        let full = (1..=limit).fold(Spec::new("busybox"), add);
        full.clone().build().unwrap();
        assert_eq!(
            add(full, limit + 1).build().unwrap_err().to_string(),
            format!("{} {what} are over the limit of {limit} for one sandbox", limit + 1)
        );
    }
}

#[test]
fn long_patterns_and_users_are_refused() {
    assert!("a".repeat(4096).parse::<LinePattern>().is_ok());
    let error = "a".repeat(4097).parse::<LinePattern>().unwrap_err();
    assert_eq!(error.to_string(), "a log pattern is over the limit of 4096 bytes");
    let half = Ready::log("a".repeat(2049));
    let error = Spec::new("busybox").ready(half.clone()).ready(half).build().unwrap_err();
    assert!(matches!(error, SpecError::TooLarge { limit: 4096, .. }), "{error}");
    check::<User>(&[("_apt", "_apt")], &[&format!("{}a", "_".repeat(256))]);
}

#[test]
fn a_range_is_one_mapping_for_each_port() {
    let shown = |text| {
        let ports = Port::parse_range(text).ok()?;
        Some(ports.iter().map(ToString::to_string).collect::<Vec<_>>())
    };
    let each = |texts: [&str; 2]| texts.map(|it| it.parse::<Port>().unwrap().to_string()).to_vec();
    assert_eq!(shown("80-81"), Some(each(["80", "81"])));
    assert_eq!(shown("90-91:80-81/udp"), Some(each(["90:80/udp", "91:81/udp"])));
    assert_eq!(shown("[::1]::80-81"), Some(each(["[::1]::80", "[::1]::81"])));
    for bad in ["81-80", "90-92:80-81", "90-91:80", "0-1", "1-65536", "-", "80-"] {
        assert_eq!(shown(bad), None, "{bad}");
    }
}

#[test]
fn extra_hosts() {
    let good = [
        ("db:192.0.2.9", "db:192.0.2.9"),
        ("db=[2001:db8::9]", "db:2001:db8::9"),
        ("db:::1", "db:::1"),
        ("me.test:host-gateway", "me.test:host-gateway"),
    ];
    check::<ExtraHost>(&good, &["db", ":192.0.2.9", "db:other", "a b:192.0.2.9", "db:1.2.3.4\n"]);
}

#[test]
fn a_tmpfs_takes_only_options_that_are_known() {
    let options = |text: &str| text.parse::<Tmpfs>().map(|it| it.mount_options());
    let usual = "exec,nosuid,nodev,mode=1777";
    assert_eq!(options("/t:1K"), Ok(format!("{usual},size=1024")));
    assert_eq!(
        options("/t:noexec,size=512,mode=700"),
        Ok(format!("{usual},size=512,noexec,mode=700"))
    );
    for bad in ["t", "/t:", "/t:64", "/t:size=", "/t:mode=8", "/t:bind", "/t:uid=me", "/t:ro;id"] {
        assert!(options(bad).is_err(), "{bad}");
    }
}

#[test]
fn the_long_form_of_a_mount_means_what_the_short_one_does() {
    let long = |text: &str| text.parse::<AnyMount>();
    assert_eq!(long("type=bind,src=app,dst=/b,readonly"), AnyMount::from_short("app:/b:ro"));
    assert_eq!(long("target=/b,ro=false"), AnyMount::from_short("/b"));
    let tmpfs = AnyMount::Tmpfs("/b:1K,mode=700".parse().unwrap());
    assert_eq!(long("type=tmpfs,dst=/b,tmpfs-size=1024,tmpfs-mode=700"), Ok(tmpfs));
    let named = Volume::new("data".parse().ok(), "/b".parse().unwrap(), false);
    assert_eq!(long("source=data,destination=/b"), Ok(AnyMount::Volume(named)));
    for bad in ["", "src=a", "type=bind,dst=/b", "type=nfs,dst=/b", "src=/a,dst=/b", "dst=/b,x=1"] {
        assert!(long(bad).is_err(), "{bad}");
    }
}
