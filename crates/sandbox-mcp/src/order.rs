//! Makes tool calls take effect in the order in which they arrived.
//!
//! rmcp gives each request a task of its own, and those start in any order. So a call gets its
//! place in the queue as it is read from the stream.

use std::collections::BTreeSet;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientRequest, JsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::watch;

/// The numbers of the calls that have not ended.
type Queue = watch::Sender<BTreeSet<u64>>;

/// A transport that puts an `Arc<Place>` in the extensions of each tool call.
pub(crate) struct Ordered<T> {
    inner: T,
    queue: Queue,
    arrivals: u64,
}

/// One call's place in the queue, which it leaves when this is dropped.
pub(crate) struct Place {
    queue: Queue,
    number: u64,
}

impl<T> Ordered<T> {
    pub(crate) fn new(inner: T) -> Self {
        Self { inner, queue: Queue::default(), arrivals: 0 }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Ordered<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let mut message = self.inner.receive().await?;
        if let JsonRpcMessage::Request(call) = &message
            && let ClientRequest::CallToolRequest(_) = call.request
        {
            self.arrivals += 1;
            let number = self.arrivals;
            self.queue.send_if_modified(|waiting| waiting.insert(number));
            message.insert_extension(Arc::new(Place { queue: self.queue.clone(), number }));
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

impl Place {
    /// Waits until every earlier call has ended.
    pub(crate) async fn reach_front(&self) {
        // We hold a sender, so the wait cannot fail.
        let _ = self.queue.subscribe().wait_for(|all| all.first() == Some(&self.number)).await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.queue.send_if_modified(|waiting| waiting.remove(&self.number));
    }
}
