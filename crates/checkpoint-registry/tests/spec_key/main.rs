//! Seeds and reused sandboxes keep their names from one release to the next.
//!
//! `released/` holds the bytes that commit 7fdb2ab hashed for each spec. Never write them anew.

mod specs;

use std::fs;
use std::time::Duration;

use checkpoint_registry::{Location, spec_key};
use sandbox_spec::{Ready, Spec};

#[test]
fn each_key_is_the_one_that_the_first_release_hashed() {
    let location = Location::new("docker", "unix:///var/run/docker.sock");
    for (name, spec) in specs::all() {
        let key = spec_key(&spec.build().unwrap(), &location).unwrap();
        let file = format!("{}/tests/spec_key/released/{name}.json", env!("CARGO_MANIFEST_DIR"));
        assert_eq!(String::from_utf8(key).unwrap(), fs::read_to_string(file).unwrap(), "{name}");
    }
}

#[test]
fn a_health_checks_timeout_is_no_part_of_the_key() {
    let location = Location::new("docker", "unix:///var/run/docker.sock");
    let key = |check| spec_key(&Spec::new("a").ready(check).build().unwrap(), &location).unwrap();
    let timed = |command| key(Ready::health_check_with(command, Some(Duration::from_secs(1))));
    assert_eq!(timed(None), key(Ready::health_check()));
    assert_eq!(timed(Some(vec!["true".to_owned()])), key(Ready::exec(["true"])));
}
