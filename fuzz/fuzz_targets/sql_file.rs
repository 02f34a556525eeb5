//! A migration or a dump: a byte order mark and CRLF change nothing that is run.
#![no_main]

use libfuzzer_sys::fuzz_target;
use migration_plan::{File, Plan};

fn fingerprint(sql: &str) -> Option<Vec<u8>> {
    let mut plan = Plan::new("postgres", "test");
    plan.add_folder("migrations", &[File::new("1_first.sql", sql)], None).ok()?;
    Some(plan.fingerprint())
}

fuzz_target!(|sql: &str| {
    let plain = fingerprint(sql);
    // An archive of pg_dump's is not text.
    if !sql.contains(['\r', '\0', '\u{feff}']) && !sql.starts_with("PGDMP") {
        assert_eq!(fingerprint(&format!("\u{feff}{}", sql.replace('\n', "\r\n"))), plain);
    }
});
