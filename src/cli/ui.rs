//! `bobbin ui`: brings the gateway's port for Spark UIs to this machine.

use anyhow::{Context, ensure};
use http::{StatusCode, header};
use hyper_util::rt::TokioIo;

use super::remote::{self, Remote};
use super::target::{Objects, Target};
use super::{logs, output, tunnel};
use crate::view::logs::{JobQuery, TUNNEL, UiLink};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Also print a link to this application's UI: NAME or NAMESPACE/NAME, as for `logs`
    app: Option<String>,
    /// The port on this machine. The page's links use the default; 0 takes any that is free
    #[arg(long, default_value_t = 18088)]
    port: u16,
    #[command(flatten)]
    remote: remote::Options,
}

pub async fn run(options: &Options) -> anyhow::Result<bool> {
    let remote = Remote::connect(&options.remote).await?;
    let query = match &options.app {
        Some(app) => last_attempt(&remote, app).await?,
        // Any id will do to learn where the gateway is.
        None => JobQuery {
            namespace: remote.cluster.namespace.clone(),
            name: "none".to_owned(),
        },
    };
    let link: UiLink = remote.get("ui", &query).await?;
    let listener = tunnel::listen(options.port).await?;
    let origin = format!("http://localhost:{}", listener.local_addr()?.port());
    if options.app.is_some() {
        output::print(&format!("{origin}{}\n", link.path))?;
    }
    output::note(format!(
        "Spark UIs are at {origin} for as long as this command runs"
    ));
    let connect = async || {
        let request = http::Request::get(&link.tunnel).header(header::CONNECTION, "Upgrade");
        let request = request
            .header(header::UPGRADE, TUNNEL)
            .body(Vec::new().into())?;
        let answer = remote.cluster.once.send(request).await?;
        let status = answer.status();
        ensure!(
            status == StatusCode::SWITCHING_PROTOCOLS,
            "the API server answers {status}; is the gateway's pod ready?"
        );
        Ok(TokioIo::new(hyper::upgrade::on(answer).await?))
    };
    tunnel::serve(listener, connect).await
}

/// An application's namespace and `spark.app.id`. Its history may outlast it.
async fn last_attempt(remote: &Remote, written: &str) -> anyhow::Result<JobQuery> {
    let target = match Target::find(remote, written).await {
        Ok(target) => target,
        Err(error) => {
            let kept = logs::of_deleted(remote, written).await;
            let last = kept.and_then(|mut all| all.pop()).ok_or(error)?;
            let (namespace, name) = (last.namespace, last.log.id);
            return Ok(JobQuery { namespace, name });
        }
    };
    let id = match &target.objects {
        Objects::Job(job) => (job["status"]["sparkApplicationId"].as_str()).map(str::to_owned),
        Objects::Pods(_) => (logs::sources(remote, &target).await?.pop()).map(|last| last.log.id),
    };
    Ok(JobQuery {
        name: id.with_context(|| format!("{target} has not started; bobbin explain says why"))?,
        namespace: target.cluster.namespace,
    })
}
