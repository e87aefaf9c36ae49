//! The node's ports: who may connect, and how much each application's clients may hold at once.
//!
//! A connection starts as a task, which does the `handshake` by `sasl` or `aes`. One to the shuffle port
//! then gets a thread, since it waits for disks: `connection` answers the `protocol` from the `blocks`.
//! One to an executor's port is relayed to that pod.

mod aes;
mod blocks;
mod connection;
mod handshake;
mod open_files;
mod protocol;
mod sasl;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::AbortHandle;
use tracing::{debug, warn};

use super::disk::Roots;
use crate::api::shuffle::AppKey;
use open_files::OpenFiles;

/// A connection is closed if it has not authenticated in this time, or before this many more arrive.
/// Closing the oldest lets a real client in during a flood, where refusing the newest would not.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_HANDSHAKES: usize = 4096;
/// The memory that one application's connections and requests may take, and all of a namespace's.
const APPLICATION_BUDGET: usize = 512 << 20;
const NAMESPACE_BUDGET: usize = 2 << 30;
/// What a connection counts as.
const CONNECTION_COST: u32 = 64 << 10;
const RELAY_BUFFER: usize = 32 << 10;

pub struct Service {
    pub roots: Arc<Roots>,
    open_files: OpenFiles,
    handshakes: Mutex<VecDeque<AbortHandle>>,
    /// By namespace, or by `NAMESPACE/ID`.
    budgets: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// In bytes. A client that would pass it is disconnected, and Spark tries again.
struct Budget([Arc<Semaphore>; 2]);

/// Given back when it is dropped.
type Memory = [OwnedSemaphorePermit; 2];

impl Budget {
    fn take(&self, bytes: u32) -> io::Result<Memory> {
        let take = |from: &Arc<Semaphore>| Arc::clone(from).try_acquire_many_owned(bytes);
        match self.0.each_ref().map(take) {
            [Ok(own), Ok(shared)] => Ok([own, shared]),
            _ => Err(io::Error::other(
                "it or its namespace has too many connections and requests",
            )),
        }
    }
}

/// Every executor of a large job may connect at once, hence the backlog.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_reuseaddr(true)?;
    // Its connections inherit this. It ends those to a node that has been lost.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

impl Service {
    pub fn new(roots: Arc<Roots>) -> Arc<Self> {
        let (open_files, handshakes, budgets) = Default::default();
        Arc::new(Self {
            roots,
            open_files,
            handshakes,
            budgets,
        })
    }

    fn budget(&self, application: &AppKey) -> Budget {
        let mut all = self.budgets.lock();
        all.retain(|_, budget| budget.strong_count() > 0);
        let sizes = [
            (application.to_string(), APPLICATION_BUDGET),
            (application.namespace.clone(), NAMESPACE_BUDGET),
        ];
        Budget(sizes.map(|(name, size)| {
            let known = all.entry(name).or_default();
            let budget = known
                .upgrade()
                .unwrap_or_else(|| Arc::new(Semaphore::new(size)));
            *known = Arc::downgrade(&budget);
            budget
        }))
    }

    /// Runs `handshake` on each new connection, for ever.
    async fn accept<F>(&self, listener: TcpListener, handshake: impl Fn(TcpStream) -> F)
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        loop {
            let (socket, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = socket.set_nodelay(true);
            let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake(socket));
            let task = tokio::spawn(async move {
                if let Err(error) = handshake.await.unwrap_or_else(|late| Err(late.into())) {
                    // Not a warning, or a stranger could fill the node's log.
                    debug!(%peer, %error, "refused a connection");
                }
            });
            let mut pending = self.handshakes.lock();
            pending.push_back(task.abort_handle());
            while let Some(oldest) = pending.front()
                && (oldest.is_finished() || pending.len() > MOST_HANDSHAKES)
            {
                oldest.abort();
                pending.pop_front();
            }
        }
    }

    pub async fn serve_blocks(self: Arc<Self>, listener: TcpListener) {
        let admit = |mut socket: TcpStream| {
            let service = Arc::clone(&self);
            async move {
                let (application, session) =
                    handshake::authenticate(&mut socket, &service.roots).await?;
                let (socket, budget) = (socket.into_std()?, service.budget(&application));
                let serve = move || {
                    let own = blocks::Application {
                        roots: &service.roots,
                        key: &application,
                        open_files: &service.open_files,
                    };
                    let served = connection::serve(&socket, session, own, &budget);
                    if let Err(error) = served {
                        connection::log_end(&application, &error);
                    }
                };
                std::thread::Builder::new().spawn(serve).map(drop)
            }
        };
        tokio::join!(self.accept(listener, admit), self.open_files.expire());
    }

    /// Passes the application's clients on to the same port at `pod`, once that is known.
    pub async fn relay(
        self: Arc<Self>,
        listener: TcpListener,
        application: AppKey,
        pod: watch::Receiver<Option<IpAddr>>,
    ) {
        let admit = |mut client: TcpStream| {
            let (service, application, mut pod) =
                (Arc::clone(&self), application.clone(), pod.clone());
            async move {
                let port = client.local_addr()?.port();
                let connect = async {
                    let address = pod
                        .wait_for(Option::is_some)
                        .await
                        .ok()
                        .and_then(|known| *known);
                    let address = address.ok_or(io::ErrorKind::NotConnected)?;
                    let executor = TcpStream::connect((address, port)).await?;
                    executor.set_nodelay(true).map(|()| executor)
                };
                let mut executor =
                    handshake::introduce(&mut client, connect, &service.roots, &application)
                        .await?;
                let permit = service.budget(&application).take(CONNECTION_COST)?;
                tokio::spawn(async move {
                    let (_permit, size) = (permit, RELAY_BUFFER);
                    tokio::select! {
                        _ = tokio::io::copy_bidirectional_with_sizes(&mut client, &mut executor, size, size) => {}
                        // The pod has gone, perhaps without closing anything.
                        _ = pod.wait_for(|_| false) => {}
                    }
                });
                Ok(())
            }
        };
        self.accept(listener, admit).await;
    }
}
