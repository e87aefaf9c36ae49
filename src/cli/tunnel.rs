//! A port on this machine's loopback whose connections go through the API server, for `connect` and `ui`.

use std::net::Ipv4Addr;

use anyhow::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::output;

pub async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.with_context(|| {
        format!("can't listen on port {port}; is the command running already? If not, use --port")
    })
}

/// Joins each connection to a new one from `connect`, until the listener fails.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin>(
    listener: TcpListener,
    connect: impl AsyncFn() -> anyhow::Result<S>,
) -> anyhow::Result<bool> {
    let (mut open, connect) = (FuturesUnordered::new(), &connect);
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let (mut near, _) = accepted?;
                near.set_nodelay(true)?;
                open.push(async move {
                    match connect().await {
                        Ok(mut far) => drop(tokio::io::copy_bidirectional(&mut near, &mut far).await),
                        Err(error) => output::say_error("warning", &error.context("can't pass a connection on")),
                    }
                });
            }
            Some(()) = open.next() => {}
        }
    }
}
