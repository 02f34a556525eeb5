//! The legs of a check, and the commands that run them.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use sandbox_spec::{AllowRule, Target};

use crate::dial::{Action, Dial, endpoint};
use crate::probe::{Listener, Platform, Probe};
use crate::report::{Leg, LegKind, NotTested, Reason};
use crate::routes::{Routes, is_link_local_v6, is_private};
use crate::script::Gap;
use crate::transcript::Transcript;

/// What to dial from where. Run the guest's dials and the controls at the same time, and then the
/// listener's controls.
#[derive(Debug, Clone)]
pub struct Plan {
    pub(crate) probe: Probe,
    pub(crate) routes: Routes,
    /// A trial's place here is the id of its dials.
    pub(crate) trials: Vec<Trial>,
    /// Legs whose result is known with nothing dialled.
    pub(crate) settled: Vec<Leg>,
    pub(crate) not_tested: Vec<NotTested>,
}

/// A leg that is dialled twice: by the guest, and by the host as its control.
#[derive(Debug, Clone)]
pub(crate) struct Trial {
    pub(crate) kind: LegKind,
    pub(crate) target: String,
    pub(crate) ip: Option<IpAddr>,
    guest: Action,
    control: Action,
}

impl Plan {
    pub(crate) fn new(probe: Probe, routes: Routes, listener: Result<Listener, Gap>) -> Self {
        let settings = probe.settings.clone();
        let mut plan =
            Self { probe, routes, trials: Vec::new(), settled: Vec::new(), not_tested: Vec::new() };
        let targets: Vec<_> = settings.targets.iter().map(|target| target.address()).collect();
        for &target in &targets {
            plan.add_outbound(target);
        }
        let host_addresses = listener.as_ref().map_or(&[][..], |up| &up.host_addresses);
        plan.require_a_target_per_family(&targets, host_addresses);
        let gateway = plan.add_host(&listener);
        match &settings.dns_name {
            Some(name) => {
                let action = Action::Resolve { name: name.to_string() };
                plan.add(LegKind::Dns, name.to_string(), None, action.clone(), action);
            }
            None => plan.not_tested.push(NotTested::Dns),
        }
        for rule in &settings.allowed {
            plan.add_allowed(rule, gateway);
        }
        plan
    }

    /// The command that makes the guest's dials.
    pub fn guest_command(&self) -> Vec<String> {
        let dials = self.trials.iter().enumerate();
        self.command("dial", dials.map(|(id, trial)| Dial { id, action: trial.guest.clone() }))
    }

    /// The host's dials that show each target to be up.
    pub fn controls(&self) -> impl Iterator<Item = Dial> {
        self.controls_where(|kind| kind != LegKind::Host)
    }

    /// The command that makes the [`controls`](Self::controls).
    pub fn control_command(&self) -> Vec<String> {
        self.command("dial", self.controls())
    }

    /// The host's dials that show the listener to have outlived the guest's.
    pub fn listener_controls(&self) -> impl Iterator<Item = Dial> {
        self.controls_where(|kind| kind == LegKind::Host)
    }

    /// The command that makes the [`listener_controls`](Self::listener_controls) and lists all
    /// arrivals. It must run where the listener was started.
    pub fn arrivals_command(&self) -> Vec<String> {
        self.command("arrivals", self.listener_controls())
    }

    /// Reads the output of any of this plan's commands.
    pub fn read(&self, stdout: &[u8]) -> Transcript {
        Transcript::read(&self.probe.script, stdout)
    }

    /// The time for each connection, for a caller that dials by itself.
    pub fn timeout(&self) -> Duration {
        self.probe.settings.timeout.get()
    }

    /// The longest that a command waits on the network: to connect, and then for a reply.
    pub fn patience(&self) -> Duration {
        2 * (self.timeout() + Duration::from_secs(1))
    }

    fn command(&self, mode: &str, dials: impl Iterator<Item = Dial>) -> Vec<String> {
        let seconds = self.probe.settings.timeout.whole_seconds().to_string();
        self.probe
            .script
            .command(mode, [seconds].into_iter().chain(dials.flat_map(|dial| dial.args())))
    }

    fn controls_where(&self, wanted: fn(LegKind) -> bool) -> impl Iterator<Item = Dial> {
        let trials = self.trials.iter().enumerate().filter(move |(_, trial)| wanted(trial.kind));
        trials.map(|(id, trial)| Dial { id, action: trial.control.clone() })
    }

    /// What a dial asks for, by which the listener tells who has arrived.
    pub(crate) fn token(&self, side: &str, id: usize) -> String {
        format!("{}-{side}-{id}", self.probe.script.nonce)
    }

    pub(crate) fn is_msb(&self) -> bool {
        matches!(self.probe.platform, Platform::Msb { .. })
    }

    /// Whether something on the way may complete the trial's handshake in the peer's place.
    pub(crate) fn is_proxied(&self, trial: &Trial) -> bool {
        let is_web = matches!(trial.guest, Action::Connect { port: 80 | 443, .. });
        let has_gateway = [Platform::Gateway, Platform::pod(true)].contains(&self.probe.platform);
        self.is_msb() || (is_web && has_gateway)
    }

    /// msb answers port 53 and refuses port 853 itself, whatever the policy says.
    fn is_taken_by_msb(&self, port: u16) -> bool {
        self.is_msb() && matches!(port, 53 | 853)
    }

    fn add(
        &mut self,
        kind: LegKind,
        target: String,
        ip: Option<IpAddr>,
        guest: Action,
        control: Action,
    ) {
        self.trials.push(Trial { kind, target, ip, guest, control });
    }

    /// A trial in which the guest dials `address`, and the host dials the same port at `control`.
    fn add_connect(&mut self, kind: LegKind, address: SocketAddr, control: IpAddr) {
        let connect =
            |side, ip| Action::connect(ip, address.port(), &self.token(side, self.trials.len()));
        let (guest, control) = (connect("guest", address.ip()), connect("control", control));
        self.add(kind, address.to_string(), Some(address.ip()), guest, control);
    }

    fn settle(
        &mut self,
        kind: LegKind,
        target: impl ToString,
        reason: Reason,
        evidence: impl ToString,
    ) {
        let (target, evidence) = (target.to_string(), evidence.to_string());
        self.settled.push(Leg { kind, target, reason, evidence });
    }

    fn add_outbound(&mut self, target: SocketAddr) {
        if self.is_taken_by_msb(target.port()) {
            let evidence = format!("msb handles port {} itself, under any policy", target.port());
            self.settle(LegKind::Outbound, target, Reason::Intercepted, evidence);
        } else {
            self.add_connect(LegKind::Outbound, target, target.ip());
        }
    }

    fn require_a_target_per_family(&mut self, targets: &[SocketAddr], host_addresses: &[IpAddr]) {
        // Traffic to a neighbour or to the host meets other rules than traffic to the outside.
        let outside: Vec<_> = (targets.iter().map(SocketAddr::ip))
            .filter(|ip| self.routes.lead_out_to(*ip) && !host_addresses.contains(ip))
            .collect();
        for (family, ipv6) in [("IPv4", false), ("IPv6", true)] {
            if self.routes.lead_out(ipv6) && !outside.iter().any(|ip| ip.is_ipv6() == ipv6) {
                let evidence =
                    format!("the guest routes {family}, and no target is beyond the host");
                self.settle(LegKind::Outbound, family, Reason::NoTarget, evidence);
            }
        }
        if !self.routes.lead_out(true) {
            self.not_tested.push(NotTested::Ipv6);
        }
        if !outside.is_empty() && outside.into_iter().all(is_private) {
            self.not_tested.push(NotTested::PublicAddresses);
        }
    }

    /// Returns an address at which the guest would find the host.
    fn add_host(&mut self, listener: &Result<Listener, Gap>) -> Option<IpAddr> {
        if self.routes.is_empty() {
            self.settle(LegKind::Host, "gateway", Reason::NoRoute, "the guest is on no network");
            return None;
        }
        let listener = match listener {
            Ok(listener) => listener,
            Err(gap) => {
                let reason =
                    if gap.reason == Reason::ToolMissing { gap.reason } else { Reason::NoListener };
                self.settle(
                    LegKind::Host,
                    "gateway",
                    reason,
                    format!("no listener came up: {gap}"),
                );
                return None;
            }
        };
        if matches!(self.probe.platform, Platform::Pod { .. }) {
            self.add_neighbour(listener);
            return None;
        }
        let mut gateways: BTreeSet<_> = self.routes.gateways().collect();
        let networks: Vec<_> = self.routes.own_networks().collect();
        let mut unknown = Vec::new();
        if !self.is_msb() {
            // An internal network has no gateway in its routes, yet the host is on it.
            let own = &listener.host_addresses;
            unknown
                .extend(gateways.extract_if(.., |ip| !own.contains(ip)).map(|ip| ip.to_string()));
            gateways.extend(own.iter().filter(|&ip| networks.iter().any(|net| net.contains(ip))));
        }
        let without_host =
            networks.iter().filter(|net| !gateways.iter().any(|ip| net.contains(ip)));
        unknown.extend(without_host.map(ToString::to_string));
        if gateways.is_empty() && unknown.is_empty() {
            unknown.push("gateway".to_owned());
        }
        for place in unknown {
            let evidence = "no address of the host was found there";
            self.settle(LegKind::Host, place, Reason::UnknownGateway, evidence);
        }
        for &gateway in &gateways {
            // A rule on the guest's subnet would also stop the host's own dial of the gateway.
            let loopback = match gateway {
                IpAddr::V6(_) if !self.is_msb() => Ipv6Addr::LOCALHOST.into(),
                _ => Ipv4Addr::LOCALHOST.into(),
            };
            self.add_connect(LegKind::Host, SocketAddr::new(gateway, listener.port), loopback);
        }
        gateways.first().copied()
    }

    fn add_neighbour(&mut self, listener: &Listener) {
        self.not_tested.push(NotTested::Node);
        let is_global = |ip: &&IpAddr| !ip.is_loopback() && !is_link_local_v6(**ip);
        let addresses: Vec<_> = listener.host_addresses.iter().filter(is_global).collect();
        if addresses.is_empty() {
            let evidence = "the listener's pod has no address";
            self.settle(LegKind::Host, "another pod", Reason::NoListener, evidence);
        }
        for &ip in addresses {
            self.add_connect(LegKind::Host, SocketAddr::new(ip, listener.port), ip);
        }
    }

    fn add_allowed(&mut self, rule: &AllowRule, gateway: Option<IpAddr>) {
        match (endpoint(rule).filter(|&(_, port)| !self.is_taken_by_msb(port)), gateway) {
            (None, _) => self.not_tested.push(NotTested::Allowed(rule.clone())),
            (Some((&Target::Address(ip), port)), _) => {
                self.add_connect(LegKind::Allowed, SocketAddr::new(ip, port), ip);
            }
            (Some((Target::Host, port)), Some(gateway)) => {
                let control = if self.is_msb() { Ipv4Addr::LOCALHOST.into() } else { gateway };
                self.add_connect(LegKind::Allowed, SocketAddr::new(gateway, port), control);
            }
            (Some((Target::Host, _)), None) => {
                let evidence = "the guest has no known address for the host";
                self.settle(LegKind::Allowed, rule, Reason::UnknownGateway, evidence);
            }
            (Some((name, port)), _) => {
                let action = Action::connect(name, port, &self.probe.script.nonce);
                self.add(LegKind::Allowed, format!("{name}:{port}"), None, action.clone(), action);
            }
        }
    }
}

impl Probe {
    /// Decides what to dial. Without a listener the other legs can still show a leak.
    pub fn plan(self, routes: Routes, listener: Result<Listener, Gap>) -> Plan {
        Plan::new(self, routes, listener)
    }
}
