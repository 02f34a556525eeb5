//! What holds for every plan.

use compose_plan::Plan;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

fn plan(services: Value) -> Plan {
    // As Compose prints it.
    Plan::from_json(&json!({ "services": services }).to_string().replace('$', "$$")).unwrap()
}

/// Whether the dependencies of `service` lead into a circle.
fn has_circle(graph: &[Vec<usize>], service: usize, depth: usize) -> bool {
    depth > graph.len() || graph[service].iter().any(|next| has_circle(graph, *next, depth + 1))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_service_comes_after_all_that_it_waits_for_unless_there_is_a_circle(
        graph in prop::collection::vec(prop::collection::vec(0..6_usize, 0..2), 6),
    ) {
        let service = |(index, needs): (usize, &Vec<usize>)| {
            let needs = needs.iter().map(|it| (format!("s{it}"), json!({ "condition": "service_started" })));
            (format!("s{index}"), json!({ "image": "app", "depends_on": Map::from_iter(needs) }))
        };
        let Plan { services, refusals, .. } = plan(graph.iter().enumerate().map(service).collect());
        let stuck = (0..graph.len()).filter(|service| has_circle(&graph, *service, 0));
        let stuck: Vec<_> = stuck.map(|index| format!("services.s{index}.depends_on")).collect();
        prop_assert_eq!(Vec::from_iter(refusals.iter().map(|it| it.key.clone())), stuck);
        for (place, service) in services.iter().enumerate().filter(|_| refusals.is_empty()) {
            let is_earlier = |name: &String| services[..place].iter().any(|it| it.name == *name);
            prop_assert!(service.needs.keys().all(is_earlier));
        }
    }

    #[test]
    fn a_variable_and_a_command_stay_the_same_text(text in r#"[a-z $"'\\{}\né]{0,12}"#) {
        let plan = plan(json!({ "app": { "image": "app", "environment": { "A": text }, "command": ["echo", text] } }));
        let config = &plan.services[0].config;
        prop_assert_eq!(config.env.get("A"), Some(&*text));
        prop_assert_eq!(config.command.as_ref().unwrap().words(), ["echo", &text]);
    }

    #[test]
    fn an_unknown_key_is_refused_by_name(key in "zz[a-z_]{1,8}") {
        let plan = plan(json!({ "app": { "image": "app", &key: "on" } }));
        prop_assert_eq!(&plan.refusals[0].key, &format!("services.app.{key}"));
    }
}
