//! The ScheduledSparkApplication resource, with Kubeflow's fields, and the times that it names.

use std::time::Duration;

use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::CustomResource;
use serde_json::Value;

use super::application::SparkApplicationSpec;
use super::field::{self, Invalid};
use super::{apply, crd_enum, crd_object};

/// When to run which job.
#[apply(crd_object)]
#[derive(CustomResource)]
#[kube(
    group = "bobbin.dev",
    version = "v1alpha1",
    kind = "ScheduledSparkApplication",
    namespaced,
    shortname = "bsched",
    category = "bobbin",
    status = "ScheduleStatus",
    doc = "Creates a SparkApplication at set times. Each is named NAME-SECONDS, by the Unix time at which it was due.",
    printcolumn(name = "Schedule", type_ = "string", json_path = ".spec.schedule"),
    printcolumn(name = "Time Zone", type_ = "string", json_path = ".spec.timeZone"),
    printcolumn(name = "Suspend", type_ = "boolean", json_path = ".spec.suspend"),
    printcolumn(name = "Last Run", type_ = "date", json_path = ".status.lastRun"),
    printcolumn(name = "Next Run", type_ = "string", json_path = ".status.nextRun"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    validation = Rule::new("size(self.metadata.name) <= 52")
        .message("metadata.name is longer than 52 characters; shorten it, since each run adds 11"),
    validation = Rule::new("has(self.spec.template.mainApplicationFile) || has(self.spec.template.mainClass)")
        .message("spec.template.mainApplicationFile is required, unless mainClass names a class in the image")
)]
pub struct ScheduledSparkApplicationSpec {
    /// Five fields of cron, such as 30 2 * * MON-FRI; a name such as @daily; or @every 90m.
    #[schemars(length(max = 256))]
    pub schedule: String,
    /// The zone of its times, such as Europe/Berlin. The default, and Local, is UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// The spec of each run.
    pub template: SparkApplicationSpec,
    /// Set true to start no more runs. Those that fall due meanwhile are not made up for.
    pub suspend: Option<bool>,
    /// What happens when a run is due and an earlier one has not ended. Allow, the default, starts it.
    /// Forbid skips it. Replace deletes the earlier one.
    pub concurrency_policy: Option<Concurrency>,
    /// How many completed runs to keep. The default is 1.
    #[schemars(range(min = 0))]
    pub successful_run_history_limit: Option<i32>,
    /// How many failed runs to keep. The default is 1.
    #[schemars(range(min = 0))]
    pub failed_run_history_limit: Option<i32>,
}

#[apply(crd_enum)]
#[derive(Default)]
pub enum Concurrency {
    #[default]
    Allow,
    Forbid,
    Replace,
}

/// The last run and the next.
#[apply(crd_object)]
pub struct ScheduleStatus {
    /// Scheduled, or FailedValidation.
    pub schedule_state: Option<ScheduleState>,
    /// What is wrong with the spec, or why the last run that was due has not started.
    pub reason: Option<String>,
    /// When the last run that started was due.
    pub last_run: Option<Time>,
    /// Its SparkApplication.
    pub last_run_name: Option<String>,
    /// When the next is due. Absent while it is suspended.
    pub next_run: Option<Time>,
    /// The schedule and time zone that nextRun follows from.
    pub observed_schedule: Option<String>,
    /// The completed runs that are kept, the latest first. At most 100 are named.
    pub past_successful_run_names: Vec<String>,
    /// The same for failed runs.
    pub past_failed_run_names: Vec<String>,
}

#[apply(crd_enum)]
pub enum ScheduleState {
    Scheduled,
    FailedValidation,
}

pub enum Timetable {
    Cron(Box<Cron>, Tz),
    Every(Duration),
}

impl Timetable {
    /// Reads a spec's `schedule` and `timeZone`.
    pub fn read(spec: &Value) -> Result<Self, Invalid> {
        let written = spec["schedule"].as_str().unwrap_or_default().trim();
        let prefixed = written
            .strip_prefix("CRON_TZ=")
            .or(written.strip_prefix("TZ="));
        let (place, zone, pattern) =
            match prefixed.and_then(|rest| rest.split_once(char::is_whitespace)) {
                Some((zone, pattern)) => ("spec.schedule", zone, pattern.trim()),
                None => (
                    "spec.timeZone",
                    spec["timeZone"].as_str().unwrap_or_default().trim(),
                    written,
                ),
            };
        let zone = match zone {
            "" | "Local" => Tz::UTC,
            name => name.parse().map_err(|_| {
                Invalid::new(
                    place,
                    format!("{name:?} is no time zone; write one like Europe/Berlin"),
                )
            })?,
        };
        let invalid =
            |problem: String| Invalid::new("spec.schedule", format!("{written:?} {problem}"));
        let timetable = if let Some(period) = pattern.strip_prefix("@every") {
            let period = field::duration(period)
                .ok()
                .filter(|period| period.as_secs() > 0);
            let period = period
                .ok_or_else(|| invalid("needs a second or more, such as @every 90m".into()))?;
            Self::Every(Duration::from_secs(period.as_secs()))
        } else {
            // As in Vixie cron, a list of hours is so many fixed times, each of which comes once a day.
            let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
            let parser =
                (parser.seconds(Seconds::Disallowed).year(Year::Disallowed)).sloppy_ranges(true);
            let cron = parser
                .build()
                .parse(&pattern.replace("@midnight", "@daily"))
                .map_err(|error| {
                    invalid(format!(
                        "is no cron schedule ({error}); write five fields, such as 30 2 * * *"
                    ))
                })?;
            Self::Cron(Box::new(cron), zone)
        };
        match timetable.after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(timetable),
            None => Err(invalid("never comes; check its day and month".into())),
        }
    }

    /// The first time that is later than `time`, in whole seconds.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let second = match self {
            Self::Every(period) => time.as_second().checked_add_unsigned(period.as_secs())?,
            Self::Cron(cron, zone) => {
                let time = chrono::DateTime::from_timestamp(time.as_second(), 0)?;
                let next = cron.find_next_occurrence(&time.with_timezone(zone), false);
                next.ok()?.timestamp()
            }
        };
        Timestamp::from_second(second).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn times(schedule: &str, zone: &str, from: &str, count: usize) -> Vec<String> {
        let timetable = Timetable::read(&json!({"schedule": schedule, "timeZone": zone})).unwrap();
        let all = std::iter::successors(from.parse().ok(), |time| timetable.after(*time));
        all.skip(1)
            .take(count)
            .map(|time| time.strftime("%d %H:%M").to_string())
            .collect()
    }

    #[test]
    fn a_time_of_day_comes_once_on_the_days_that_the_clocks_change() {
        // Berlin has no 02:30 on 28 March 2027, and two on 31 October. The results are in UTC.
        let (spring, autumn) = ("2027-03-27T00:00:00Z", "2027-10-30T00:00:00Z");
        for (schedule, from, expected) in [
            (
                "30 2 * * *",
                spring,
                &["27 01:30", "28 01:00", "29 00:30"][..],
            ),
            ("30 2 * * *", autumn, &["30 00:30", "31 00:30", "01 01:30"]),
            (
                "30 2,14 * * *",
                spring,
                &["27 01:30", "27 13:30", "28 01:00", "28 12:30"],
            ),
            (
                "30 2,14 * * *",
                autumn,
                &["30 00:30", "30 12:30", "31 00:30", "31 13:30"],
            ),
        ] {
            assert_eq!(
                times(schedule, "Europe/Berlin", from, expected.len()),
                expected,
                "{schedule}"
            );
        }
    }

    #[test]
    fn an_hourly_schedule_keeps_its_pace_when_the_clocks_change() {
        for (from, day) in [("2027-03-27T23:30:00Z", 28), ("2027-10-30T23:30:00Z", 31)] {
            let expected = [0, 1, 2].map(|hour| format!("{day} 0{hour}:00"));
            assert_eq!(times("@hourly", "Europe/Berlin", from, 3), expected);
        }
    }

    #[test]
    fn kubeflows_other_forms_are_read() {
        for (schedule, zone, next) in [
            ("@every 1h30m", "", "01 01:30"),
            (
                " CRON_TZ=Asia/Tokyo  0 12 * * * ",
                "Europe/Berlin",
                "01 03:00",
            ),
            ("@midnight", "Local", "02 00:00"),
            ("5/10 * ? * *", "UTC", "01 00:05"),
            ("0 6 * * mon", "", "04 06:00"),
        ] {
            assert_eq!(
                times(schedule, zone, "2027-01-01T00:00:00Z", 1),
                [next],
                "{schedule}"
            );
        }
    }

    #[test]
    fn a_bad_schedule_names_its_field_and_value() {
        for (schedule, zone, start) in [
            (
                "0 0 * * * *",
                "",
                "spec.schedule: \"0 0 * * * *\" is no cron",
            ),
            ("", "", "spec.schedule: \"\" is no cron"),
            (
                "0 0 30 2 *",
                "",
                "spec.schedule: \"0 0 30 2 *\" never comes",
            ),
            (
                "@every 5ms",
                "",
                "spec.schedule: \"@every 5ms\" needs a second",
            ),
            (
                "@daily",
                "Berlin",
                "spec.timeZone: \"Berlin\" is no time zone",
            ),
        ] {
            let error = Timetable::read(&json!({"schedule": schedule, "timeZone": zone}))
                .err()
                .unwrap();
            assert!(error.to_string().starts_with(start), "{error}");
        }
    }
}
