//! Which chunks of which logs are stored, and which must go to keep the limits. It does no I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::view::logs::Log;

/// What a chunk is charged beyond its size. That covers its last block and its directory, and bounds their number.
const OVERHEAD: u64 = 8 << 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub all: u64,
    pub job: u64,
    pub age: Duration,
}

/// A namespace, a log and the number of one of its chunks.
pub type ChunkId = (String, Log, u32);

#[derive(Clone, Copy)]
struct Chunk {
    size: u64,
    /// In seconds since the Unix epoch.
    written: i64,
}

#[derive(Default)]
struct Job {
    logs: BTreeMap<Log, BTreeMap<u32, Chunk>>,
    size: u64,
    written: i64,
}

#[derive(Default)]
struct Namespace {
    jobs: BTreeMap<String, Job>,
    size: u64,
}

#[derive(Default)]
pub struct Index(BTreeMap<String, Namespace>);

impl Job {
    /// The start of a log and its end say the most, so the longest gives up its middle. If none has one,
    /// the oldest log goes.
    fn least_needed(&self) -> Option<(&Log, u32)> {
        let with_middle = self.logs.iter().filter(|(_, chunks)| chunks.len() > 2);
        let size =
            |chunks: &BTreeMap<u32, Chunk>| chunks.values().map(|chunk| chunk.size).sum::<u64>();
        if let Some((longest, chunks)) = with_middle.max_by_key(|(_, chunks)| size(chunks)) {
            return Some((longest, *chunks.keys().nth(1)?));
        }
        let (oldest, chunks) = self
            .logs
            .iter()
            .min_by_key(|(_, chunks)| chunks.values().map(|chunk| chunk.written).max())?;
        Some((oldest, *chunks.keys().next()?))
    }
}

impl Index {
    fn job(&self, namespace: &str, job: &str) -> Option<&Job> {
        self.0.get(namespace)?.jobs.get(job)
    }

    pub fn logs(&self, namespace: &str) -> impl Iterator<Item = &Log> {
        let jobs = self
            .0
            .get(namespace)
            .into_iter()
            .flat_map(|own| own.jobs.values());
        jobs.flat_map(|job| job.logs.keys())
    }

    fn log(&self, namespace: &str, log: &Log) -> Option<&BTreeMap<u32, Chunk>> {
        self.job(namespace, &log.job)?.logs.get(log)
    }

    pub fn contains(&self, (namespace, log, number): &ChunkId) -> bool {
        (self.log(namespace, log)).is_some_and(|chunks| chunks.contains_key(number))
    }

    /// Their numbers, in order.
    pub fn chunks(&self, namespace: &str, log: &Log) -> Vec<u32> {
        let chunks = self.log(namespace, log).into_iter();
        chunks.flat_map(BTreeMap::keys).copied().collect()
    }

    pub fn last_written(&self) -> Option<i64> {
        let jobs = self
            .0
            .values()
            .flat_map(|namespace| namespace.jobs.values());
        jobs.map(|job| job.written).max()
    }

    pub fn insert(&mut self, id: &ChunkId, size: u64, written: i64) {
        self.remove(id);
        let ((namespace, log, number), size) = (id, size + OVERHEAD);
        let namespace = self.0.entry(namespace.clone()).or_default();
        let job = namespace.jobs.entry(log.job.clone()).or_default();
        job.logs
            .entry(log.clone())
            .or_default()
            .insert(*number, Chunk { size, written });
        job.written = job.written.max(written);
        job.size += size;
        namespace.size += size;
    }

    fn remove(&mut self, (namespace, log, number): &ChunkId) -> Option<()> {
        let namespace = self.0.get_mut(namespace)?;
        let job = namespace.jobs.get_mut(&log.job)?;
        let chunks = job.logs.get_mut(log)?;
        let size = chunks.remove(number)?.size;
        if chunks.is_empty() {
            job.logs.remove(log);
        }
        job.size -= size;
        namespace.size -= size;
        if job.logs.is_empty() {
            namespace.jobs.remove(&log.job);
        }
        Some(())
    }

    /// Takes out what must be deleted now that this job has grown. A job gives up its own chunks. When all
    /// is full, the namespace that holds the most gives up those of the job that was written longest ago.
    pub fn make_room(&mut self, namespace: &str, job: &str, limits: Limits) -> Vec<ChunkId> {
        let mut removed = Vec::new();
        loop {
            let own = (self.job(namespace, job))
                .filter(|job| job.size > limits.job)
                .map(|job| (namespace, job));
            let oldest = || {
                let (name, largest) = self.0.iter().max_by_key(|(_, namespace)| namespace.size)?;
                Some((
                    name.as_str(),
                    largest.jobs.values().min_by_key(|job| job.written)?,
                ))
            };
            let is_full = self.0.values().map(|namespace| namespace.size).sum::<u64>() > limits.all;
            let over = own.or_else(|| is_full.then(oldest)?);
            let Some((namespace, (log, number))) =
                over.and_then(|(name, job)| Some((name, job.least_needed()?)))
            else {
                return removed;
            };
            let id = (namespace.to_owned(), log.clone(), number);
            self.remove(&id);
            removed.push(id);
        }
    }

    /// Takes out the chunks that were written before `time`, but for the first of a log that goes on.
    pub fn expire(&mut self, time: i64) -> Vec<ChunkId> {
        let mut old = Vec::new();
        for (name, namespace) in &self.0 {
            for (log, chunks) in namespace.jobs.values().flat_map(|job| &job.logs) {
                let goes_on = chunks.values().any(|chunk| chunk.written >= time);
                let expired = chunks
                    .iter()
                    .skip(goes_on.into())
                    .filter(|(_, chunk)| chunk.written < time);
                old.extend(expired.map(|(number, _)| (name.clone(), log.clone(), *number)));
            }
        }
        old.retain(|id| self.remove(id).is_some());
        old
    }
}
