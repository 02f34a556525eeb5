//! A guest calls a server on the test's loopback, and nothing else gains a way to it.

use std::net::TcpListener;

use sandbox_core::{HOST_NAME, Result};

use crate::support::{Home, Mock, after, eventually, sh};

#[tokio::test]
#[ignore = "needs Docker"]
async fn only_the_guest_that_asked_reaches_only_the_port_that_it_named() -> Result<()> {
    let (home, mock, private) = (Home::on("docker"), Mock::start(), Mock::start());
    let first_act = format!("({}) >/tmp/heard", mock.call_at(HOST_NAME));
    let caller = home.start(after(&first_act).host_port(mock.port)).await?;
    eventually("it has called", async || !sh(&caller, "cat /tmp/heard || :").await.is_empty())
        .await;
    assert_eq!(sh(&caller, "cat /tmp/heard").await, "mock");
    assert!(!private.answers(&caller).await);

    let host = sh(&caller, &format!("grep {HOST_NAME} /etc/hosts | cut -f1")).await;
    let neighbour = home.start(after("")).await?;
    assert_eq!(sh(&neighbour, &mock.call_at(&host)).await, "nothing");
    assert_eq!((mock.calls(), private.calls()), (1, 0));

    caller.remove().await?;
    eventually("the relay has closed", async || TcpListener::bind((&*host, mock.port)).is_ok())
        .await;
    Ok(())
}

mod gateway {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn the_public_policy_opens_its_host_port_and_no_other() -> Result<()> {
        let (home, mock) = (Home::on("docker"), Mock::start());
        let everywhere = TcpListener::bind("0.0.0.0:0")?;
        let caller = home.start(after("").public_network().host_port(mock.port)).await?;
        assert!(mock.answers(&caller).await);
        let port = everywhere.local_addr()?.port();
        let said = sh(&caller, &format!("nc -w 20 {HOST_NAME} {port} -e true 2>&1 || :")).await;
        assert!(said.contains("refused"), "{said}");
        everywhere.set_nonblocking(true)?;
        assert!(everywhere.accept().is_err());
        Ok(())
    }
}

mod slow {
    use sandbox_core::{ErrorKind, RestoreOptions, Result};

    use crate::support::{Home, Mock, after, refused_with, serving};

    #[tokio::test]
    #[ignore = "needs Docker"]
    async fn the_way_is_shared_and_comes_back_after_a_stop_or_a_restore() -> Result<()> {
        let (home, mock, next) = (Home::on("docker"), Mock::start(), Mock::start());
        let network = home.network().await?;
        let spec = || serving().host_port(mock.port);
        let (first, second) = tokio::try_join!(home.start(spec()), home.start(spec()))?;
        for elsewhere in [spec().network(&network), after("").host_port(mock.port).network("host")]
        {
            assert!(mock.answers(&home.start(elsewhere).await?).await);
        }
        first.remove().await?;
        second.stop().await?;
        second.start().await?;
        assert!(mock.answers(&second).await);

        let saved = second.checkpoint("caller").await?;
        second.remove().await?;
        assert!(mock.answers(&home.restore(&saved).await?).await);
        let moved =
            home.restore_with(&saved, &RestoreOptions::default().host_port(next.port)).await?;
        assert_eq!((next.answers(&moved).await, mock.answers(&moved).await), (true, false));
        Ok(())
    }

    mod gateway {
        use super::*;

        #[tokio::test]
        #[ignore = "needs Docker"]
        async fn a_policy_must_allow_the_port_too() -> Result<()> {
            let (home, mock) = (Home::on("docker"), Mock::start());
            let closed = after("").host_port(mock.port).no_network();
            refused_with(home.start(closed.clone()).await, ErrorKind::Unsupported, &["host:PORT"]);
            refused_with(home.start(after("").host_port(0)).await, ErrorKind::Invalid, &["bind"]);

            let (open, network) =
                (closed.allow(format!("host:{}", mock.port)), home.network().await?);
            for spec in [open.clone(), open.network(&network)] {
                assert!(mock.answers(&home.start(spec).await?).await);
            }
            Ok(())
        }
    }
}
