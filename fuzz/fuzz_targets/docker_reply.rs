//! The engine's errors and replies: what is read from a text is part of it, and a port is one that was asked for.
#![no_main]

use docker_api::errors::{Cause, NotStarted, Warning, classify};
use docker_api::inspection::{Inspection, Network};
use docker_api::ports::{Route, match_up};
use docker_api::reply::{Image, Info, Loaded, own_container};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    let failure = classify(text);
    let is_program = matches!(failure.cause, Cause::ProgramMissing | Cause::ProgramNotRunnable);
    assert_eq!(failure.program_reason().is_some_and(|reason| text.contains(reason)), is_program);
    let _ = (NotStarted::classify(text), Warning::classify(text));
    assert!(Loaded::parse(text).images.iter().all(|image| text.contains(image)));
    assert!(own_container(text).is_none_or(|id| id.len() == 64));

    let _ = serde_json::from_str(text).map(|info: Info| info.release());
    if let Ok(Image { config, .. }) = serde_json::from_str(text) {
        let _ = (config.volumes(), config.health_check(), config.health_timeout());
    }
    let network = serde_json::from_str::<Network>(text).ok();
    let _ = network.as_ref().map(|it| (it.host_address(), it.bridge_name()));
    if let Ok(container) = serde_json::from_str::<Inspection>(text) {
        container.complete(&mut Default::default(), network.as_ref());
        let _ = (container.label("key"), container.runtime(), container.router());
        assert!(container.host_path("/a/b".as_ref()).is_none_or(|path| path.has_root()));
    }
    let wanted = ["80", "8080:80", "53/udp"].map(|port| port.parse().unwrap());
    let found =
        serde_json::from_str(text).ok().and_then(|it| match_up(&wanted, &it, Route::Loopback));
    for (got, asked) in found.iter().flatten().zip(wanted) {
        assert_eq!((got.guest, got.protocol), (asked.guest, asked.protocol));
        assert!(asked.host.is_none() || got.host == asked.host);
    }
});
