//! Bobbin's agent in the driver's JVM, for what can be known only once the job's own code has run.
//!
//! The Java files beside this one are its source, and `build` makes `agent.jar` of them. The jar and
//! its instructions are in the driver's ConfigMap. A job's code sees neither as a Spark property.
//! An executor that uses the shuffle service runs the same jar, for `ShuffleClient.java` alone.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use k8s_openapi::ByteString;
use serde_json::json;

use crate::api::connect;
use crate::api::labels::GATEWAY_AUDIENCE;
use crate::api::terms::Terms;
use crate::engine::{CPU, MEMORY, MIB};
use crate::spark::job::CONF_DIR;
use crate::spark::keys::{DYNAMIC, MAX_EXECUTORS, TRACKING_TIMEOUT};
use crate::spark::objects::from_json;
use crate::spark::pod::SparkPod;
use crate::spark::properties::conf::{Conf, Layer, Setting, list, properties_text};
use crate::spark::sizing::Size;
use crate::spark::steps::shuffle;
use crate::spark::{Options, Result};

/// Lets a job write output to its pods' own disks, where it is lost with them.
pub const ALLOW_LOCAL_OUTPUT: &str = "spark.bobbin.allowLocalOutput";
/// How long a driver's other threads may run on after its main method, or `never`.
pub const EXIT_AFTER_MAIN: &str = "spark.bobbin.exitAfterMain";
/// Set by `bobbin submit`, which then takes the driver's standard output and files from its log.
pub const CLIENT_MODE: &str = "spark.bobbin.clientMode";

pub(super) const JAR: &str = "agent.jar";
const INSTRUCTIONS: &str = "agent.properties";
const JAVA_OPTIONS: &str = "spark.driver.extraJavaOptions";
/// Used in place of `spark.plugins`, which a job's code is more likely to overwrite.
const PLUGINS: &str = "spark.plugins.defaultList";
const PLUGIN: &str = "dev.bobbin.agent.Plugin";
const EVENTS_URL: &str = "eventsUrl";
/// Where a driver has the token that it shows the gateway.
const TOKEN_DIRECTORY: &str = "/opt/bobbin/gateway";
/// Enough for an upload that a job leaves running, and not so long that it seems stuck.
const DEFAULT_GRACE: Duration = Duration::from_mins(1);

/// The agent's settings, by the keys that the Java code looks up in `Plan.java`.
pub(super) struct Instructions(BTreeMap<String, String>);

impl Instructions {
    /// Takes note of the settings as they are before `sizing` overwrites some.
    pub fn new(conf: &Conf, terms: &Terms, options: &Options) -> Result<Self> {
        let mut own = Self(BTreeMap::new());
        let is = |key: &str, layer| conf.get(key).is_some_and(|s| s.layer == layer);
        let by_default = |key| is(key, Layer::Default);
        // A queue that requires dynamic allocation lets no job keep a fixed count.
        let on_by_default = by_default(DYNAMIC) && terms.scaling_limits.is_none();
        own.set("dynamicByDefault", &on_by_default);
        own.set("maximumByDefault", &by_default(MAX_EXECUTORS));
        let timeout = by_default(TRACKING_TIMEOUT) && terms.scaling_limits.is_none();
        own.set("trackingTimeoutByDefault", &timeout);
        let mut pinned = shuffle::PINNED.iter().filter(|key| is(key, Layer::Bobbin));
        own.set("pinned", &pinned.join("\n"));

        if let Some(mib) = conf.read("spark.executor.memoryOverhead", Setting::mib)? {
            own.set("memory.statedOverhead", &mib);
        }
        let cores = conf.get("spark.kubernetes.executor.request.cores");
        own.set("cpu.stated", &cores.is_some());

        if let Some(timeout) = conf.read(connect::IDLE_TIMEOUT, Setting::seconds)? {
            own.set("idleTimeoutSeconds", &timeout.as_secs());
        }
        if let Some(url) = &options.events_url {
            own.set(EVENTS_URL, url);
            own.set("eventsToken", &format!("{TOKEN_DIRECTORY}/token"));
        }

        let is_client = conf.is_on(CLIENT_MODE)?;
        own.set("clientMode", &is_client);
        own.set("allowLocalOutput", &conf.is_on(ALLOW_LOCAL_OUTPUT)?);
        let grace = match conf.get(EXIT_AFTER_MAIN) {
            Some(setting) if setting.value.trim() == "never" => None,
            Some(setting) => Some(setting.seconds()?),
            // On YARN, a client's JVM waits for its threads too.
            None => (!is_client).then_some(DEFAULT_GRACE),
        };
        if let Some(grace) = grace {
            let millis = grace.as_millis().min(i64::MAX as u128);
            own.set("exitAfterMainMillis", &millis);
        }
        Ok(own)
    }

    fn set(&mut self, key: &str, value: &impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    /// Starts the agent with the driver, and gives the ConfigMap's entry for the instructions.
    pub fn install(
        mut self,
        driver: &mut SparkPod,
        executor: &Size,
        conf: &mut Conf,
    ) -> Result<(String, String)> {
        let allocation = &driver.terms.executor.allocation;
        for (resource, unit) in [(MEMORY, MIB), (CPU, 1)] {
            let most = allocation.maximum.get(resource);
            for (key, amount) in [
                ("step", allocation.minimum.get(resource)),
                ("maximum", most.map_or(i64::MAX, |most| most.amount)),
                ("beside", executor.beside.get(resource)),
            ] {
                self.set(&format!("{resource}.{key}"), &(amount / unit));
            }
        }
        self.set("ownMounts", &mounts(driver, true).join("\n"));
        self.set("sharedMounts", &mounts(driver, false).join("\n"));
        if self.0.contains_key(EVENTS_URL) {
            let token =
                json!({"serviceAccountToken": {"audience": GATEWAY_AUDIENCE, "path": "token"}});
            let volume = json!({"name": "bobbin-gateway", "projected": {"sources": [token]}});
            driver.mount(from_json(volume), TOKEN_DIRECTORY);
        }

        let mut options = format!("-javaagent:{CONF_DIR}/{JAR}");
        let scratch = driver.variable("SPARK_LOCAL_DIRS");
        let scratch = scratch.and_then(|v| v.value.clone());
        let scratch = scratch.as_deref().and_then(|paths| list(paths).next());
        let is_client = conf.is_on(CLIENT_MODE)?;
        if let Some(scratch) = scratch.filter(|_| is_client) {
            // With temporary files elsewhere, whatever is in /tmp is the job's output.
            options = format!("{options} -Djava.io.tmpdir={scratch}");
            if driver.variable("TMPDIR").is_none() {
                driver.env("TMPDIR", scratch);
            }
        }
        // First, so that the job's own options beat these.
        let own = conf.text(JAVA_OPTIONS).unwrap_or_default();
        conf.resolve(JAVA_OPTIONS, &format!("{options} {own}").trim_end());
        let plugins = conf.items(PLUGINS).chain([PLUGIN]).join(",");
        conf.resolve(PLUGINS, &plugins);

        let pairs = self.0.iter().map(|(key, value)| (&**key, &**value));
        Ok((INSTRUCTIONS.to_owned(), properties_text(pairs)?))
    }
}

/// The jar, as an entry of a ConfigMap or a Secret.
pub fn jar() -> (String, ByteString) {
    let bytes = include_bytes!("agent.jar");
    (JAR.to_owned(), ByteString(bytes.to_vec()))
}

/// The mount paths of the volumes that are deleted with the pod if `own`, and else of the others.
fn mounts<'a>(pod: &'a SparkPod, own: bool) -> Vec<&'a str> {
    let goes_with_pod = |name: &str| {
        let mut volumes = pod.spec.volumes.iter().flatten();
        volumes.any(|v| v.name == name && (v.empty_dir.is_some() || v.ephemeral.is_some()))
    };
    let chosen = pod.mounts().filter(|m| goes_with_pod(&m.name) == own);
    chosen.map(|mount| mount.mount_path.as_str()).collect()
}

/// A line of a driver's log. `ClientOutput.java` marks those that are not standard error.
#[derive(Debug, PartialEq, Eq)]
pub enum LogLine<'a> {
    Unmarked(&'a [u8]),
    /// Standard output, and whether a line break follows it.
    Output(&'a [u8], bool),
    /// Part of the Base64 text of the files that the driver wrote.
    Files(&'a [u8]),
}

impl<'a> LogLine<'a> {
    pub fn of(line: &'a [u8]) -> Self {
        match line {
            [text @ .., 0x1f, b'\n'] => Self::Output(text, true),
            [text @ .., 0x1e, b'\n'] => Self::Output(text, false),
            [text @ .., 0x1d, b'\n'] => Self::Files(text),
            _ => Self::Unmarked(line),
        }
    }

    /// What the driver printed.
    pub fn text(&self) -> Vec<u8> {
        match *self {
            Self::Unmarked(text) | Self::Output(text, false) => text.to_vec(),
            Self::Output(text, true) => [text, b"\n"].concat(),
            Self::Files(_) => Vec::new(),
        }
    }
}

/// A driver's log as it would be with no marks.
pub fn unmarked(log: &[u8]) -> Vec<u8> {
    let lines = log.split_inclusive(|&byte| byte == b'\n');
    lines.flat_map(|line| LogLine::of(line).text()).collect()
}
