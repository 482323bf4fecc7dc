//! Accepts connections within bounds, so that strangers can neither use up a process's file
//! descriptors nor keep its real callers out. A new connection is pending, and the oldest pending
//! one is closed when there are too many. One that has shown the run's token takes a slot, and is
//! never closed to make room.

pub mod api;
mod hello;
mod http;
mod ports;

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

pub use hello::Hello;
pub use http::{IDLE_TIMEOUT, require_token, serve_http};
pub use ports::free_addresses;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    task::{JoinHandle, yield_now},
    time::sleep,
};

const MAX_PENDING: usize = 128;
/// The number of slots for authenticated connections.
pub const AUTHENTICATED_SLOTS: usize = 64;
/// Frees the slot of a caller that has vanished without closing.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

/// One connection, which is pending until it holds a slot.
pub struct Caller {
    slots: Arc<Semaphore>,
    slot: OnceLock<OwnedSemaphorePermit>,
}

impl Caller {
    /// Marks the connection as authenticated. Returns false when all slots are taken.
    pub fn take_slot(&self) -> bool {
        if self.slot.get().is_none()
            && let Ok(slot) = self.slots.clone().try_acquire_owned()
        {
            _ = self.slot.set(slot);
        }
        self.slot.get().is_some()
    }
}

/// Serves each connection in a task of its own, for ever.
pub async fn accept_all<Served>(
    listener: TcpListener,
    serve: impl Fn(TcpStream, Arc<Caller>) -> Served,
) -> !
where
    Served: Future<Output = ()> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(AUTHENTICATED_SLOTS));
    let mut pending: VecDeque<(Weak<Caller>, JoinHandle<()>)> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        pending.retain(|(caller, _)| {
            caller
                .upgrade()
                .is_some_and(|caller| caller.slot.get().is_none())
        });
        if pending.len() == MAX_PENDING
            && let Some((_, oldest)) = pending.pop_front()
        {
            oldest.abort();
            _ = oldest.await;
        }
        // These fail only for a connection that is closed already.
        _ = stream.set_nodelay(true);
        _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
        let caller = Arc::new(Caller {
            slots: slots.clone(),
            slot: OnceLock::new(),
        });
        pending.push_back((Arc::downgrade(&caller), tokio::spawn(serve(stream, caller))));
        // In a flood, a real caller must get its turn before newer connections push it out.
        yield_now().await;
    }
}
