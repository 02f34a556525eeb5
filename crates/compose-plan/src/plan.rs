//! A whole compose file, and the rules between its services.

use std::collections::BTreeMap;

use sandbox_spec::{Config, Ready, Spec, SpecError};

use crate::draft::Draft;
use crate::mounts::{self, Sources};
use crate::section::{Remark, Remarks, Section};
use crate::{Condition, Service, network, stages};

/// What starting a compose file comes to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The services, each after all that it waits for.
    pub services: Vec<Service>,
    /// Keys that mean nothing for a sandbox, or something else than for Compose.
    pub notes: Vec<Remark>,
    /// Keys that cannot be honoured. With any, the plan must not be started.
    pub refusals: Vec<Remark>,
}

impl Plan {
    /// Reads the output of `docker compose config --format json`. It fails only on other text.
    pub fn from_json(json: &str) -> Result<Self, SpecError> {
        // Compose doubles each dollar sign, so that its output can be read as a compose file again.
        let keys = serde_json::from_str(&json.replace("$$", "$")).map_err(|cause| {
            let advice = "give the output of `docker compose config --format json`";
            SpecError::Conflict(format!("this is no JSON object: {cause}; {advice}"))
        })?;
        let remarks = Remarks::default();
        let services = read(Section::root(keys, &remarks), &remarks);
        let [notes, refusals] = [remarks.notes, remarks.refusals].map(|remarks| {
            let mut remarks = remarks.into_inner();
            remarks.sort();
            remarks
        });
        Ok(Self { services, notes, refusals })
    }

    /// Changes one service's spec, as to publish a port or to add a readiness check.
    pub fn edit(&mut self, name: &str, edit: impl FnOnce(Spec) -> Spec) -> Result<(), SpecError> {
        let names = self.services.iter().map(|service| service.name.as_str());
        let known = names.collect::<Vec<_>>().join(", ");
        let absent =
            || SpecError::Conflict(format!("there is no service {name}; use one of {known}"));
        let service = self.services.iter_mut().find(|it| it.name == name).ok_or_else(absent)?;
        service.config = edit(service.config.clone().into()).build()?;
        Ok(())
    }
}

fn read(mut file: Section<'_>, remarks: &Remarks) -> Vec<Service> {
    file.skip(&["name", "version"]);
    network::check_networks(&mut file);
    let sources = Sources::read(&mut file);
    let sections = file.named("services");
    if sections.is_empty() {
        file.refuse("services", "there is none to start; add one, or name its profile");
    }
    let names: Vec<_> = sections.iter().map(|(name, _)| name.clone()).collect();
    let read = |(name, keys)| Draft::read(name, keys, &names, &sources);
    let mut drafts: Vec<_> = sections.into_iter().filter_map(read).collect();

    share_builds(&mut drafts);
    crate::draft::add_links(&mut drafts, remarks);
    let mut services: Vec<_> = drafts.into_iter().map(|draft| draft.service).collect();
    mounts::share_volumes(&mut services, remarks);
    fit_checks(&mut services);
    for Service { name, config, .. } in &services {
        if let Err(conflict) = config.check() {
            remarks.refuse(format!("services.{name}"), conflict);
        }
    }
    // A service that is missing here has been refused, which says enough.
    if services.len() == names.len() {
        put_in_order(&mut services, remarks);
    }
    services
}

/// A service may run the image that another builds, which here gets a name of our own.
fn share_builds(drafts: &mut [Draft]) {
    let full_name = |config: &Config| match config.image.is_versioned() {
        true => config.image.to_string(),
        false => format!("{}:latest", config.image),
    };
    let configs = drafts.iter().map(|draft| &draft.service.config);
    let builds: BTreeMap<_, _> =
        configs.filter_map(|config| Some((full_name(config), config.build.clone()?))).collect();
    for config in drafts.iter_mut().map(|draft| &mut draft.service.config) {
        config.build = config.build.take().or_else(|| builds.get(&full_name(config)).cloned());
    }
}

/// Gives a check to each service whose health is awaited, and takes it from each that is to end.
fn fit_checks(services: &mut [Service]) {
    let awaited: Vec<_> = services.iter().flat_map(|service| service.needs.clone()).collect();
    for Service { name, config, .. } in services {
        let is_awaited = |condition| awaited.contains(&(name.clone(), condition));
        if is_awaited(Condition::Healthy) {
            config.ready.extend(config.ready.is_empty().then_some(Ready::HealthCheck));
        } else if is_awaited(Condition::Completed) {
            config.ready.clear();
        }
    }
}

fn put_in_order(services: &mut [Service], remarks: &Remarks) {
    let graph: Vec<_> = services.iter().map(|it| (it.name.as_str(), &it.needs)).collect();
    let stages = stages(&graph);
    let stages: Vec<_> = graph.iter().map(|(name, _)| stages.get(name).copied()).collect();
    for (service, stage) in services.iter_mut().zip(stages) {
        match stage {
            Some(stage) => service.stage = stage,
            None => remarks.refuse(
                format!("services.{}.depends_on", service.name),
                "it leads into a circle; take one dependency out",
            ),
        }
    }
    services.sort_by_key(|service| service.stage);
}
