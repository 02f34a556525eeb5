//! A suite whose tests each need a Postgres of their own, with 100,000 rows.

use std::time::Duration;

use anyhow::{Result, ensure};
use sandbox_core::{Client, PullPolicy, Ready, Sandbox, Spec};
use testcontainers::ImageExt;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::AsyncRunner;

use super::{Stage, unique_name};
use crate::contestants::{Running, SANDKEEP, TESTCONTAINERS, Testcontainers};
use crate::samples::{Samples, timed, turns};

pub const SUITE: &str = "20 Postgres tests";
const TEST: &str = "one Postgres test";

const READY: &str = "database system is ready to accept connections";
const SEED: [&str; 3] = psql(
    "create table items (id int primary key, name text unique);
     insert into items select n, md5(n::text) from generate_series(1, 100000) n",
);
/// It passes only on a database that no other test has used.
const DELETE: [&str; 3] = psql(
    "with gone as (delete from items where id = 1 returning 1) select count(*) from items, gone",
);

const fn psql(sql: &str) -> [&str; 3] {
    ["psql", "-Atc", sql]
}

/// The two suites take turns, test by test. Sandkeep's first test pays for the seed.
pub async fn play(stage: &Stage, rounds: usize, samples: &mut Samples) -> Result<()> {
    let image = servers::postgres()?;
    for _ in 0..rounds {
        let key = unique_name();
        let mut suites = [(SANDKEEP, Duration::ZERO), (TESTCONTAINERS, Duration::ZERO)];
        for turn in turns(20, &[0, 1]) {
            let (who, total) = &mut suites[turn];
            let (rows, time) = match *who {
                SANDKEEP => timed(restored(stage.client(), &image, &key)).await,
                _ => timed(started_and_seeded(&image)).await,
            }?;
            ensure!(rows == "100000\n", "{who}'s test counted {rows:?}");
            samples.add_time((TEST, who), time);
            *total += time;
        }
        suites.into_iter().for_each(|(who, total)| samples.add_time((SUITE, who), total));
    }
    Ok(())
}

async fn restored(keep: &Client, image: &str, key: &str) -> Result<String> {
    let spec = Spec::new(image).pull(PullPolicy::Never).env("POSTGRES_PASSWORD", "x").port(5432);
    let fill = async |db: &Sandbox| Ok(db.exec(SEED).await?.ensure_success().map(drop)?);
    let db = keep.restore(&keep.seed(key, spec.ready(Ready::log(READY)), fill).await?).await?;
    let rows = db.exec(DELETE).await?.ensure_success()?.stdout;
    db.remove().await?;
    Ok(String::from_utf8(rows)?)
}

async fn started_and_seeded(image: &str) -> Result<String> {
    let image = Testcontainers::image(image)?.with_exposed_port(5432.tcp());
    let image = image.with_wait_for(WaitFor::message_on_stderr(READY));
    let db: Box<dyn Running> =
        Box::new(image.with_env_var("POSTGRES_PASSWORD", "x").start().await?);
    db.exec(&SEED).await?;
    let rows = db.exec(&DELETE).await?;
    db.remove().await?;
    Ok(rows)
}
