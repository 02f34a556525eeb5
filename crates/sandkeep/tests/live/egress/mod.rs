//! `sandkeep egress` against real firewall rules and real microVMs.

mod docker;
mod fixtures;

mod lab {
    mod slow {
        mod msb;
    }
}
