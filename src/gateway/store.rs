//! Logs, as numbered chunks in a directory or a bucket.
//!
//! ```text
//! v1/NAMESPACE/JOB/ID,EXECUTOR,CREATED,UID,POD,NODE,NUMBER
//! ```
//!
//! The names have all that the index needs. A chunk's first line is its writer's own, and the rest is text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use k8s_openapi::jiff::Timestamp;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, Result};
use parking_lot::Mutex;
use tracing::warn;

use super::index::{ChunkId, Index, Limits};
use crate::view::logs::Log;

const VERSION: &str = "v1";
/// How much one answer holds, give or take a chunk.
const PAGE: usize = 4 << 20;
const LONGEST_TAIL: usize = 16 << 20;
/// In seconds: how long after a pod has ended its log may still be waiting to be read.
const LONGEST_BACKLOG: i64 = 600;
const READS_AT_ONCE: usize = 8;
pub const GAP: &[u8] =
    b"Bobbin: a part of this log is left out here, as it was past a limit, or could not be stored.\n";

/// The chunk that a collector is filling, and its number. It replaces a stored one of that number.
pub type Open = Arc<Mutex<(u32, Vec<u8>)>>;

pub struct Store {
    objects: Arc<dyn ObjectStore>,
    limits: Limits,
    /// An earlier gateway has read the pods that ended before this second, or their logs are too old to keep.
    pub read_until: i64,
    /// The logs that can't be stored for now. They are not listed, so that readers turn to the kubelet.
    stalled: Mutex<BTreeSet<Log>>,
    index: Mutex<Index>,
    open: Mutex<BTreeMap<(String, Log), Open>>,
}

fn path((namespace, log, number): &ChunkId) -> Path {
    let Log {
        job,
        id,
        executor,
        created,
        uid,
        pod,
        node,
    } = log;
    let name = format!("{id},{executor},{created},{uid},{pod},{node},{number}");
    Path::from_iter([VERSION, namespace, job, &name])
}

fn parse(path: &Path) -> Option<ChunkId> {
    let (_, namespace, job, name) = path.as_ref().split('/').collect_tuple()?;
    let [id, executor, created, uid, pod, node, number] =
        name.split(',').map(str::to_owned).collect_array()?;
    let (job, created) = (job.to_owned(), created.parse().ok()?);
    let log = Log {
        job,
        id,
        executor,
        created,
        uid,
        pod,
        node,
    };
    Some((namespace.to_owned(), log, number.parse().ok()?))
}

/// Adds to the index the stored chunks that it lacks.
async fn scan(objects: &dyn ObjectStore, index: &Mutex<Index>) -> Result<()> {
    let mut all = objects.list(Some(&VERSION.into()));
    while let Some(object) = all.try_next().await? {
        let mut index = index.lock();
        if let Some(id) = parse(&object.location).filter(|id| !index.contains(id)) {
            index.insert(&id, object.size, object.last_modified.timestamp());
        }
    }
    Ok(())
}

impl Store {
    pub async fn open(objects: Arc<dyn ObjectStore>, limits: Limits) -> Result<Self> {
        let index = Mutex::default();
        scan(&*objects, &index).await?;
        let oldest = Timestamp::now()
            .as_second()
            .saturating_sub_unsigned(limits.age.as_secs());
        let read_until = index
            .lock()
            .last_written()
            .map_or(oldest, |time| oldest.max(time - LONGEST_BACKLOG));
        let (open, stalled) = Default::default();
        Ok(Self {
            objects,
            limits,
            read_until,
            stalled,
            index,
            open,
        })
    }

    /// Takes in what another gateway has stored since this one began.
    pub async fn scan_again(&self) {
        if let Err(error) = scan(&*self.objects, &self.index).await {
            warn!(%error, "cannot list the store");
        }
    }

    /// The logs of the job with this name, of the attempt with this id, or of the pod with this name.
    pub fn list(&self, namespace: &str, name: &str) -> Vec<Log> {
        let is_named = |log: &&Log| log.job == name || log.id == name || log.pod == name;
        let mut logs = self
            .index
            .lock()
            .logs(namespace)
            .filter(is_named)
            .cloned()
            .collect_vec();
        let open = self.open.lock();
        // Until something has been read, readers turn to the kubelet.
        let own = (open.iter())
            .filter(|((own, _), chunk)| own == namespace && !chunk.lock().1.is_empty())
            .map(|((_, log), _)| log);
        logs.extend(own.filter(is_named).cloned());
        let stalled = self.stalled.lock();
        logs.retain(|log| !stalled.contains(log));
        logs.into_iter().sorted().dedup().collect()
    }

    /// Lets readers see a chunk as it is filled. `None` ends that.
    pub fn show(&self, namespace: &str, log: &Log, chunk: Option<Open>) {
        let (mut open, key) = (self.open.lock(), (namespace.to_owned(), log.clone()));
        match chunk {
            Some(chunk) => open.insert(key, chunk),
            None => open.remove(&key),
        };
    }

    pub fn set_stalled(&self, log: &Log, is_stalled: bool) {
        let mut stalled = self.stalled.lock();
        if is_stalled {
            stalled.insert(log.clone())
        } else {
            stalled.remove(log)
        };
    }

    pub async fn put(&self, id: &ChunkId, first_line: &str, text: &[u8]) -> Result<()> {
        let bytes = [first_line.as_bytes(), b"\n", text].concat();
        // Room comes first, or a full disk could never be written to again.
        let removed = {
            let mut index = self.index.lock();
            index.insert(id, bytes.len() as u64, Timestamp::now().as_second());
            index.make_room(&id.0, &id.1.job, self.limits)
        };
        self.delete(&removed).await;
        if !removed.contains(id) {
            self.objects.put(&path(id), bytes.into()).await?;
        }
        Ok(())
    }

    /// One that is missed is listed again at the next start.
    async fn delete(&self, chunks: &[ChunkId]) {
        let paths = stream::iter(chunks.iter().map(|id| Ok(path(id))).collect_vec());
        let mut deleted = self.objects.delete_stream(paths.boxed());
        while let Some(result) = deleted.next().await {
            if let Err(error) = result {
                warn!(%error, "cannot delete an old part of a log");
            }
        }
    }

    /// Deletes what is too old, for ever.
    pub async fn expire(&self) {
        loop {
            let oldest = Timestamp::now()
                .checked_sub(self.limits.age)
                .unwrap_or(Timestamp::MIN);
            let expired = self.index.lock().expire(oldest.as_second());
            self.delete(&expired).await;
            tokio::time::sleep(self.limits.age.min(Duration::from_mins(10))).await;
        }
    }

    /// A chunk's first line and its text. `None` if it has been deleted meanwhile.
    async fn get(
        &self,
        namespace: &str,
        log: &Log,
        number: u32,
    ) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let mut bytes = match self
            .objects
            .get(&path(&(namespace.to_owned(), log.clone(), number)))
            .await
        {
            Err(Error::NotFound { .. }) => return Ok(None),
            object => Vec::from(object?.bytes().await?),
        };
        let text = bytes.split_off(
            bytes
                .iter()
                .position(|&byte| byte == b'\n')
                .map_or(0, |at| at + 1),
        );
        Ok(Some((bytes, text)))
    }

    /// The last chunk's number, its first line and its text.
    pub async fn end(&self, namespace: &str, log: &Log) -> Result<(u32, Vec<u8>, Vec<u8>)> {
        let Some(last) = self.index.lock().chunks(namespace, log).pop() else {
            return Ok(Default::default());
        };
        let (first_line, text) = self.get(namespace, log, last).await?.unwrap_or_default();
        Ok((last, first_line, text))
    }

    /// The text of each chunk from number `from`, in order or in reverse.
    fn texts<'a>(
        &'a self,
        namespace: &'a str,
        log: &'a Log,
        from: u32,
        reverse: bool,
    ) -> impl futures::Stream<Item = Result<(u32, Vec<u8>)>> + Unpin {
        // This comes first, so that a chunk which is stored meanwhile is in one or the other.
        let open = self
            .open
            .lock()
            .get(&(namespace.to_owned(), log.clone()))
            .map(|open| open.lock().clone());
        let mut stored = self.index.lock().chunks(namespace, log);
        stored.retain(|number| open.as_ref().is_none_or(|(open, _)| number < open));
        let all = stored.into_iter().map(|number| (number, None));
        let mut all = all
            .chain(open.map(|(number, text)| (number, Some(text))))
            .collect_vec();
        all.retain(|(number, _)| *number >= from);
        if reverse {
            all.reverse();
        }
        let read = move |(number, text): (u32, Option<Vec<u8>>)| async move {
            Ok(match text {
                Some(text) => (number, text),
                None => (
                    number,
                    (self.get(namespace, log, number).await?)
                        .map_or(GAP.to_vec(), |(_, text)| text),
                ),
            })
        };
        stream::iter(all).map(read).buffered(READS_AT_ONCE)
    }

    /// Some of a log, and the `from` of the rest if there may be any.
    pub async fn read(
        &self,
        namespace: &str,
        log: &Log,
        mut from: u32,
    ) -> Result<(Vec<u8>, Option<u32>)> {
        let (mut page, mut texts) = (Vec::new(), self.texts(namespace, log, from, false));
        while let Some((number, text)) = texts.try_next().await? {
            if page.len() >= PAGE {
                return Ok((page, Some(from)));
            }
            if number > from {
                page.extend(GAP);
            }
            page.extend(text);
            from = number.saturating_add(1);
        }
        Ok((page, None))
    }

    /// The last lines of a log.
    pub async fn tail(&self, namespace: &str, log: &Log, lines: usize) -> Result<Vec<u8>> {
        let (mut parts, mut texts) = (Vec::new(), self.texts(namespace, log, 0, true));
        let (mut earliest, mut size, mut breaks) = (None, 0, 0);
        while breaks <= lines
            && size < LONGEST_TAIL
            && let Some((number, text)) = texts.try_next().await?
        {
            if earliest
                .replace(number)
                .is_some_and(|later| later > number + 1)
            {
                parts.push(GAP.to_vec());
            }
            size += text.len();
            breaks += text.split(|&byte| byte == b'\n').count() - 1;
            parts.push(text);
        }
        parts.extend((earliest > Some(0)).then(|| GAP.to_vec()));
        parts.reverse();
        let mut all = parts.concat();
        let wanted: usize = all
            .split_inclusive(|&byte| byte == b'\n')
            .rev()
            .take(lines)
            .map(<[u8]>::len)
            .sum();
        Ok(all.split_off(all.len() - wanted))
    }
}
