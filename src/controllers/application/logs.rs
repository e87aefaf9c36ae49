//! Finding, at the end of a pod's log, the line that says why it failed.

use crate::spark::credentials::redact;

/// Log text follows these words, an exit code and a colon, and runs to the end of the message.
pub const EXITED: &str = " exited with code ";
/// Or else it follows these, and runs to the message's last line.
pub const CAUSE: &str = "Cause: ";

/// A message of a job's status, for someone who may not read its pods' logs. That is an
/// `errorMessage`, or the message of `previousAttempt` or of one of the `executorLosses`.
pub fn without_log_text(message: &str) -> String {
    let (start, cause) = (log_start(message), message.find(CAUSE));
    match (
        start,
        cause.filter(|&cause| start.is_none_or(|start| cause < start)),
    ) {
        (_, Some(at)) => {
            let exit = message
                .rsplit_once('\n')
                .map(|(_, last)| last)
                .filter(|last| last.contains(EXITED));
            redact(&format!("{}{}", &message[..at], exit.unwrap_or_default()))
        }
        (Some(at), None) => redact(&format!("{}.", &message[..at])),
        (None, None) => redact(message),
    }
}

/// Where the log text of a message starts, if it has any.
pub fn log_start(message: &str) -> Option<usize> {
    message.match_indices(EXITED).find_map(|(at, _)| {
        let code = &message[at + EXITED.len()..];
        let rest = code.trim_start_matches(|c: char| c == '-' || c.is_ascii_digit());
        rest.starts_with(':').then(|| message.len() - rest.len())
    })
}

/// The uncaught exception: Python's last, or else the root of that of the JVM's main thread, and then that one.
pub fn exception(log: &str) -> Option<String> {
    if let Some((_, traceback)) = log.rsplit_once("Traceback (most recent call last):") {
        let error = (traceback.lines()).find(|line| line.starts_with(char::is_alphabetic))?;
        // Py4J names only the call, and puts the JVM's exception on the next line.
        let (_, rest) = traceback.split_once(error)?;
        let in_jvm = rest.lines().find_map(|line| line.strip_prefix(": "));
        return Some(in_jvm.unwrap_or(error).to_owned());
    }
    let (_, trace) = log.rsplit_once("Exception in thread \"main\" ")?;
    let mut lines = trace.lines();
    let error = lines.next()?;
    let trace = lines.take_while(|line| !is_logged(line));
    let root = trace
        .filter_map(|line| line.strip_prefix("Caused by: "))
        .last();
    Some(root.map_or_else(
        || error.to_owned(),
        |root| format!("{root}\nIt led to {error}"),
    ))
}

/// The id of the executor on which a task failed with `cause`, by the driver's log.
pub fn executor_with<'a>(cause: &str, log: &'a str) -> Option<&'a str> {
    let root = cause.lines().next()?;
    let losses = regex::regex!(r"Lost task [0-9.]+ in stage [^\n]*? executor ([0-9]{1,9})\): ")
        .captures_iter(log);
    let has_cause = |loss: &regex::Captures<'_>| {
        let mut lines = log[loss.get_match().end()..].lines();
        (lines
            .next()
            .into_iter()
            .chain(lines.take_while(|line| !is_logged(line))))
        .any(|line| line.contains(root))
    };
    Some(losses.filter(has_cause).last()?.get(1)?.as_str())
}

/// The uncaught exception, or else the last lines of the log.
pub fn root_cause(log: &str) -> String {
    exception(log).unwrap_or_else(|| last_lines(log))
}

/// The last few lines that are neither routine nor stack frames.
pub fn last_lines(log: &str) -> String {
    let is_notable = |line: &&str| {
        let routine = is_logged(line) && line.contains("INFO");
        !routine && !line.is_empty() && !line.starts_with(char::is_whitespace)
    };
    let mut lines: Vec<&str> = log.lines().rev().filter(is_notable).take(3).collect();
    lines.reverse();
    lines.join("\n")
}

/// Log4j's lines start with a date, or are JSON.
fn is_logged(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit() || c == '{')
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHUTDOWN: &str =
        "26/01/05 10:00:02 INFO SparkContext: Invoking stop() from shutdown hook\n";

    #[test]
    fn finds_the_exception_before_the_shutdown_messages() {
        for (log, cause) in [
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 3\n    f()\nValueError: no input\n",
                "ValueError: no input",
            ),
            (
                "Traceback (most recent call last):\n  File \"a.py\"\npy4j.protocol.Py4JJavaError: \
                 An error occurred while calling o1.csv.\n: java.io.IOException: no bucket\n\tat A.b\n",
                "java.io.IOException: no bucket",
            ),
            (
                "Exception in thread \"main\" a.B: aborted\n\tat A.b\nCaused by: c.D: middle\n\tat C.d\n\
                 Caused by: e.F: disk full\n\t... 3 more\n",
                "e.F: disk full\nIt led to a.B: aborted",
            ),
        ] {
            let log = format!("{log}{SHUTDOWN}");
            assert_eq!(exception(&log).as_deref(), Some(cause));
        }
    }

    #[test]
    fn a_message_is_cut_where_its_log_text_starts() {
        for (start, log) in [
            (
                "The driver exited with code 1",
                ": a.B: sh exited with code 2: no",
            ),
            ("The driver exited with code -1", "."),
            ("The driver's init container a exited with code 3", ": x\ny"),
            ("One was e-1. The executor exited with code 50", ": x"),
            ("Queue root.a is stopped: start it", "."),
        ] {
            let message = format!("{start}{log}");
            assert_eq!(without_log_text(&message), format!("{start}."));
        }
    }

    #[test]
    fn a_cause_that_leads_a_message_is_cut_whatever_it_says() {
        let exit = "The driver exited with code 1.";
        for cause in [
            "a.B: row 7",
            "sh exited with code 2: row 7\nCause: row 8 exited with code 3.",
        ] {
            let message = format!("Attempt 1 failed. Cause: {cause}\n{exit}");
            assert_eq!(
                without_log_text(&message),
                format!("Attempt 1 failed. {exit}")
            );
        }
        assert_eq!(
            without_log_text("The driver exited with code 1: Cause: a\nb exited with code 2."),
            exit
        );
    }

    #[test]
    fn a_cause_is_an_executors_only_if_one_of_its_tasks_failed_with_it() {
        let lost = |executor, error| {
            format!(
                "26/01/05 WARN TaskSetManager: Lost task 0.3 in stage 1.0 (TID 3) (10.0.0.1 executor {executor}): {error}\n"
            )
        };
        let log = lost(2, "a.Wrapper\n  File a.py\nValueError: twelve")
            + &lost(5, "b.Timeout")
            + SHUTDOWN
            + "KeyError: x\n";
        assert_eq!(executor_with("ValueError: twelve", &log), Some("2"));
        assert_eq!(
            executor_with("b.Timeout\nIt led to c.Aborted", &log),
            Some("5")
        );
        assert_eq!(executor_with("KeyError: x", &log), None);
    }

    #[test]
    fn without_an_exception_the_last_unusual_lines_stand_in() {
        let log = format!("Error: Failed to load class Missing.\n{SHUTDOWN}");
        assert_eq!(exception(&log), None);
        assert_eq!(last_lines(&log), "Error: Failed to load class Missing.");
    }
}
