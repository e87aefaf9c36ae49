//! How fast one pod, or one job, may fill the store. Its bytes pass through the API server too.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How many seconds' worth may come at once.
const BURST: Duration = Duration::from_secs(32);

/// A token bucket, kept as the time at which it is full again.
pub struct Rate {
    bytes_per_second: u32,
    full_at: Mutex<Instant>,
}

impl Rate {
    pub fn of_pod() -> Self {
        Self::new(1 << 20)
    }

    pub fn of_job() -> Self {
        Self::new(8 << 20)
    }

    fn new(bytes_per_second: u32) -> Self {
        let full_at = Mutex::new(Instant::now());
        Self {
            bytes_per_second,
            full_at,
        }
    }

    /// Takes `bytes`, and gives how far that has overdrawn it.
    pub fn take(&self, bytes: usize) -> Duration {
        let (now, bytes) = (Instant::now(), u32::try_from(bytes).unwrap_or(u32::MAX));
        let mut full_at = self.full_at.lock();
        *full_at = now.max(*full_at) + Duration::from_secs(bytes.into()) / self.bytes_per_second;
        full_at.saturating_duration_since(now + BURST)
    }
}
