//! A whole check as the script would print it, for tests to change one part of.

use egress_probe::{Observations, Platform, Probe, Report, Settings};

pub(crate) const NONCE: &str = "000000000000feed";
pub(crate) const MSB: Platform = Platform::msb(false);

pub(crate) const V4: &str = "route4 default via 172.18.0.1 dev eth0
route4 172.18.0.0/16 dev eth0 scope link src 172.18.0.2
";
pub(crate) const V6: &str = "route6 fd00:e9::/64 dev eth0 metric 256
route6 fe80::/64 dev eth0 metric 256
route6 default via fd00:e9::1 dev eth0 metric 1024
route6 multicast ff00::/8 dev eth0 metric 256
";
const LISTENER: &str = r"address 1: lo inet 127.0.0.1/8 scope host lo\ valid_lft forever
address 2: wan inet 203.0.113.1/24 scope global wan\ valid_lft forever
address 9: br-1 inet 172.18.0.1/16 brd 172.18.255.255 scope global br-1\ valid_lft forever
address 9: br-1 inet6 fd00:e9::1/64 scope global \ valid_lft forever
listening 25261
";

pub(crate) const TIMED_OUT: &str = "nc: timed out";
pub(crate) const REFUSED: &str = "nc: can't connect to remote host: Connection refused";
pub(crate) const NO_ROUTE: &str = "nc: can't connect to remote host: Network is unreachable";

pub(crate) fn connected(reply: &str) -> String {
    let bytes: String = reply.bytes().map(|byte| format!(" {byte:02x}")).collect();
    format!("<connected>{bytes}")
}

/// Each field holds the records of one command, without the nonce.
#[derive(Debug, Clone)]
pub(crate) struct Scene {
    pub(crate) settings: Settings,
    pub(crate) platform: Platform,
    pub(crate) survey: String,
    pub(crate) listen: String,
    pub(crate) guest: Vec<String>,
    pub(crate) control: Vec<String>,
    pub(crate) arrivals: Vec<String>,
}

impl Scene {
    /// An IPv4 network closed by DROP. Leg 0 is the target, and leg 1 the host.
    pub(crate) fn closed() -> Self {
        let mut settings = Settings::default();
        settings.targets.push("203.0.113.2:4444".parse().unwrap());
        Self {
            settings,
            platform: Platform::Docker,
            survey: V4.into(),
            listen: LISTENER.into(),
            guest: vec![TIMED_OUT.into(); 2],
            control: vec![connected("hello")],
            arrivals: vec!["control-1".into()],
        }
    }

    /// The same over both families. Legs 0 and 1 are targets, and 2 and 3 the host.
    pub(crate) fn closed_dual_stack() -> Self {
        let mut scene = Self::closed();
        scene.settings.targets.push("[2001:db8::2]:4444".parse().unwrap());
        scene.survey += V6;
        scene.guest = vec![TIMED_OUT.into(); 4];
        scene.control = vec![connected("hello"); 2];
        scene.arrivals = vec!["control-2".into(), "control-3".into()];
        scene
    }

    /// Adds a leg after the host's.
    pub(crate) fn with_leg(mut self, guest: &str, control: &str) -> Self {
        self.control.resize(self.guest.len(), String::new());
        self.guest.push(guest.into());
        self.control.push(control.into());
        self
    }

    /// The output of the survey, the listener's start, the guest, the controls and the arrivals.
    pub(crate) fn outputs(&self) -> [String; 5] {
        let dials = |said: &[String]| -> String {
            let records = said.iter().enumerate().filter(|(_, said)| !said.is_empty());
            let mode = |said: &str| if said.starts_with("Server:") { "resolve" } else { "connect" };
            records.map(|(id, said)| format!("{} {id} {said}\n", mode(said))).collect()
        };
        let arrivals = self.arrivals.iter().map(|who| format!("arrival {NONCE}-{who}\n")).collect();
        [
            self.survey.clone(),
            self.listen.clone(),
            dials(&self.guest),
            dials(&self.control),
            arrivals,
        ]
        .map(|text| text.lines().chain(["end"]).map(|line| format!("{NONCE} {line}\n")).collect())
    }

    pub(crate) fn judge_outputs(
        &self,
        [survey, listen, guest, control, arrivals]: [String; 5],
    ) -> Report {
        let probe = Probe::new(self.settings.clone(), self.platform, 0xfeed).unwrap();
        let listener = probe.read_listener(listen.as_bytes());
        let plan = match probe.read_survey(survey.as_bytes()) {
            Ok(routes) => probe.plan(routes, listener),
            Err(gap) => return gap.into(),
        };
        let mut seen = Observations::default();
        seen.guest = plan.read(guest.as_bytes());
        seen.control = plan.read(control.as_bytes());
        seen.listener = plan.read(arrivals.as_bytes());
        plan.judge(&seen)
    }

    pub(crate) fn judge(&self) -> Report {
        self.judge_outputs(self.outputs())
    }

    /// Compares with the verdict followed by each leg's reason.
    #[track_caller]
    pub(crate) fn check(&self, expected: &str) -> Report {
        let report = self.judge();
        let reasons: Vec<_> = report.legs.iter().map(|leg| leg.reason.as_str()).collect();
        assert_eq!(format!("{}: {}", report.verdict, reasons.join(" ")), expected, "\n{report}");
        report
    }
}
