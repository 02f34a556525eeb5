//! Reading one service of a compose file.

use sandbox_spec::{Alias, Argv, Config, PullPolicy, Spec};

use crate::mounts::Sources;
use crate::section::{Remarks, Section, read_pairs};
use crate::service::Service;
use crate::{Condition, Needs, build, health, limits, mounts, network};

/// A service, with what bears on the others.
pub(crate) struct Draft {
    pub(crate) service: Service,
    /// Each is a service and another name for it.
    pub(crate) links: Vec<(String, Alias)>,
}

impl Draft {
    /// `None` if it has been refused for its image.
    pub(crate) fn read(
        name: String,
        mut keys: Section<'_>,
        names: &[String],
        sources: &Sources,
    ) -> Option<Self> {
        let Some(config) = read_image(&mut keys) else {
            keys.skip_rest();
            return None;
        };
        let mut service = Service {
            name,
            config,
            aliases: Vec::new(),
            shared_volumes: Vec::new(),
            needs: read_needs(&mut keys, names),
            stage: 0,
            fixed_name: keys.parse("container_name"),
            fixed_ports: Vec::new(),
        };
        read_process(&mut keys, &mut service.config);
        health::read(&mut keys, &mut service.config);
        limits::read(&mut keys, &mut service.config);
        mounts::read(&mut keys, &mut service, sources);
        network::read(&mut keys, &mut service);
        let links = network::read_links(&mut keys);

        keys.skip(&["profiles"]);
        keys.note_if_set(&["restart"], "a sandbox whose workload ends is not started again");
        keys.note_if_set(&["logging", "attach"], "the log stays with the sandbox");
        keys.note_if_set(&["develop", "annotations"], "it is for other tools");
        keys.note_if_set(&["stop_grace_period"], "each stop is given its own time");
        keys.refuse_if_set(
            &["privileged", "devices", "pid", "ipc", "uts", "userns_mode", "cgroup"],
            "a sandbox is kept apart from its host; take it out",
        );
        keys.refuse_if_set(&["volumes_from"], "mount a named volume in both services instead");
        Some(Self { service, links })
    }
}

fn read_image(keys: &mut Section<'_>) -> Option<Config> {
    let image = keys.text("image");
    let build = keys.optional("build").map(build::read);
    let spec = match (&image, &build) {
        (Some(image), _) => Spec::new(image),
        (None, Some(build)) => Spec::from_build(build.clone()),
        (None, None) => {
            keys.refuse("", "it has neither `image` nor `build`; give it one");
            return None;
        }
    };
    let mut config = keys.accept(if image.is_some() { "image" } else { "build" }, spec.build())?;
    config.build = build;
    config.pull = match keys.text("pull_policy").as_deref() {
        None | Some("missing" | "if_not_present" | "build") => PullPolicy::IfMissing,
        Some("always") => PullPolicy::Always,
        Some("never") => PullPolicy::Never,
        Some(_) => {
            keys.refuse("pull_policy", "use always, never, missing or build");
            PullPolicy::default()
        }
    };
    Some(config)
}

fn read_process(keys: &mut Section<'_>, config: &mut Config) {
    let mut argv = |key| {
        let words: Vec<String> = keys.take(key)?;
        keys.accept(key, Argv::new(words))
    };
    (config.entrypoint, config.command) = (argv("entrypoint"), argv("command"));
    read_pairs(keys, "environment", |key, value| config.env.set(key, value));
    read_pairs(keys, "labels", |key, value| config.labels.set(key, value));
    config.workdir = keys.parse("working_dir");
    config.user = keys.parse("user");
    config.hostname = keys.parse("hostname");
    config.stop_signal = keys
        .text("stop_signal")
        .and_then(|signal| keys.accept("stop_signal", signal.to_ascii_uppercase().parse()));
    config.init = keys.take_or_default("init");
    config.stdin = keys.take_or_default("stdin_open");
    config.terminal = keys.take_or_default("tty");
    config.read_only = keys.take_or_default("read_only");
    config.added_capabilities = keys.parse_each("cap_add");
    config.dropped_capabilities = keys.parse_each("cap_drop");
}

fn read_needs(keys: &mut Section<'_>, names: &[String]) -> Needs {
    let mut needs = Needs::new();
    for (name, mut need) in keys.named("depends_on") {
        // That is about `docker compose restart`, and `links` sets it.
        need.skip(&["restart"]);
        let condition = need.take("condition").unwrap_or(Condition::Started);
        match (names.contains(&name), need.take("required").unwrap_or(true)) {
            (true, _) => drop(needs.insert(name, condition)),
            (false, true) => {
                need.refuse("", "there is no such service; add it, or name its profile")
            }
            (false, false) => {}
        }
    }
    needs
}

/// A link's name becomes an alias that every service sees, so no other may answer to it.
pub(crate) fn add_links(drafts: &mut [Draft], remarks: &Remarks) {
    for index in 0..drafts.len() {
        for (target, alias) in std::mem::take(&mut drafts[index].links) {
            let key = format!("services.{}.links", drafts[index].service.name);
            for Draft { service, .. } in drafts.iter_mut() {
                match (service.name == target, service.aliases.contains(&alias)) {
                    (true, false) if !service.aliases.is_empty() => {
                        service.aliases.push(alias.clone());
                    }
                    (false, true) => remarks.refuse(
                        key.clone(),
                        format_args!("{alias} names {} too; choose another name", service.name),
                    ),
                    _ => {}
                }
            }
        }
    }
}
