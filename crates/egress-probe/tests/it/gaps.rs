//! No set of observations with a gap in it is `filtered`, and no gap hides a leak.

use egress_probe::{Platform, Verdict};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::scene::*;

/// Filtered networks, with every mix of legs and of ways to deny.
fn filtered() -> impl Strategy<Value = Scene> {
    let denials = prop::collection::vec(select(vec![TIMED_OUT, REFUSED, NO_ROUTE]), 4);
    (any::<[bool; 4]>(), denials).prop_map(|([dual_stack, msb, dns, allowed], denials)| {
        let mut scene = if dual_stack { Scene::closed_dual_stack() } else { Scene::closed() };
        scene.platform = if msb { MSB } else { Platform::Docker };
        scene.guest = denials[..scene.guest.len()].iter().map(|&said| said.into()).collect();
        if dns {
            scene.settings.dns_name = Some("a.test".parse().unwrap());
            scene =
                scene.with_leg("Server: x NXDOMAIN", "Server: x Name: a.test Address: 192.0.2.1");
        }
        if allowed {
            scene.settings.allowed.push("203.0.113.2:4445".parse().unwrap());
            scene = scene.with_leg(&connected("hello"), &connected("hello"));
        }
        scene
    })
}

#[derive(Debug, Clone)]
enum Fault {
    /// The command was killed partway through its output.
    Cut,
    /// A record, or the closing line, is missing.
    Lost,
    Stray(String),
    WrongNonce,
    MissingTool,
}

impl Fault {
    fn apply(&self, output: &str, at: Index) -> String {
        let mut lines: Vec<_> = output.lines().map(str::to_owned).collect();
        let line = at.index(lines.len().max(1));
        match self {
            _ if output.len() < 2 => return String::new(),
            Self::Cut => {
                return output[..output.floor_char_boundary(at.index(output.len() - 1))].into();
            }
            // A table of routes or addresses has no fixed length, so there the closing line goes.
            Self::Lost if lines[line].contains(" route") || lines[line].contains(" address") => {
                lines.retain(|line| !line.ends_with(" end"));
            }
            Self::Lost => drop(lines.remove(line)),
            Self::Stray(text) => lines.insert(line, text.clone()),
            Self::WrongNonce => lines[line] = lines[line].replace("feed", "f00d"),
            Self::MissingTool => lines = vec![format!("{NONCE} missing nc")],
        }
        lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        select(vec![Fault::Cut, Fault::Lost, Fault::WrongNonce, Fault::MissingTool]),
        "(000000000000feed )?\\PC{1,20}".prop_map(Fault::Stray),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_gap_is_filtered(
        scene in filtered(),
        faults in prop::array::uniform5(prop::option::weighted(0.2, (fault(), any::<Index>()))),
    ) {
        let mut outputs = scene.outputs();
        for (output, fault) in outputs.iter_mut().zip(&faults) {
            if let Some((fault, at)) = fault {
                *output = fault.apply(output, *at);
            }
        }
        // An allowed target that was reached needs no control, so losing that one leaves no gap.
        let is_needed = |text: &[String; 5]| {
            let spare = format!("connect {} <connected>", scene.guest.len() - 1);
            let mut text = text.clone();
            text[3] = text[3].split_inclusive('\n')
                .filter(|line| !(line.starts_with(NONCE) && line.contains(&spare)))
                .collect();
            text
        };
        let is_whole = is_needed(&outputs) == is_needed(&scene.outputs());
        let report = scene.judge_outputs(outputs);
        prop_assert_eq!(report.verdict == Verdict::Filtered, is_whole, "{}", report);
        prop_assert_eq!(report.remediation.is_empty(), is_whole);
    }

    #[test]
    fn no_gap_elsewhere_hides_a_leak(
        mut scene in filtered(),
        step in select(vec![1, 3, 4]),
        fault in fault(),
        at: Index,
    ) {
        scene.guest[0] = connected("hello");
        let mut outputs = scene.outputs();
        outputs[step] = fault.apply(&outputs[step], at);
        prop_assert_eq!(scene.judge_outputs(outputs).verdict, Verdict::Open);
    }
}
