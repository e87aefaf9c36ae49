//! The operator's flags that concern Spark.

use crate::api::field::BadValue;

/// What the operator is told about Spark on its cluster.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "spark")]
pub struct Options {
    /// A namespace that has the shuffle service's claims; repeat it for each. In others, jobs track their shuffles
    #[arg(long = "shuffle-namespace", value_name = "NAMESPACE")]
    pub shuffle_namespaces: Vec<String>,
    /// The directory on each node that holds the shuffle service's files; repeat it for each disk
    #[arg(
        long = "shuffle-root",
        value_name = "PATH",
        default_value = "/var/lib/bobbin/shuffle"
    )]
    pub shuffle_roots: Vec<String>,
    /// The shuffle service's port
    #[arg(long, value_name = "PORT", default_value_t = 7337)]
    pub shuffle_port: u16,
    /// The service account of a driver that names none
    #[arg(long, value_name = "NAME", default_value = "spark")]
    pub spark_service_account: String,
    /// Another such account for one namespace; repeat it for each
    #[arg(long, value_name = "NAMESPACE=NAME", value_parser = namespace_and_name)]
    pub spark_service_account_in: Vec<(String, String)>,
    /// The image of a job that names none, in a queue that names none
    #[arg(long, value_name = "IMAGE")]
    pub spark_image: Option<String>,
    /// The History Server that jobs link to, unless they set spark.yarn.historyServer.address
    #[arg(long, value_name = "URL")]
    pub history_server: Option<http::Uri>,
    /// Where drivers send Spark's events, for the gateway's History Server [default: nowhere]
    #[arg(long, value_name = "URL")]
    pub events_url: Option<http::Uri>,
}

fn namespace_and_name(text: &str) -> Result<(String, String), BadValue> {
    let parts =
        (text.split_once('=')).filter(|(left, right)| !left.is_empty() && !right.is_empty());
    let (namespace, name) = parts.ok_or("write NAMESPACE=NAME, such as etl=bobbin-driver")?;
    Ok((namespace.to_owned(), name.to_owned()))
}
