//! Aliases resolve within a network and nowhere else, and a network goes with its last user.

use sandbox_core::Network;
use sandbox_core::{ErrorKind, Ready, RestoreOptions, Spec};

use super::exists;
use crate::support::{Home, after, refused_with, sh};

fn server(network: &Network, says: &str) -> Spec {
    let spec = after(&format!("echo {says} >/tmp/who; httpd -p 80 -h /tmp"));
    spec.network(network).alias("web").ready(Ready::port(80))
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn two_networks_share_an_alias_and_no_traffic() {
    let home = Home::on("docker");
    let (red, blue) = (home.network().await.unwrap(), home.network().await.unwrap());
    let red_web = home.start(server(&red, "red")).await.unwrap();
    let blue_web = home.start(server(&blue, "blue")).await.unwrap();
    let client = home.start(after("").network(&red)).await.unwrap();
    assert_eq!(sh(&client, "wget -qO- web/who").await, "red");
    assert_eq!(sh(&blue_web, "wget -qO- web/who").await, "blue");
    for (target, seconds, answer) in [(&red_web, 60, "red"), (&blue_web, 2, "nothing")] {
        let address = sh(target, "hostname -i").await;
        let script = format!("timeout {seconds} wget -qO- {address}/who || echo nothing");
        assert_eq!(sh(&client, &script).await, answer);
    }

    let names = [&red, &blue].map(|network| network.name().to_string());
    red.remove().await.unwrap();
    assert_eq!(sh(&client, "wget -qO- web/who").await, "red");
    drop((red_web, client, blue_web, blue));
    home.settle().await;
    assert!(names.iter().all(|name| !exists("network", name)));
    assert_eq!(home.home().join("networks").read_dir().unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_restore_joins_another_network_under_other_names() {
    let home = Home::on("docker");
    let first = home.network().await.unwrap();
    let saved = home.start(server(&first, "saved")).await.unwrap().checkpoint("web").await.unwrap();
    first.remove().await.unwrap();
    refused_with(home.restore(&saved).await, ErrorKind::NotFound, &["is gone", "another network"]);

    let second = home.network().await.unwrap();
    let mut options = RestoreOptions::default();
    options.network = Some(second.name().clone());
    options.aliases = vec!["copy".parse().unwrap()];
    let _copy = home.restore_with(&saved, &options).await.unwrap();
    let client = home.start(after("").network(&second)).await.unwrap();
    assert_eq!(sh(&client, "wget -qO- copy/who").await, "saved");

    let built_in = home.start(after("").network("bridge").alias("web")).await;
    refused_with(built_in, ErrorKind::Unsupported, &["built-in"]);
}
