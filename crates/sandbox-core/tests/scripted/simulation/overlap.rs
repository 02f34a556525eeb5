//! Steps on one sandbox that overlap, and are dropped half-way, with nothing drained in between.

use checkpoint_registry::lifecycle::{Phase, Step};
use fastrand::Rng;
use futures_util::future::join_all;
use sandbox_core::{Client, ErrorKind, Result, Sandbox, Timeouts};

use super::model::{Model, STRANGER, restricted};
use crate::caller::{give_up, run};

const STEPS: [Step; 5] = [Step::Start, Step::Wake, Step::Stop, Step::Hibernate, Step::Capture];

pub(super) fn simulate(mut rng: Rng) {
    let model = Model::new(rng.fork());
    // The same home and msb, with deadlines that a busy machine cannot make a step miss.
    let calm = model.fake.client_in(model.keep.home(), Timeouts::default());
    let chaos = model.fake.world().chaos.take();
    let sandbox = run(calm.start(restricted())).unwrap();
    run(sandbox.exec(["write", "kept"])).unwrap();

    for _ in 0..3 {
        follows_the_lifecycle(&sandbox, &mut rng);
    }

    model.fake.world().chaos = chaos;
    let removes = rng.bool();
    let was_removed = run(async {
        for _ in 0..3 {
            let steps: Vec<_> =
                (0..2).map(|_| overlapping(&model.keep, &sandbox, rng.fork())).collect();
            join_all(steps).await;
        }
        removes && async { model.keep.get(sandbox.name()).await?.remove().await }.await.is_ok()
    });
    model.fake.world().chaos = None;
    assert_eq!(model.storm.weather().broken, [""; 0]);

    if !removes {
        run(sandbox.start()).expect("promise 3: a start does not fix it");
        assert_eq!(run(sandbox.exec(["read"])).unwrap().stdout_text(), "kept", "promise 3");
    }
    if was_removed {
        let machines: Vec<_> = model.fake.world().machines.keys().cloned().collect();
        assert_eq!(machines, [STRANGER], "promise 8: a machine outlived its removal");
    }
}

/// A step that is cut off anywhere leaves a phase that the state machine foresees.
fn follows_the_lifecycle(sandbox: &Sandbox, rng: &mut Rng) {
    let (step, before) = (rng.choice(STEPS).unwrap(), run(sandbox.phase()).unwrap());
    let result = run(give_up(Some(rng.usize(..16)), perform(sandbox, step)));
    let after = run(sandbox.phase()).unwrap();
    let story = format!("{step:?} in {before:?} gave {result:?}, and left {after:?}");
    match before.allow(step) {
        Ok(action) => {
            assert!(before.may_lead_to(action, after) && !matches!(result, Some(Err(_))), "{story}")
        }
        Err(_) => assert!(after == before && !matches!(result, Some(Ok(()))), "{story}"),
    }
    if let (Step::Start | Step::Wake, Some(Ok(()))) = (step, result) {
        assert_eq!(after, Phase::Running, "{story}");
    }
}

/// Through a handle of its own, as from another process.
async fn overlapping(keep: &Client, sandbox: &Sandbox, mut rng: Rng) {
    let (step, waits) = (rng.choice(STEPS).unwrap(), rng.usize(..24));
    let step = async { perform(&keep.get(sandbox.name()).await?, step).await };
    if let Some(Err(error)) = give_up(Some(waits), step).await {
        assert_ne!(error.kind(), ErrorKind::Store, "{error}");
    }
}

async fn perform(sandbox: &Sandbox, step: Step) -> Result<()> {
    match step {
        Step::Start => sandbox.start().await,
        Step::Wake => sandbox.wake().await.map(drop),
        Step::Stop => sandbox.stop().await.map(drop),
        Step::Hibernate => sandbox.hibernate().await.map(drop),
        _ => sandbox.checkpoint("saved").await.map(drop),
    }
}
