//! Errors survive serde, and rewording changes nothing but the advice.

use proptest::prelude::*;
use sandbox_types::{Advice, ErrorInfo, ErrorKind, Message, Remedy};
use serde_json::json;

fn remedies() -> impl Strategy<Value = Remedy> {
    let restore = ("[a-z][a-z0-9._-]{1,20}", "[a-z][a-z0-9._-]{1,20}")
        .prop_map(|(saved, name)| Remedy::Restore(saved.parse().unwrap(), name.parse().unwrap()));
    prop_oneof![Just(Remedy::ListSandboxes), Just(Remedy::SkipMounts), restore]
}

fn kinds() -> impl Strategy<Value = ErrorKind> {
    use ErrorKind::*;
    prop::sample::select(vec![Invalid, NotFound, HostResourceMissing, OnBootFailed, PortInUse, Io])
}

proptest! {
    #[test]
    fn an_error_round_trips(kind in kinds(), text: String, remedy in prop::option::of(remedies())) {
        let error = ErrorInfo::new(kind, text, remedy);
        let json = serde_json::to_value(&error).unwrap();
        prop_assert_eq!(&json["kind"], kind.as_str());
        prop_assert_eq!(serde_json::from_value::<ErrorInfo>(json).unwrap(), error);
    }

    #[test]
    fn text_that_quotes_the_advice_is_not_reworded(text: String, remedy in remedies()) {
        let quoted = format!("{text}{remedy}");
        let message =
            Message::default().advise(Advice::Remedy(remedy.clone())).prepend(&quoted).append(&text);
        prop_assert_eq!(message.to_string(), format!("{quoted}{remedy}{text}"));
        prop_assert_eq!(message.worded(|_| Some("ours".into())), format!("{quoted}ours{text}"));
        prop_assert_eq!(message.remedy(), Some(&remedy));
    }
}

#[test]
fn a_remedy_validates_its_names() {
    let restore = |name| json!({ "action": "restore", "names": ["saved", name] });
    assert!(serde_json::from_value::<Remedy>(restore("db")).is_ok());
    let refusal = serde_json::from_value::<Remedy>(restore("-db")).unwrap_err();
    assert!(refusal.to_string().starts_with("invalid sandbox name"), "{refusal}");
}
