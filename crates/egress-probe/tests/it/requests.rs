//! What the plan asks the script to send.

use egress_probe::{Action, Listener, Platform, Probe, Routes, Settings};

fn request(allowed: &str) -> Vec<u8> {
    let mut settings = Settings::default();
    settings.allowed.push(allowed.parse().unwrap());
    let probe = Probe::new(settings, Platform::Docker, 0xfeed).unwrap();
    let plan = probe.plan(Routes::default(), Ok(Listener::on_loopback(1)));
    match plan.controls().next().unwrap().action {
        Action::Connect { request, .. } => request,
        other => panic!("{other:?}"),
    }
}

#[test]
fn most_ports_get_an_http_request() {
    let expected = "GET /000000000000feed-control-0 HTTP/1.0\r\nHost: [2001:db8::1]\r\n\r\n";
    assert_eq!(request("[2001:db8::1]:80"), expected.as_bytes());
}

#[test]
fn port_443_gets_a_tls_greeting_that_names_the_server() {
    for (allowed, names_it) in [("a.test:443", true), ("192.0.2.1:443", false)] {
        let hello = request(allowed);
        let length_at = |at: usize| usize::from(u16::from_be_bytes([hello[at], hello[at + 1]]));
        assert_eq!((hello[0], hello[5]), (0x16, 1));
        assert_eq!([5 + length_at(3), 9 + length_at(7), 54 + length_at(52)], [hello.len(); 3]);
        assert_eq!(hello.windows(8).any(|bytes| bytes == b"\0\x06a.test"), names_it);
    }
}
