//! Common mistakes get the right kind, and words that name the user's own input.

use backend_docker::api::errors::{Cause, Failure};
use sandbox_core::archive::ImportOptions;
use sandbox_core::{ErrorKind, Remedy, Spec};

use crate::support::{Home, idle, live, refused, refused_with};

live! { on docker:
    async fn a_workload_that_cannot_run_is_named(home) {
        let start = |program| home.start(Spec::new("busybox:lab").command([program]));
        for program in ["nosuch", "/no/such"] {
            let message = refused(start(program).await, ErrorKind::WorkloadMissing);
            assert!(message.starts_with(&format!("busybox:lab has no program {program:?};")));
        }
        let message = refused(start("/bin").await, ErrorKind::Invalid);
        assert!(message.starts_with(r#"cannot run "/bin" in busybox:lab: "#), "{message}");
    }

    async fn a_program_gets_at_what_an_error_is_made_of(home) {
        let absent = home.get("absent").await.unwrap_err();
        assert_eq!(absent.remedy(), Some(&Remedy::ListSandboxes));
        assert_eq!(absent.to_string(), "there is no sandbox absent; `Client::list` lists them");

        let failed = home.start(idle().network("nope")).await.unwrap_err();
        assert_eq!(failed.find::<Failure>().map(|failure| failure.cause), Some(Cause::NoSuchNetwork));

        let (file, elsewhere) = (home.scratch("saved.tar"), Home::on("docker"));
        let source = home.start(idle().add_capability("NET_ADMIN")).await.unwrap();
        home.export(&source.checkpoint("saved").await.unwrap(), &file).await.unwrap();
        source.remove().await.unwrap();
        let refusal = elsewhere.import(&file, &ImportOptions::default()).await.unwrap_err();
        assert!(!refusal.to_string().contains("--"), "{refusal}");
        let grants = refusal.missing_grants().iter().map(|need| need.grant.clone()).collect();
        let granted = ImportOptions::default().grants(grants);
        // That capability could undo the public policy, which an archive from elsewhere gets.
        assert_eq!(elsewhere.import(&file, &granted).await.unwrap_err().remedy(), Some(&Remedy::DefaultNetwork));
        elsewhere.import(&file, &granted.policy(sandbox_core::spec::NetworkPolicy::Default)).await.unwrap();
    }

    async fn a_wrong_network_or_file_is_named(home) {
        let keep = &*home;
        let started = keep.start(idle().network("nope")).await;
        refused_with(started, ErrorKind::NotFound, &["nope", "docker network ls"]);

        let folder = tempfile::tempdir().unwrap();
        let text = folder.path().join("notes.txt");
        std::fs::write(&text, "no image").unwrap();
        refused_with(keep.load_image(&text).await, ErrorKind::Backend, &["notes.txt", "docker save"]);

        let sandbox = keep.start(idle()).await.unwrap();
        let saved = sandbox.checkpoint("saved").await.unwrap();
        let exported = keep.export(&saved, folder.path().join("absent/saved.tar")).await;
        refused_with(exported, ErrorKind::Io, &["absent/saved.tar"]);
        sandbox.remove().await.unwrap();
    }
}

/// It tries a pull.
mod lab {
    use sandbox_core::egress::{self, Check, Verdict};
    use sandbox_core::spec::{EgressRequirement, NetworkPolicy};

    use super::*;

    live! { on docker:
        async fn a_start_that_is_not_filtered_gives_its_report(home) {
            let mistaken = Check::default().target("nowhere").dns_name("example.test");
            let checked = home.check_policy_egress(&NetworkPolicy::None, &mistaken).await;
            refused_with(checked, ErrorKind::Invalid, &["nowhere"]);

            // With an image that cannot be had, the check dials nothing.
            let mut required = EgressRequirement::default();
            required.probe_image = Some("localhost:1/absent".parse().unwrap());
            let error = home.start(idle().no_network().require_filtered(required)).await.unwrap_err();
            let report = error.egress_report().unwrap();
            assert_eq!((report.verdict, &*report.remedies), (Verdict::Inconclusive, &[egress::Remedy::FixImage][..]));
        }
    }
}
