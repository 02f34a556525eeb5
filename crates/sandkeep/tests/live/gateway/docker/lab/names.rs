//! Allowed names work when their DNS is that of a CDN.

mod clients {
    use testkit::Internet;

    use crate::gateway::fixtures::{CLIENTS, Network};
    use crate::support::Sandkeep;

    /// Looks the hosts up in this order, and then dials each, through the proxy and past it.
    fn assert_all_work(flags: &str, labels: &[&str]) {
        let internet = Internet::start();
        let keep = Sandkeep::trusting(&internet, "key");
        let hosts: Vec<_> = labels.iter().map(|label| format!("{label}.example.test")).collect();
        let rules = hosts.iter().map(|host| format!("--allow {host}:443 --allow {host}:7000"));
        let rules = rules.collect::<Vec<_>>().join(" ");
        let name = keep.idle(&format!("{flags} {rules}"), CLIENTS);
        for host in &hosts {
            keep.shell(&name, &format!("getent ahosts {host}"));
        }
        for host in &hosts {
            assert_eq!(keep.shell(&name, &format!("curl -fsSk https://{host}/")), "ok", "{host}");
            assert!(keep.is_greeted(&name, &format!("{host} 7000")), "{host}");
        }
        assert!(!keep.is_greeted(&name, "edge.cdn.test 7000"));
    }

    #[test]
    #[ignore = "needs Docker"]
    fn a_name_works_after_its_alias_was_looked_up() {
        assert_all_work("", &["alias", "www"]);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn two_aliases_of_a_target_whose_address_changes_both_work() {
        assert_all_work("", &["left", "right"]);
    }

    #[test]
    #[ignore = "needs Docker"]
    fn a_name_with_a_long_answer_works() {
        assert_all_work("", &["many"]);
    }

    mod slow {
        use super::*;

        #[test]
        #[ignore = "needs Docker"]
        fn all_of_them_work_behind_the_resolver_of_a_shared_network() {
            let network = Network::dual_stack("");
            let labels = ["alias", "www", "left", "right", "many"];
            assert_all_work(&format!("--network {}", network.0), &labels);
        }
    }
}
