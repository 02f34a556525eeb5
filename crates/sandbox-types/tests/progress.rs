//! A step is a value for programs, and a phrase for people.

use proptest::prelude::*;
use sandbox_types::{Action, Progress};
use serde_json::json;

proptest! {
    #[test]
    fn progress_round_trips_and_displays(name: String, done: Option<u64>, total: Option<u64>) {
        let progress = Action::WaitUntilReady.on(&name).at(done, total);
        prop_assert_eq!(progress.step.to_string(), format!("waiting for {name} to be ready"));
        prop_assert_eq!(Action::Pull.on(&name).to_string(), format!("pulling {name}"));

        let step = json!({ "action": "wait-until-ready", "subject": name });
        let written = json!({ "step": step, "done": done, "total": total });
        prop_assert_eq!(&json!(progress), &written);
        prop_assert_eq!(serde_json::from_value::<Progress>(written).unwrap(), progress);
    }
}
