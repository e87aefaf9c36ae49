//! The History Server in the gateway's pod. It has no login, so it listens on loopback alone.
//!
//! Its directory holds only the applications that were looked at lately, each copied from the store.
//! A driver can send any events, so the copy is given an id that no other namespace's can have.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;

use super::store::Store;
use super::ticket::Ticket;
use crate::view::logs::Log;

/// In place of an executor's id, for an attempt's event log.
pub const EVENTS: &str = "events";
pub const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 18080);
/// The older copies go when there are more, or when they take more bytes.
const MOST_COPIES: usize = 20;
const MOST_BYTES: usize = 1 << 30;
/// How long the server may take to notice a copy.
const SCAN: Duration = Duration::from_secs(30);

pub struct HistoryServer {
    directory: PathBuf,
    /// Each one's id and size, the latest last.
    copies: Mutex<VecDeque<(String, usize)>>,
}

impl Ticket<'_> {
    /// The application's id on the History Server. A namespace's name has no underscore.
    pub fn history_id(&self) -> String {
        format!("{}_{}", self.id, self.namespace)
    }
}

/// An event as the server is to read it. Whatever is not plainly one is dropped.
pub fn vetted(line: &[u8], id: &str) -> Option<String> {
    // Values stay unparsed, since a query's plan nests deeper than serde allows. Spark ends a line at a return too.
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(line)
        .ok()
        .filter(|_| !line.contains(&b'\r'))?;
    let mut kind: String = serde_json::from_str(fields.remove("Event")?.get()).ok()?;
    let id = serde_json::value::to_raw_value(id).ok()?;
    // Spark also finds an event's class by its full name.
    if kind.contains("ApplicationStart") {
        "SparkListenerApplicationStart".clone_into(&mut kind);
        fields.insert("App ID".to_owned(), &id);
        fields.remove("App Attempt ID");
    }
    // The class comes first, as Spark writes it.
    let (comma, rest) = (
        if fields.is_empty() { "" } else { "," },
        serde_json::to_string(&fields).ok()?,
    );
    Some(format!(
        "{{\"Event\":{}{comma}{}\n",
        serde_json::json!(kind),
        &rest[1..]
    ))
}

impl HistoryServer {
    pub fn new(directory: PathBuf) -> Self {
        // The volume outlives this container.
        for entry in std::fs::read_dir(&directory)
            .into_iter()
            .flatten()
            .flatten()
        {
            let _ = std::fs::remove_file(entry.path());
        }
        let copies = Mutex::default();
        Self { directory, copies }
    }

    /// Returns once the server knows the application.
    pub async fn load(
        &self,
        store: &Store,
        http: &reqwest::Client,
        id: String,
        namespace: &str,
        log: &Log,
    ) -> io::Result<()> {
        let mut copies = self.copies.lock().await;
        if copies.iter().all(|(known, _)| *known != id) {
            // The server passes over a name that starts with a dot.
            let (draft, mut from, mut size) = (self.directory.join(".draft"), Some(0), 0);
            let mut file = fs::File::create(&draft).await?;
            while let Some(number) = from {
                let text;
                (text, from) = store.read(namespace, log, number).await?;
                let lines = text.split(|&byte| byte == b'\n');
                let events: String = tokio::task::block_in_place(|| {
                    lines.filter_map(|line| vetted(line, &id)).collect()
                });
                file.write_all(events.as_bytes()).await?;
                size += events.len();
            }
            file.flush().await?;
            fs::rename(draft, self.directory.join(&id)).await?;
            let is_full = |copies: &VecDeque<(String, usize)>| {
                copies.len() >= MOST_COPIES
                    || copies.iter().map(|(_, size)| size).sum::<usize>() + size > MOST_BYTES
            };
            while is_full(&copies)
                && let Some((oldest, _)) = copies.pop_front()
            {
                fs::remove_file(self.directory.join(oldest)).await?;
            }
            copies.push_back((id.clone(), size));
        }
        drop(copies);
        let known = async {
            let url = format!("http://{ADDRESS}/api/v1/applications/{id}");
            while !http
                .get(&url)
                .send()
                .await
                .is_ok_and(|answer| answer.status().is_success())
            {
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
        };
        Ok(tokio::time::timeout(SCAN, known).await?)
    }
}
