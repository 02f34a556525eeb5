//! Taking from a pool.

use std::thread::{self, JoinHandle};

use super::{Sandbox, block_on};
use crate::{Result, testing};

/// A blocking [`testing::Pool`].
#[derive(Debug)]
pub struct Pool(pub(super) testing::Pool);

impl Pool {
    /// A sandbox that nobody has used, which is removed when it is dropped.
    pub fn take(&self) -> Result<Sandbox> {
        block_on(self.0.take()).map(Sandbox::from)
    }
}

/// A blocking [`testing::SharedPool`]. For another idle timeout, make one with `From`.
#[derive(Debug, Clone)]
pub struct SharedPool(testing::SharedPool);

impl From<testing::SharedPool> for SharedPool {
    fn from(pool: testing::SharedPool) -> Self {
        Self(pool)
    }
}

impl SharedPool {
    /// A sandbox that nobody has used. Its drop removes it, and waits for the pool's refill.
    pub fn take(&self) -> Result<Sandbox> {
        let sandbox = block_on(self.0.take_alone())?;
        let pool = self.0.clone();
        let thread = thread::Builder::new().spawn(|| block_on(pool.refill()))?;
        Ok(Sandbox::with_refill(sandbox, Refill(Some(thread))))
    }
}

/// Waits for the refill when it is dropped.
#[derive(Debug)]
pub(super) struct Refill(Option<JoinHandle<Result<()>>>);

impl Drop for Refill {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}
