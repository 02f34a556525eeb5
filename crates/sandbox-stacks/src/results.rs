//! Plans and stack checkpoints as the serde types that the command line prints.

use compose_plan::{Condition, Plan, Remark, Service};
use sandbox_core::results::{
    Dependency, KeyNote, OfService, PlannedService, PublishedPort, StackPlan, StackSaved,
};

use crate::StackCheckpoint;

/// What a plan would start, note and refuse.
pub fn plan(plan: &Plan) -> StackPlan {
    let services = plan.services.iter().map(service).collect();
    StackPlan { services, notes: notes(&plan.notes), refusals: notes(&plan.refusals) }
}

/// A plan's notes or refusals.
pub fn notes(remarks: &[Remark]) -> Vec<KeyNote> {
    remarks.iter().map(|it| KeyNote { key: it.key.clone(), reason: it.reason.clone() }).collect()
}

/// A checkpoint that was just taken of the stack `source`.
pub fn saved(saved: &StackCheckpoint, source: &str) -> StackSaved {
    let parts = saved.services();
    let services =
        parts.map(|(name, part)| OfService { service: name.into(), result: part.into() });
    StackSaved {
        name: saved.name().to_owned(),
        source: source.to_owned(),
        services: services.collect(),
        replaced: saved.has_replaced(),
    }
}

fn service(
    Service { name, config, aliases, needs, stage, fixed_ports, .. }: &Service,
) -> PlannedService {
    let dependency = |(name, until): (&String, &Condition)| Dependency {
        service: name.clone(),
        condition: until.as_str(),
    };
    PlannedService {
        service: name.clone(),
        stage: *stage,
        image: config.build.is_none().then(|| config.image.clone()),
        build: config.build.as_ref().map(|build| build.context.display().to_string()),
        needs: needs.iter().map(dependency).collect(),
        aliases: aliases.clone(),
        ports: PublishedPort::list(&config.ports),
        fixed_ports: PublishedPort::list(fixed_ports),
    }
}
