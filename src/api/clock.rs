//! The time of day, for timers that run from an object's timestamp.
//!
//! The wall clock can be set back, which would hold such a timer up by as much.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use crate::engine::Time;

/// Starts at the time of day and follows the wall clock forward. If the wall clock is set back, it
/// keeps counting from the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    time: Timestamp,
    at: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            time: Timestamp::now(),
            at: Instant::now(),
        }
    }
}

impl Clock {
    pub fn now(&mut self) -> Timestamp {
        self.read(Self::default())
    }

    fn read(&mut self, wall: Self) -> Timestamp {
        let elapsed = wall.at.saturating_duration_since(self.at);
        let steady = self.time.checked_add(elapsed).unwrap_or(Timestamp::MAX);
        if wall.time > steady {
            *self = wall;
        }
        steady.max(wall.time)
    }
}

static ENGINE: LazyLock<Mutex<Clock>> = LazyLock::new(Mutex::default);

fn read_engine() -> (Timestamp, Timestamp) {
    let mut clock = ENGINE.lock();
    let wall = Clock::default();
    (clock.read(wall), wall.time)
}

/// The engine's time, which never goes back.
pub fn now() -> Time {
    read_engine().0.as_duration().unsigned_abs()
}

/// How far the wall clock has been set back, to the nearest second.
pub fn lead() -> Duration {
    let (steady, wall) = read_engine();
    let lead = steady.duration_since(wall).unsigned_abs();
    Duration::from_secs((lead + Duration::from_millis(500)).as_secs())
}

/// An object's timestamp in the engine's time, so that a pod created after the wall clock was set
/// back does not seem old.
pub fn engine_time(stamp: Timestamp) -> Time {
    Duration::from_secs(stamp.as_second().try_into().unwrap_or(0)) + lead()
}

#[cfg(test)]
#[test]
fn a_clock_follows_the_wall_clock_forward_and_runs_on_when_that_is_set_back() {
    let start = Instant::now();
    let reading = |wall, elapsed| Clock {
        time: Timestamp::from_second(wall).unwrap(),
        at: start + Duration::from_secs(elapsed),
    };
    let mut clock = reading(1000, 0);
    for (wall, elapsed, time) in [(1001, 1, 1001), (5000, 2, 5000), (7, 3, 5001), (9, 5, 5003)] {
        assert_eq!(clock.read(reading(wall, elapsed)).as_second(), time);
    }
}
