//! The text that Hadoop 3.4's `yarn` prints. Scripts cut it by tabs and by labels.

use std::fmt::Write;

use anyhow::bail;
use itertools::Itertools;

use crate::engine::{DEFAULT_PARTITION, QueueReport, last_name};
use crate::table::printable;
use crate::view::logs::Log;
use crate::view::overview::{Application, yarn_labels};
use crate::yarn::{label, percent};

const UNKNOWN: &str = "N/A";
/// The headings and widths of `-list`.
const COLUMNS: [(&str, usize); 9] = [
    ("Application-Id", 30),
    ("Application-Name", 20),
    ("Application-Type", 20),
    ("User", 10),
    ("Queue", 10),
    ("State", 18),
    ("Final-State", 18),
    ("Progress", 15),
    ("Tracking-URL", 35),
];

pub fn list(types: &[String], states: &[&str], tags: &[String], apps: &[Application]) -> String {
    let row = |cells: [&str; 9]| {
        let pad =
            |(cell, (_, width)): (&str, (&str, usize))| format!("{:>width$}", printable(cell));
        cells.into_iter().zip(COLUMNS).map(pad).join("\t") + "\n"
    };
    let title = format!(
        "Total number of applications (application-types: [{}], states: [{}] and tags: [{}]):{}",
        types.join(", ").to_uppercase(),
        states.join(", "),
        tags.join(", "),
        apps.len()
    );
    let mut text = printable(&title) + "\n" + &row(COLUMNS.map(|(heading, _)| heading));
    for app in apps {
        let (state, status) = app.yarn_state();
        text += &row([
            &app.yarn_id(),
            app.yarn_name(),
            app.yarn_type(),
            &app.user,
            &app.queue,
            state,
            status,
            progress(app),
            app.yarn_tracker().1.as_deref().unwrap_or(UNKNOWN),
        ]);
    }
    text
}

/// Spark reports a progress of 10% to YARN for as long as it runs.
fn progress(app: &Application) -> &'static str {
    match app.yarn_state().0 {
        _ if app.has_ended() => "100%",
        "RUNNING" => "10%",
        _ => "0%",
    }
}

/// A value stays on its line, so that no job can pass its text off as another field.
fn fields(title: String, all: &[(&str, &str)]) -> String {
    all.iter().fold(title, |mut text, (name, value)| {
        let _ = writeln!(text, "\t{name} : {}", printable(value));
        text
    })
}

pub fn application(app: &Application) -> String {
    let (state, status) = app.yarn_state();
    let partition = label(app.partition.as_deref().unwrap_or_default());
    #[rustfmt::skip]
    let all = [
        ("Application-Id", &*app.yarn_id()),
        ("Application-Name", app.yarn_name()),
        ("Application-Type", app.yarn_type()),
        ("User", &app.user),
        ("Queue", &app.queue),
        ("Application Priority", &app.priority.unwrap_or(0).to_string()),
        ("Start-Time", &app.submitted.to_string()),
        ("Finish-Time", &app.yarn_finished().to_string()),
        ("Progress", progress(app)),
        ("State", state),
        ("Final-State", status),
        ("Tracking-URL", &app.yarn_tracker().1.unwrap_or(UNKNOWN.to_owned())),
        ("RPC Port", "-1"),
        ("AM Host", app.driver_node.as_deref().unwrap_or(UNKNOWN)),
        ("Aggregate Resource Allocation", UNKNOWN),
        ("Aggregate Resource Preempted", UNKNOWN),
        ("Log Aggregation Status", "DISABLED"),
        ("Diagnostics", app.message.as_deref().unwrap_or_default()),
        ("Unmanaged Application", "false"),
        ("Application Node Label Expression", if partition.is_empty() { "<Not set>" } else { partition }),
    ];
    fields("Application Report : \n".to_owned(), &all) + "\n"
}

/// `name` is a path, or a last name that only one queue has.
pub fn queue(all: &[QueueReport], name: &str) -> anyhow::Result<String> {
    let mut named = all.iter().filter(|queue| queue.is_named(name));
    let queue = match (named.next(), named.next()) {
        (Some(queue), None) => queue,
        (Some(a), Some(b)) => bail!("{name} may be {} or {}; write its path", a.path, b.path),
        _ => bail!("there is no queue {name:?}; bobbin top lists them"),
    };
    let parent = all.iter().find(|q| Some(&*q.path) == queue.parent());
    let [own, parent] = [queue, parent.unwrap_or(queue)].map(|q| q.usage(DEFAULT_PARTITION));
    let used = own.used_or_reserved();
    let share = |part, whole| {
        let text = format!("{:.2}%", percent(part, whole));
        // Java's `#.00` writes no zero before the point.
        text.trim_start_matches('0').to_owned()
    };
    let policy = queue.policy.as_ref();
    let most = policy.and_then(|p| p.max_parallel_apps);
    let default = policy.and_then(|p| p.default_partition.as_deref().map(label));
    let title = format!(
        "Queue Information : \nScheduler Name : CapacityScheduler\nQueue Name : {}\nQueue Path : {}\n",
        last_name(&queue.path),
        queue.path
    );
    #[rustfmt::skip]
    let all = [
        ("State", &*queue.state.to_string().to_uppercase()),
        ("Capacity", &share(&own.guaranteed, &parent.guaranteed)),
        ("Current Capacity", &share(&used, &own.guaranteed)),
        ("Maximum Capacity", &share(&own.maximum, &parent.maximum)),
        ("Weight", "-1.00"),
        ("Maximum Parallel Apps", &most.unwrap_or(i32::MAX as usize).to_string()),
        ("Default Node Label expression", default.filter(|l| !l.is_empty()).unwrap_or("<DEFAULT_PARTITION>")),
        ("Accessible Node Labels", &yarn_labels(queue).join(",")),
        ("Preemption", if policy.is_none_or(|p| p.preemptable) { "enabled" } else { "disabled" }),
    ];
    Ok(fields(title, &all))
}

/// What comes before and after a log of `length` bytes. Kubernetes keeps both streams in one.
pub fn around_log(Log { pod, node, .. }: &Log, length: usize) -> (String, String) {
    let title = format!("Container: {pod} on {node}");
    let (rule, end) = ("=".repeat(title.len()), "End of LogType:stdout");
    (
        format!(
            "{title}\nLogAggregationType: LOCAL\n{rule}\nLogType:stdout\n\
             LogLastModifiedTime:{UNKNOWN}\nLogLength:{length}\nLogContents:\n"
        ),
        format!("\n{end}\n{}\n\n", "*".repeat(end.len() + 50)),
    )
}
