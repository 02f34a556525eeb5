//! Which sockets to close when a rule is revoked. The kernel's rules would end only those that send.

use crate::walls::{Family, HTTP, HTTPS, NAME_BIT, Opening, Place};

impl Opening {
    /// Lines for `apply.sh`: a protocol, a set that must hold the peer or else `-`, and a filter for `ss`.
    pub(crate) fn sockets_to_close(&self) -> Vec<String> {
        let (first, last) = self.ports.clone().into_inner();
        let line = |set: &str, filter: &str| {
            format!(
                "{} {set} dport ge :{first} and dport le :{last} and {filter} \
                 and not dst 127.0.0.0/8 and not dst [::1]",
                self.protocol
            )
        };
        match &self.to {
            Place::Networks(networks) => {
                let filter = |to| format!("dst [{to}] and fwmark = 0/{NAME_BIT}");
                networks.iter().map(|to| line("-", &filter(to))).collect()
            }
            Place::Name(name) => {
                // On these ports the guest's socket leads to HAProxy, which closes it in turn.
                let checked = [HTTP, HTTPS].into_iter().filter(|port| self.has_tcp(*port));
                let direct: String = checked.map(|port| format!(" and dport ne :{port}")).collect();
                let direct =
                    Family::BOTH.map(|it| line(&name.set(it), &format!("fwmark = 0{direct}")));
                direct
                    .into_iter()
                    .chain([line("-", &format!("fwmark = {}", name.mark()))])
                    .collect()
            }
        }
    }
}
