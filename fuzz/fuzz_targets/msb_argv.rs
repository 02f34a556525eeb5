//! msb's argv, built from lines of `OPTION VALUE`: a value never becomes a flag or splits a spec.
#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use msb_cmd::{Boot, Exec};
use sandbox_spec::{Argv, Config, SandboxName, Spec};

fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let spec = Spec::new(lines.next().unwrap_or_default());
    let Ok(config) = lines.fold(spec, apply).build() else { return };
    let name = config.name.clone().unwrap_or_else(|| "fuzz".parse().unwrap());

    let boot = Boot::new(&name, &config);
    if let Ok(create) = boot.create() {
        check_boot(create.args(), &config, config.image.as_str());
    }
    if let Ok(restore) = boot.restore(Path::new("/snapshot")) {
        check_boot(restore.args(), &config, "/snapshot");
    }
    if let Ok(command) = Argv::new(text.split(' ')) {
        check_exec(&name, &config, &command);
    }
});

fn apply(spec: Spec, line: &str) -> Spec {
    let (option, value) = line.split_once(' ').unwrap_or_default();
    let (left, right) = value.split_once(' ').unwrap_or((value, ""));
    match option {
        "name" => spec.name(value),
        "env" => spec.env(left, right),
        "label" => spec.label(left, right),
        "workdir" => spec.workdir(value),
        "user" => spec.user(value),
        "cpus" => spec.cpus(value),
        "memory" => spec.memory(value),
        "port" => spec.port(value),
        "mount" => spec.mount(left, right),
        "mount-ro" => spec.mount_read_only(left, right),
        "closed" => spec.no_network(),
        "allow" => spec.allow(value),
        "secret" => spec.secret(value),
        _ => spec,
    }
}

fn values<'a>(args: &'a [String], flag: &str) -> Vec<&'a str> {
    args.iter().filter_map(|arg| arg.strip_prefix(flag)).collect()
}

fn check_boot(args: &[String], config: &Config, subject: &str) {
    assert!(args.iter().all(|arg| !arg.contains('\0')));
    let positional: Vec<_> = args[1..].iter().filter(|arg| !arg.starts_with('-')).collect();
    assert_eq!(positional, [subject]);

    let volumes = values(args, "--volume=");
    assert_eq!(volumes.len(), config.mounts.len());
    for (volume, mount) in volumes.iter().zip(&config.mounts) {
        let host = mount.host.to_str().unwrap();
        let mode = if mount.read_only { "ro" } else { "rw" };
        let fields: Vec<_> = volume.split([':', ',', ';']).collect();
        assert_eq!(fields, [host, mount.guest.as_str(), mode]);
        assert!(host.starts_with('/'), "msb would take {host:?} for a named volume");
    }

    let closed = !config.policy.reaches_internet();
    assert_eq!(values(args, "--net-default=") == ["deny"], closed);
    let rules = values(args, "--net-rule=").join(",");
    let egress = rules.split_terminator(',').filter(|rule| !rule.starts_with("allow:ingress@"));
    assert_eq!(egress.count(), config.policy.rules().len());
}

fn check_exec(name: &SandboxName, config: &Config, command: &Argv) {
    let exec = Exec::streamed().env(&config.env).user(config.user.as_ref());
    let call = exec.workdir(config.workdir.as_ref()).run(name, command);
    let (ours, guest) = call.args().split_at(call.args().iter().position(|a| a == "--").unwrap());
    assert_eq!(&guest[1..], command.words());

    let positional: Vec<_> = ours[1..].iter().filter(|arg| !arg.starts_with('-')).collect();
    assert_eq!(positional, [name.as_str()]);
    let env = values(ours, "--env=").into_iter().map(|pair| pair.split_once('=').unwrap());
    assert!(env.eq(config.env.iter()));
}
