//! Who is asking, and what Kubernetes lets them see.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, Request, State};
use futures::future::try_join_all;
use http::request::Parts;
use http::uri::Authority;
use http::{StatusCode, header};
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tracing::warn;

use super::Failure;
use crate::k8s::access;
use crate::k8s::errors::describe;
use crate::k8s::serving::{Channel, WEB_PATH, front_proxy};
use crate::view::overview::{Namespaces, Overview, Scope};

/// How long an answer of Kubernetes' is reused, as in its own extension API servers.
const REUSE: Duration = Duration::from_secs(10);
/// How many reviews of each kind are under way at once, so that callers can't crowd out the binds.
const CONCURRENT_REVIEWS: usize = 4;

#[derive(Clone, Debug)]
pub enum Caller {
    /// Whoever may port-forward to the operator or runs beside it. They see everything.
    Local,
    User(UserInfo),
}

impl Caller {
    pub fn name(&self) -> &str {
        match self {
            Self::Local => "bobbin:local",
            Self::User(user) => user.username.as_deref().unwrap_or_default(),
        }
    }

    /// What a standby tells the leader.
    pub fn user_info(&self) -> UserInfo {
        match self {
            Self::User(user) => user.clone(),
            Self::Local => UserInfo {
                username: Some(self.name().to_owned()),
                groups: Some(vec!["system:masters".to_owned()]),
                ..UserInfo::default()
            },
        }
    }
}

/// A verb, a resource as kubectl names it, and a subresource.
#[derive(Clone, Copy, Debug)]
pub struct Right(&'static str, &'static str, &'static str);

pub const LIST_PODS: Right = Right("list", "pods", "");
pub const LIST_NODES: Right = Right("list", "nodes", "");
pub const DELETE_JOBS: Right = Right("delete", "sparkapplications.bobbin.dev", "");
pub const READ_LOGS: Right = Right("get", "pods", "log");
pub const OPEN_PORTS: Right = Right("get", "pods", "proxy");

/// Kubernetes' recent answers to one kind of review.
struct Reviews<T> {
    /// The time at which the cache is next emptied, and the answers by question.
    recent: Mutex<(Instant, HashMap<String, T>)>,
    slots: Semaphore,
}

impl<T: Clone> Reviews<T> {
    fn new() -> Self {
        Self {
            recent: Mutex::new((Instant::now(), HashMap::new())),
            slots: Semaphore::new(CONCURRENT_REVIEWS),
        }
    }

    fn with_recent<R>(&self, action: impl FnOnce(&mut HashMap<String, T>) -> R) -> R {
        let mut recent = self.recent.lock();
        if recent.0 <= Instant::now() {
            *recent = (Instant::now() + REUSE, HashMap::new());
        }
        action(&mut recent.1)
    }

    async fn answer(
        &self,
        question: String,
        review: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Failure> {
        if let Some(answer) = self.with_recent(|recent| recent.get(&question).cloned()) {
            return Ok(answer);
        }
        let _slot = self.slots.acquire().await;
        let answer = review.await.map_err(|error| {
            let error = describe(&error);
            warn!(error, "cannot ask the API server about a caller");
            let message = "the operator could not ask Kubernetes what you may see; try again";
            Failure::unavailable(message)
        })?;
        self.with_recent(|recent| recent.insert(question, answer.clone()));
        Ok(answer)
    }
}

pub struct Authorizer {
    pub(super) client: Client,
    tokens: Reviews<Option<UserInfo>>,
    rights: Reviews<bool>,
}

/// Puts the [`Caller`] in the request's extensions, and refuses a request that has none.
pub async fn require_caller(
    State(authorizer): State<Arc<Authorizer>>,
    request: Request,
) -> Result<Request, Failure> {
    let (mut parts, body) = request.into_parts();
    let caller = authorizer.identify(&parts).await?.ok_or_else(|| {
        let message = format!(
            "this takes Kubernetes credentials: use {WEB_PATH}/ on the API server, send a bearer token \
             to the operator's https port, or port-forward to it"
        );
        Failure(StatusCode::UNAUTHORIZED, message)
    })?;
    parts.extensions.insert(caller);
    Ok(Request::from_parts(parts, body))
}

/// A web page whose own name resolves to 127.0.0.1 could otherwise read through an admin's port-forward.
fn names_loopback(request: &Parts) -> bool {
    let host = request.headers.get(header::HOST);
    let authority = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

impl Authorizer {
    pub fn new(client: Client) -> Arc<Self> {
        Arc::new(Self {
            client,
            tokens: Reviews::new(),
            rights: Reviews::new(),
        })
    }

    /// `None` for a caller without credentials. Those sent without TLS don't count.
    pub async fn identify(&self, request: &Parts) -> Result<Option<Caller>, Failure> {
        let authorization = request.headers.get(header::AUTHORIZATION);
        let token = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
        match (request.extensions.get(), token) {
            (Some(ConnectInfo(Channel::Loopback)), _) => {
                Ok(names_loopback(request).then_some(Caller::Local))
            }
            (Some(ConnectInfo(Channel::Tls)), Some((scheme, token)))
                if scheme.eq_ignore_ascii_case("bearer") =>
            {
                let review = access::authenticate(&self.client, token.trim(), None);
                let user = self.tokens.answer(token.to_owned(), review).await?;
                let message = "Kubernetes does not accept this bearer token";
                let user = user.ok_or(Failure(StatusCode::UNAUTHORIZED, message.to_owned()))?;
                Ok(Some(Caller::User(user)))
            }
            _ => Ok(front_proxy::user_of(request).map(Caller::User)),
        }
    }

    /// An empty namespace stands for all of them.
    async fn may(&self, caller: &Caller, right: Right, namespace: &str) -> Result<bool, Failure> {
        let Caller::User(user) = caller else {
            return Ok(true);
        };
        let Right(verb, resource, subresource) = right;
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let what = ResourceAttributes {
            group: Some(group.to_owned()),
            verb: Some(verb.to_owned()),
            resource: Some(resource.to_owned()),
            subresource: Some(subresource.to_owned()),
            namespace: Some(namespace.to_owned()),
            ..ResourceAttributes::default()
        };
        let question = format!("{:?}", (user, right, namespace));
        let review = access::may(&self.client, user.clone(), what);
        self.rights.answer(question, review).await
    }

    pub async fn require(
        &self,
        caller: &Caller,
        right: Right,
        namespace: &str,
    ) -> Result<(), Failure> {
        if self.may(caller, right, namespace).await? {
            return Ok(());
        }
        Err(forbidden(caller, right, namespace))
    }

    /// Those of `namespaces` in which the caller has the right.
    async fn where_allowed(
        &self,
        caller: &Caller,
        right: Right,
        namespaces: BTreeSet<&str>,
    ) -> Result<Namespaces, Failure> {
        if self.may(caller, right, "").await? {
            return Ok(Namespaces::All);
        }
        let mut allowed = Vec::new();
        // A few at a time, so that other callers' reviews get in between.
        for some in Vec::from_iter(namespaces).chunks(CONCURRENT_REVIEWS) {
            let answers = try_join_all(some.iter().map(|name| self.may(caller, right, name)));
            let granted = some.iter().zip(answers.await?).filter(|(_, may)| *may);
            allowed.extend(granted.map(|(&name, _)| name.to_owned()));
        }
        Ok(Namespaces::Only(allowed.into_iter().collect()))
    }

    /// What the caller may see of the namespaces that `overview` mentions, and of `also`.
    pub async fn scope(
        &self,
        caller: &Caller,
        overview: &Overview,
        also: Option<&str>,
    ) -> Result<Scope, Failure> {
        let applications = || overview.applications.iter();
        let mut mentioned: BTreeSet<&str> = applications().map(|app| &*app.namespace).collect();
        mentioned.extend(overview.preemptions.iter().map(|one| &*one.namespace));
        mentioned.extend(also);
        let jobs = self.where_allowed(caller, LIST_PODS, mentioned).await?;
        let with_logs = applications()
            .filter(|app| app.message_without_log.is_some() && jobs.contains(&app.namespace))
            .map(|app| &*app.namespace);
        let with_logs = with_logs.collect();
        Ok(Scope {
            user: caller.name().to_owned(),
            logs: self.where_allowed(caller, READ_LOGS, with_logs).await?,
            jobs,
        })
    }
}

pub fn forbidden(caller: &Caller, Right(verb, resource, part): Right, namespace: &str) -> Failure {
    let place = match namespace {
        "" => "the cluster".to_owned(),
        _ => format!("namespace {namespace}"),
    };
    let resource = format!("{resource}/{part}");
    let resource = resource.trim_end_matches('/');
    let message = format!(
        "user {} may not {verb} {resource} in {place}, which this request takes; ask for that right",
        caller.name()
    );
    Failure(StatusCode::FORBIDDEN, message)
}
