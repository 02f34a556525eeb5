//! Waiting for evidence that a sandbox can be used.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use sandbox_spec::Ready;

use super::Sandbox;
use crate::{Error, ErrorKind, Exec, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

impl Sandbox {
    /// Ends when every check has passed, when the workload dies, or when the time is up.
    pub(super) async fn await_ready(&self) -> Result<()> {
        let instance = self.instance();
        let config = &instance.record.config;
        if config.ready.is_empty() {
            return Ok(());
        }
        self.client.progress().step(format!("waiting for {} to be ready", self.name));
        let limit = config.ready_timeout.unwrap_or(self.client.timeouts().ready);
        let last_try = Mutex::new(String::new());
        let checks = futures_util::future::try_join_all(
            config.ready.iter().map(|check| self.pass(check, &last_try)),
        );

        let cause = tokio::select! {
            passed = checks => return passed.map(drop),
            code = self.backend.wait(&instance) => match code? {
                Some(code) => format!("its workload exited with {code}"),
                None => "its workload ended".to_owned(),
            },
            () = tokio::time::sleep(limit) => format!("{limit:?} passed; mend the check, or allow more time"),
        };
        let last_try = last_try.into_inner().unwrap_or_else(PoisonError::into_inner);
        let message = format!("the sandbox {} did not become ready: {cause}{last_try}", self.name);
        Err(self.with_log_tail(Error::new(ErrorKind::NotReady, message)).await)
    }

    async fn pass(&self, check: &Ready, last_try: &Mutex<String>) -> Result<()> {
        let Ready::Exec(argv) = check else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("this release cannot wait for {check:?}"),
            ));
        };
        let mut pause = FIRST_PAUSE;
        loop {
            // If the workload is dying, its exit says more than this error, and is about to.
            let said = match self.guest().run(Exec::new(argv)).await {
                Ok(output) if output.code() == Some(0) => return Ok(()),
                Ok(output) => output.summary(),
                Err(error) => format!("could not run: {error}"),
            };
            *last_try.lock().unwrap_or_else(PoisonError::into_inner) =
                format!("\nthe check `{}` {said}", argv.join(" "));
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }
}
