//! Which network policy a spec ends up with.

use sandbox_spec::{NetworkPolicy, Spec};

const SECRET: &str = "KEY@api.example.test";

fn app() -> Spec {
    Spec::new("app")
}

fn policy(spec: Spec) -> &'static str {
    spec.build().unwrap().policy.name()
}

#[test]
fn a_secret_alone_means_the_public_internet() {
    assert_eq!(policy(app()), "default");
    assert_eq!(policy(app().secret(SECRET)), "public");
    assert_eq!(policy(app().network("shared").secret(SECRET).secret("B@b.test")), "public");
}

#[test]
fn a_secret_leaves_a_chosen_policy_alone_in_either_order() {
    let allow: fn(Spec) -> Spec = |spec| spec.allow("api.example.test:443");
    let choices = [
        (allow, "allowlist"),
        (Spec::default_network, "default"),
        (Spec::public_network, "public"),
        (Spec::no_network, "none"),
    ];
    for (choose, name) in choices {
        assert_eq!(policy(choose(app()).secret(SECRET)), name);
        assert_eq!(policy(choose(app().secret(SECRET))), name);
    }
}

#[test]
fn a_config_with_a_secret_keeps_its_policy() {
    let config = app().secret(SECRET).default_network().build().unwrap();
    let again = Spec::from(config).secret("B@b.test").build().unwrap();
    assert_eq!(again.policy, NetworkPolicy::Default);
}

#[test]
fn an_allowlist_conflicts_with_the_whole_internet_in_either_order() {
    for choose in [Spec::public_network, Spec::default_network] {
        for spec in [choose(app()).allow("a.test:1"), choose(app().allow("a.test:1"))] {
            assert!(spec.build().unwrap_err().to_string().contains("denies all else"));
        }
        assert_eq!(policy(choose(app()).no_network()), "none");
    }
}

#[test]
fn allowed_targets_make_an_allowlist_unless_a_wide_policy_was_chosen() {
    let rules = ["example.com:443".parse().unwrap()];
    let resolve = |name, rules| NetworkPolicy::resolve(NetworkPolicy::named(name), rules);
    assert_eq!(resolve("", &[]), Ok(None));
    assert_eq!(resolve("public", &[]), Ok(Some(NetworkPolicy::Public)));
    for name in ["", "none"] {
        assert_eq!(resolve(name, &rules), Ok(Some(NetworkPolicy::Allow(rules.to_vec()))));
    }
    assert!(resolve("public", &rules).is_err() && resolve("default", &rules).is_err());
}
