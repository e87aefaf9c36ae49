//! The overview that every route reads: the scheduler's, joined with the SparkApplications.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::response::Response;
use http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore};

use super::Failure;
use super::applications::complete;
use super::caller::{Authorizer, Caller, LIST_NODES, LIST_PODS, forbidden};
use super::trends::Trends;
use crate::api::application::SparkApplicationSpec;
use crate::controllers::application::ApplicationCache;
use crate::controllers::scheduler::Handle;
use crate::spark::Identity;
use crate::view::explain::{Explainer, StateSource, Trial, Unexplained};
use crate::view::overview::{Explanation, Overview, Subject};

/// How long an overview is reused, at least.
const FRESH: Duration = Duration::from_millis(500);

/// Reading the scheduler's state delays it, so the next read waits ten times as long as one took.
/// The wait has a limit, or one stall of the machine would freeze the page for ten times as long.
pub(super) fn cooldown(read: Duration) -> Duration {
    (read * 10).min(Duration::from_secs(5))
}

/// An overview, and the time at which it goes stale.
type Cached = (Instant, Arc<Overview>);

/// What a route shows, and so what its caller must be allowed.
#[derive(Clone)]
pub enum Content {
    /// Queues, partitions and counts, which any caller may see. The handler gets the whole overview.
    Totals,
    Nodes,
    /// Jobs and their users, as far as the caller may see them. A namespace that is asked for and
    /// closed to them is an error, rather than empty.
    Jobs(Option<String>),
}

pub struct Source {
    pub(super) authorizer: Arc<Authorizer>,
    scheduler: Arc<Handle>,
    pub(super) applications: ApplicationCache,
    pub(super) trends: Trends,
    has_webhook: bool,
    started: Timestamp,
    last: Arc<Mutex<Option<Cached>>>,
    /// An explanation takes a few copies of the engine, so there is one at a time.
    explaining: Arc<Semaphore>,
    /// By caller. Each may have one request waiting for `explaining`, so that none starves the others.
    callers: Mutex<HashMap<String, Weak<Semaphore>>>,
    /// Answers may be large, so one is serialized at a time, which leaves CPU for the scheduler.
    answering: Arc<Semaphore>,
}

impl Source {
    pub fn new(
        scheduler: Arc<Handle>,
        applications: ApplicationCache,
        authorizer: Arc<Authorizer>,
        has_webhook: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            authorizer,
            trends: Trends::default(),
            callers: Mutex::default(),
            scheduler,
            applications,
            has_webhook,
            started: Timestamp::now(),
            last: Arc::default(),
            explaining: Arc::new(Semaphore::new(1)),
            answering: Arc::new(Semaphore::new(1)),
        })
    }

    /// Samples the queues, for ever.
    pub async fn follow_trends(self: Arc<Self>) {
        self.trends.follow(&self.scheduler).await;
    }

    pub(super) async fn answer(
        self: Arc<Self>,
        caller: &Caller,
        content: Content,
        write: impl FnOnce(&Overview) -> Response + Send + 'static,
    ) -> Result<Response, Failure> {
        match &content {
            Content::Nodes => self.authorizer.require(caller, LIST_NODES, "").await?,
            Content::Jobs(Some(name)) => self.authorizer.require(caller, LIST_PODS, name).await?,
            Content::Totals | Content::Jobs(None) => {}
        }
        let overview = self.overview().await?;
        let scope = match content {
            Content::Jobs(_) => Some(self.authorizer.scope(caller, &overview, None).await?),
            Content::Totals | Content::Nodes => None,
        };
        let permit = Arc::clone(&self.answering).acquire_owned().await;
        blocking(move || {
            let _permit = permit;
            Ok(match scope {
                Some(scope) => write(&overview.within(&scope)),
                None => write(&overview),
            })
        })
        .await
    }

    pub(super) async fn overview(self: &Arc<Self>) -> Result<Arc<Overview>, Failure> {
        // The blocking task owns the lock, since it goes on even if the caller disconnects.
        let mut last = Arc::clone(&self.last).lock_owned().await;
        if let Some((_, overview)) = last.as_ref().filter(|(stale, _)| *stale > Instant::now()) {
            return Ok(Arc::clone(overview));
        }
        let source = Arc::clone(self);
        blocking(move || {
            let begun = Instant::now();
            let overview = Arc::new(source.build_overview()?);
            let stale = Instant::now() + FRESH.max(cooldown(begun.elapsed()));
            *last = Some((stale, Arc::clone(&overview)));
            Ok(overview)
        })
        .await
    }

    async fn semaphore_of(&self, caller: &Caller) -> Arc<Semaphore> {
        let mut callers = self.callers.lock().await;
        callers.retain(|_, own| own.strong_count() > 0);
        let known = callers.entry(caller.name().to_owned()).or_default();
        let own = (known.upgrade()).unwrap_or_else(|| Arc::new(Semaphore::new(1)));
        *known = Arc::downgrade(&own);
        own
    }

    pub(super) async fn explain(
        self: Arc<Self>,
        caller: Caller,
        subject: Subject,
    ) -> Result<Explanation, Failure> {
        let (recent, namespace) = (self.overview().await?, Some(subject.namespace()));
        let scope = self.authorizer.scope(&caller, &recent, namespace).await?;
        let own = self.semaphore_of(&caller).await.acquire_owned().await;
        let permit = (own, Arc::clone(&self.explaining).acquire_owned().await);
        blocking(move || {
            let begun = Instant::now();
            let overview = self.build_overview()?;
            let cooldown = cooldown(begun.elapsed());
            let explainer = Explainer {
                state: &*self,
                overview: &overview.within(&scope),
                namespaces: &scope.jobs,
                has_webhook: self.has_webhook,
            };
            let explanation = explainer.explain(&subject);
            release_after(cooldown, permit);
            explanation.map_err(|error| match error {
                Unexplained::NotFound(message) => Failure(StatusCode::NOT_FOUND, message),
                Unexplained::Forbidden => forbidden(&caller, LIST_PODS, subject.namespace()),
            })
        })
        .await
    }

    fn build_overview(&self) -> Result<Overview, Failure> {
        let is_listed = self.applications.is_listed();
        let overview = is_listed.then(|| self.scheduler.overview());
        let mut overview = overview
            .flatten()
            .ok_or_else(|| Failure::unavailable(super::OUT_OF_TOUCH))?;
        env!("CARGO_PKG_VERSION").clone_into(&mut overview.cluster.version);
        overview.cluster.started = self.started.as_millisecond();
        complete(&mut overview, &self.applications);
        Ok(overview)
    }
}

impl StateSource for Source {
    fn trial(&self, namespace: &str, pod: Option<&str>) -> (Trial, Option<String>) {
        self.scheduler.trial(namespace, pod)
    }

    fn unsubmitted(&self, namespace: &str, name: &str) -> Option<(Identity, SparkApplicationSpec)> {
        let stored = self.applications.get(namespace, name)?;
        let spec = SparkApplicationSpec::parse(stored.spec.as_ref()?).ok()?;
        Some((stored.job.clone(), spec))
    }
}

pub(super) fn release_after(cooldown: Duration, permit: impl Send + 'static) {
    tokio::spawn(async move {
        tokio::time::sleep(cooldown).await;
        drop(permit);
    });
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}
