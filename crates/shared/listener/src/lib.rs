//! Accepts connections within bounds, so that strangers can neither use up a process's files nor keep its real
//! callers out. A new connection waits in a lobby, from which the oldest is dropped when it is full. One that has
//! shown the run's token takes a seat, and is never dropped to make room.

mod http;

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

pub use http::{IDLE_TIMEOUT, require_token, serve_http};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    task::{JoinHandle, yield_now},
    time::sleep,
};

const LOBBY_SIZE: usize = 128;
pub const SEATS: usize = 64;
/// Frees the seat of a caller that has vanished without closing.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

/// The standing of one connection.
pub struct Caller {
    seats: Arc<Semaphore>,
    seat: OnceLock<OwnedSemaphorePermit>,
}

impl Caller {
    /// Moves the connection out of the lobby. False when all seats are taken.
    pub fn take_seat(&self) -> bool {
        if self.seat.get().is_none()
            && let Ok(seat) = self.seats.clone().try_acquire_owned()
        {
            _ = self.seat.set(seat);
        }
        self.seat.get().is_some()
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
    let seats = Arc::new(Semaphore::new(SEATS));
    let mut lobby: VecDeque<(Weak<Caller>, JoinHandle<()>)> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        lobby.retain(|(caller, _)| {
            caller
                .upgrade()
                .is_some_and(|caller| caller.seat.get().is_none())
        });
        if lobby.len() == LOBBY_SIZE
            && let Some((_, oldest)) = lobby.pop_front()
        {
            oldest.abort();
            _ = oldest.await;
        }
        // These fail only for a connection that is closed already.
        _ = stream.set_nodelay(true);
        _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
        let caller = Arc::new(Caller {
            seats: seats.clone(),
            seat: OnceLock::new(),
        });
        lobby.push_back((Arc::downgrade(&caller), tokio::spawn(serve(stream, caller))));
        // In a flood, a real caller must get its turn before the lobby has turned over.
        yield_now().await;
    }
}
