//! The operator's two ports, and what each connection proves about its caller.
//!
//! The TLS port serves an aggregated API. That is the only way in which every API server proves itself
//! to another server and says who its caller is, whatever their credentials. So the commands come
//! through it, and so do admission reviews: the webhook configurations point at the API server itself.
//!
//! `rotation` keeps a `certificate` that the API server trusts, `tls` checks the API server's own, and
//! `front_proxy` reads whom it speaks for.

mod certificate;
pub mod front_proxy;
mod rotation;
mod tls;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::routing::get;
use axum::serve::IncomingStream;
use axum::{Json, Router};
use kube::Client;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::api::field;
use rotation::Rotator;
pub use tls::Credentials;

pub const GROUP_VERSION: &str = "operator.bobbin.dev/v1";
/// Where the API server has the page and its routes. To RBAC, that is the subresource `views/web`.
pub const WEB_PATH: &str = "/apis/operator.bobbin.dev/v1/views/cluster/web";

#[derive(Clone, Debug, clap::Args)]
#[group(id = "serving")]
pub struct Options {
    /// Serve the APIService v1.operator.bobbin.dev, with certificates kept in this Secret [default: no TLS]
    #[arg(long = "tls-secret", value_name = "NAMESPACE/NAME", value_parser = namespaced)]
    secret: Option<(String, String)>,
    /// Where to serve it
    #[arg(
        long = "tls-listen",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:8443"
    )]
    address: SocketAddr,
    /// How long each certificate is valid
    #[arg(long = "tls-certificate-lifetime", value_name = "DURATION", default_value = "90d", value_parser = field::period)]
    certificate_lifetime: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("write it like bobbin/bobbin-tls")]
    BadSecretName,
    #[error("cannot listen on {0}; choose another with {1}")]
    Listen(SocketAddr, &'static str, #[source] io::Error),
    #[error("cannot serve {0}")]
    Serve(&'static str, #[source] io::Error),
    #[error(transparent)]
    Socket(#[from] io::Error),
}

fn namespaced(text: &str) -> Result<(String, String), Error> {
    (text.split_once('/'))
        .filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty())
        .map(|(namespace, name)| (namespace.to_owned(), name.to_owned()))
        .ok_or(Error::BadSecretName)
}

/// How a request came. Every request has it, as its `ConnectInfo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// From inside the operator's own network namespace, as a port-forward does.
    Loopback,
    Plain,
    Tls,
    /// Over TLS from an API server or another replica, which says who its caller is.
    FrontProxy,
}

impl Channel {
    /// A service mesh's sidecar may connect from a loopback address too, but to the pod's own.
    fn without_tls(local: SocketAddr, remote: SocketAddr) -> Self {
        let is_loopback = |end: SocketAddr| end.ip().to_canonical().is_loopback();
        if is_loopback(local) && is_loopback(remote) {
            Self::Loopback
        } else {
            Self::Plain
        }
    }
}

impl Connected<IncomingStream<'_, tokio::net::TcpListener>> for Channel {
    fn connect_info(stream: IncomingStream<'_, tokio::net::TcpListener>) -> Self {
        let local = stream.io().local_addr();
        local.map_or(Self::Plain, |local| {
            Self::without_tls(local, *stream.remote_addr())
        })
    }
}

/// `[::]` stands for every address, also on a node whose kernel has no IPv6.
pub fn listen(address: SocketAddr, flag: &'static str) -> Result<TcpListener, Error> {
    let mut choices = vec![address];
    if address.ip() == Ipv6Addr::UNSPECIFIED {
        choices.push((Ipv4Addr::UNSPECIFIED, address.port()).into());
    }
    let listener = TcpListener::bind(&choices[..]).map_err(|e| Error::Listen(address, flag, e))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// For a process that has a connection for each of many pods.
pub fn raise_file_limit() {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, files) {
        warn!(%error, "cannot raise the limit on open files");
    }
}

pub async fn serve_plain(listener: TcpListener, routes: Router) -> Result<(), Error> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let service = routes.into_make_service_with_connect_info::<Channel>();
    (axum::serve(listener, service).await).map_err(|error| Error::Serve("HTTP", error))
}

pub struct TlsServer {
    pub address: SocketAddr,
    rotator: Rotator,
    credentials: watch::Sender<Option<Credentials>>,
}

impl TlsServer {
    /// `None` unless the options ask for one.
    pub fn new(client: &Client, options: Options) -> Option<Self> {
        let (namespace, secret) = options.secret?;
        Some(Self {
            address: options.address,
            rotator: Rotator::new(client, &namespace, secret, options.certificate_lifetime),
            credentials: watch::Sender::new(None),
        })
    }

    /// What it serves with. `None` until it listens, and never again after that.
    pub fn credentials(&self) -> watch::Receiver<Option<Credentials>> {
        self.credentials.subscribe()
    }

    /// Serves for ever, once it has a certificate and `ready` has ended.
    pub async fn run(
        mut self,
        web: Router,
        webhook: Option<Router>,
        ready: impl Future,
    ) -> Result<(), Error> {
        let routes = (discovery().merge(webhook.unwrap_or_default()))
            .nest(&format!("{WEB_PATH}/"), web.clone())
            .merge(web);
        let first = self.rotator.next().await;
        ready.await;
        let listener = listen(self.address, "--tls-listen")?;
        let acceptor = tls::Acceptor::new(&first);
        let server = axum_server::from_tcp(listener)?.acceptor(acceptor.clone());
        self.credentials.send_replace(Some(first));
        info!(address = %self.address, "serving TLS");
        let renew = async {
            loop {
                let next = self.rotator.next().await;
                acceptor.reload(&next);
                self.credentials.send_replace(Some(next));
            }
        };
        tokio::select! {
            served = server.serve(routes.into_make_service()) => {
                served.map_err(|error| Error::Serve("TLS", error))
            }
            never = renew => never,
        }
    }
}

/// The API server counts an APIService as available while this answers. Nothing in it can be listed
/// or watched, so the garbage collector and GitOps tools pass it over.
fn discovery() -> Router {
    let resources = Json(json!({
        "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": GROUP_VERSION,
        "resources": [{
            "name": "admissionreviews", "singularName": "admissionreview", "kind": "AdmissionReview",
            "namespaced": false, "verbs": ["create"],
        }],
    }));
    Router::new().route(&format!("/apis/{GROUP_VERSION}"), get(resources))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_connection_with_loopback_at_both_ends_is_local() {
        for (local, remote, expected) in [
            ("127.0.0.1:8088", "127.0.0.1:1", Channel::Loopback),
            ("[::1]:8088", "[::1]:1", Channel::Loopback),
            (
                "[::ffff:127.0.0.1]:8088",
                "[::ffff:127.0.0.1]:1",
                Channel::Loopback,
            ),
            ("192.0.2.1:8088", "192.0.2.2:1", Channel::Plain),
            ("192.0.2.1:8088", "127.0.0.6:1", Channel::Plain),
            ("127.0.0.1:8088", "192.0.2.2:1", Channel::Plain),
        ] {
            let found = Channel::without_tls(local.parse().unwrap(), remote.parse().unwrap());
            assert_eq!(found, expected, "{remote} to {local}");
        }
    }
}
