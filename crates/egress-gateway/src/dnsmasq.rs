//! The resolver, which passes on only allowed names, and tells the kernel where they lead.

use std::collections::BTreeSet;

use crate::RESOLVER;
use crate::walls::{Family, Walls};

const SETTINGS: &str = "\
bind-interfaces
conntrack
no-hosts
no-resolv
user=root
log-queries=extra
log-facility=/proc/1/fd/1
pid-file=/run/gateway/dnsmasq.pid";

impl Walls<'_> {
    pub(crate) fn dnsmasq(&self) -> Vec<String> {
        let mut lines = vec![SETTINGS.to_owned(), format!("listen-address={RESOLVER}")];
        let resolvers = &self.surroundings.resolvers;
        match self.is_open {
            true => lines.extend(resolvers.iter().map(|resolver| format!("server={resolver}"))),
            false => lines.push("address=/#/".to_owned()),
        }
        let names = self.names();
        for domain in names.iter().map(|name| &name.domain).collect::<BTreeSet<_>>() {
            lines.extend(resolvers.iter().map(|resolver| format!("server=/{domain}/{resolver}")));
            if !names.iter().any(|name| name.has_subdomains && name.covers(domain)) {
                lines.push(format!("address=/*.{domain}/"));
            }
        }
        let tracked = self.tracked_names();
        // Only a forwarded reply fills a name's sets, and a cache shares a CNAME's target among names.
        lines.extend((!tracked.is_empty()).then(|| "cache-size=0".to_owned()));
        for domain in tracked.iter().map(|name| &name.domain).collect::<BTreeSet<_>>() {
            // Only the longest matching line counts, so it must speak for the shorter ones too.
            let covering = tracked.iter().filter(|name| name.covers(domain));
            let sets = covering.flat_map(|name| {
                Family::BOTH.map(|it| format!("{}#inet#sandkeep#{}", it.version(), name.set(it)))
            });
            lines.push(format!("nftset=/{domain}/{}", sets.collect::<Vec<_>>().join(",")));
        }
        for (host, address) in self.pinned() {
            if self.is_open || names.iter().any(|name| name.covers(&host)) {
                lines.push(format!("host-record={host},{address}"));
            }
        }
        lines
    }
}
