//! A report as JSON, or in any other format of serde's.

use serde::{Serialize, Serializer};

use crate::{Leg, Report};

/// As `{verdict, engine, legs, not_tested, remediation}`.
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            verdict: &'a str,
            engine: &'a Option<String>,
            legs: &'a [Leg],
            not_tested: Vec<String>,
            remediation: &'a [String],
        }
        let Self { engine, legs, remediation, .. } = self;
        let not_tested = self.not_tested.iter().map(ToString::to_string).collect();
        Shown { verdict: self.verdict.as_str(), engine, legs, not_tested, remediation }
            .serialize(serializer)
    }
}

/// As `{kind, target, outcome, reason, evidence}`.
impl Serialize for Leg {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([
            ("kind", self.kind.as_str()),
            ("target", &self.target),
            ("outcome", self.outcome().as_str()),
            ("reason", self.reason.as_str()),
            ("evidence", &self.evidence),
        ])
    }
}
