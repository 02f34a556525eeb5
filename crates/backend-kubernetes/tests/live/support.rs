//! Homes with settings of their own, and the cluster as its administrator sees it.

use std::process::Command;

use backend_kubernetes::{Kubernetes, Settings};
use checkpoint_registry::store::Store;
use sandbox_contract::support::Home;
use sandbox_core::{Client, Sandbox, Timeouts};
use serde_json::Value;

pub(crate) fn home() -> Home {
    Home::on("kubernetes")
}

/// One in this namespace, or else in the kubeconfig's, with changed settings.
pub(crate) fn home_with(namespace: Option<&str>, change: impl FnOnce(&mut Settings)) -> Home {
    let mut settings = Settings::from_env().unwrap();
    change(&mut settings);
    let server = kubectl("config view -o jsonpath={.clusters[0].cluster.server}");
    let endpoint = namespace.map(|namespace| format!("{server}#{namespace}"));
    let backend = Kubernetes::new(endpoint.as_deref(), settings, Timeouts::default()).unwrap();
    Home::using(Client::builder().custom_backend(backend))
}

#[track_caller]
pub(crate) fn kubectl(words: &str) -> String {
    let config = std::env::var("LAB_ADMIN_KUBECONFIG").expect("this test needs kube-lab");
    let mut command = Command::new("kubectl");
    let output = command.env("KUBECONFIG", config).args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub(crate) fn pod_name(home: &Home, sandbox: &Sandbox) -> String {
    let record = Store::new(home.home()).sandbox(sandbox.name()).unwrap().unwrap();
    kubernetes_api::pod_name(&record.name, record.id)
}

pub(crate) fn pod(home: &Home, sandbox: &Sandbox) -> Value {
    serde_json::from_str(&kubectl(&format!("get pod {} -o json", pod_name(home, sandbox)))).unwrap()
}

pub(crate) fn exists(pod: &str) -> bool {
    !kubectl(&format!("get pod {pod} --ignore-not-found -o name")).is_empty()
}
