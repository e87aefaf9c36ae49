//! Reading a pod's log, each line once, over several connections.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod};
use k8s_openapi::jiff::Timestamp;

/// Spark's container, or else the first, with its status.
pub fn main_container(pod: &Pod) -> Option<(&Container, Option<&ContainerStatus>)> {
    let all = &pod.spec.as_ref()?.containers;
    let spark = all
        .iter()
        .find(|container| container.name.starts_with("spark-kubernetes-"));
    let main = spark.or(all.first())?;
    let mut statuses = pod
        .status
        .iter()
        .flat_map(|status| &status.container_statuses)
        .flatten();
    Some((main, statuses.find(|status| status.name == main.name)))
}

/// A line's time, and the rest of it.
pub fn stamped(line: &[u8]) -> Option<(Timestamp, &[u8])> {
    let at = line.iter().position(|&byte| byte == b' ')?;
    Some((
        str::from_utf8(&line[..at]).ok()?.parse().ok()?,
        &line[at + 1..],
    ))
}

/// How far a log has been read. A log can be asked for only from a whole second, and its lines
/// are not quite in order of time. So those of the last two seconds come again, and are counted off.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Cursor {
    latest: Option<Timestamp>,
    /// How many lines have been read of the same second as `latest`, and of the one before.
    recent: [usize; 2],
    /// Lines have been passed over unread, so `recent` is too low, and only a later line is surely new.
    pub has_gaps: bool,
    #[serde(skip)]
    to_skip: usize,
    /// Set by each new line.
    #[serde(skip)]
    pub progress: bool,
}

impl Cursor {
    pub fn resume(&mut self) -> Option<Timestamp> {
        self.to_skip = match self.latest {
            Some(_) if self.has_gaps => usize::MAX,
            _ => self.recent.iter().sum(),
        };
        Timestamp::from_second(self.latest?.as_second() - 1).ok()
    }

    /// The line less its timestamp, unless it has been read.
    pub fn admit<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        // The kubelet's own complaints have no time.
        stamped(line).map_or(Some(line), |parts| self.admit_stamped(parts))
    }

    pub fn admit_stamped<'a>(&mut self, (time, text): (Timestamp, &'a [u8])) -> Option<&'a [u8]> {
        let latest = *self.latest.get_or_insert(time);
        // A later line is new even so: the kubelet may have rotated the others away.
        if self.to_skip > 0 && time <= latest {
            self.to_skip -= 1;
            return None;
        }
        let [this, before] = self.recent;
        self.recent = match time.as_second() - latest.as_second() {
            2.. => [1, 0],
            1 => [1, this],
            0 => [this + 1, before],
            -1 => [this, before + 1],
            _ => [this, before],
        };
        (self.latest, self.to_skip, self.progress) = (Some(latest.max(time)), 0, true);
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is printed of the lines, given as `SECONDS TEXT`, that a new connection brings.
    fn connect(cursor: &mut Cursor, log: &[&str]) -> String {
        let since = cursor.resume();
        let mut printed = Vec::new();
        for (seconds, text) in log.iter().filter_map(|line| line.split_once(' ')) {
            let time: Timestamp = format!("2026-01-01T00:00:0{seconds}Z").parse().unwrap();
            if Some(time) >= since {
                let line = format!("{time} {text}");
                printed.extend_from_slice(cursor.admit(line.as_bytes()).unwrap_or_default());
            }
        }
        String::from_utf8(printed).unwrap()
    }

    #[test]
    fn each_line_is_printed_once_wherever_the_connection_drops() {
        // Standard error's lines may be stamped a little before those of standard output.
        let log = [
            "1.5 a", "2.0 b", "1.9 c", "2.3 d", "2.3 e", "2.2 f", "4.0 g",
        ];
        for cut in 0..=log.len() {
            let cursor = &mut Cursor::default();
            let parts = [&log[..cut], &log[..cut], &log].map(|part| connect(cursor, part));
            assert_eq!(parts.concat(), "abcdefg", "dropped after {cut}");
        }
    }

    #[test]
    fn lines_that_were_passed_over_never_come_after_later_ones() {
        let cursor = &mut Cursor {
            has_gaps: true,
            ..Cursor::default()
        };
        assert_eq!(connect(cursor, &["1.3 c"]), "c");
        assert_eq!(connect(cursor, &["1.1 a", "1.2 b", "1.3 c", "1.4 d"]), "d");
    }

    #[test]
    fn a_log_that_was_rotated_meanwhile_loses_no_new_line() {
        let cursor = &mut Cursor::default();
        assert_eq!(connect(cursor, &["1.1 a", "1.2 b"]), "ab");
        assert_eq!(connect(cursor, &["1.3 c", "1.4 d"]), "cd");
    }
}
