//! msb's JSON replies: a key that a later version adds never changes what is read.
#![no_main]

use libfuzzer_sys::fuzz_target;
use msb_classify::reply::{self, ReplyError};
use serde_json::{Value, json};

fuzz_target!(|stdout: &str| {
    check(reply::sandboxes, stdout);
    check(reply::status, stdout);
    check(reply::inspect, stdout);
    check(reply::image, stdout);
    check(reply::snapshots, stdout);
    check(reply::head, stdout);
    if let Ok(inspection) = reply::inspect(stdout) {
        let _ = msb_cmd::Probe::copying(&inspection.effective().network);
    }
});

fn check<T: PartialEq + std::fmt::Debug>(parse: fn(&str) -> Result<T, ReplyError>, stdout: &str) {
    let (Ok(parsed), Ok(mut value)) = (parse(stdout), serde_json::from_str(stdout)) else {
        return;
    };
    add_keys(&mut value);
    assert_eq!(parse(&value.to_string()), Ok(parsed));
}

fn add_keys(value: &mut Value) {
    // These hold data or an enum's tag, so another key there does mean something else.
    const CLOSED: [&str; 7] = [
        "labels",
        "destination",
        "status",
        "action",
        "direction",
        "default_egress",
        "default_ingress",
    ];
    match value {
        // serde also reads a struct from a mixed array, where no key marks an item as closed.
        Value::Array(items) if items.iter().all(Value::is_object) => {
            items.iter_mut().for_each(add_keys);
        }
        Value::Object(object) => {
            let open = object.iter_mut().filter(|(key, _)| !CLOSED.contains(&key.as_str()));
            open.for_each(|(_, item)| add_keys(item));
            object.insert("added_later".into(), json!([1.5]));
        }
        _ => {}
    }
}
