//! The map outputs that were read lately, kept open. Every reducer reads a little of each, and opening
//! its two files costs as much as sending a small block.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::protocol::MapOutput;

/// How long a deleted file can go on taking disk.
const KEPT: Duration = Duration::from_secs(2);
const MOST_OUTPUTS: usize = 4096;

/// A file of blocks, with its index if it is a map output.
pub struct Opened {
    pub index: Option<File>,
    pub data: File,
    pub length: u64,
}

/// An executor, as `NAMESPACE/APPLICATION/ID`, and one of its outputs.
type Key = (Arc<str>, MapOutput);

#[derive(Default)]
pub struct OpenFiles(Mutex<HashMap<Key, Arc<Opened>>>);

impl OpenFiles {
    pub fn get_or_open<E>(
        &self,
        key: Key,
        open: impl FnOnce() -> Result<Opened, E>,
    ) -> Result<Arc<Opened>, E> {
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(Arc::clone(known));
        }
        let (opened, mut all) = (Arc::new(open()?), self.0.lock());
        if all.len() < MOST_OUTPUTS {
            all.insert(key, Arc::clone(&opened));
        }
        Ok(opened)
    }

    /// Closes them all, at intervals, for ever. Closing a deleted file frees its blocks, which takes a while.
    pub async fn expire(&self) {
        loop {
            tokio::time::sleep(KEPT).await;
            let expired = std::mem::take(&mut *self.0.lock());
            if !expired.is_empty() {
                tokio::task::spawn_blocking(|| drop(expired));
            }
        }
    }
}
