//! One authenticated client's requests, answered in order on a thread of its own.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tracing::{debug, warn};

use super::aes::{Keystream, Session};
use super::blocks::{self, Application, Executor, Refusal, each_piece};
use super::open_files::Opened;
use super::protocol::{Answer, Block, Call, Fetch, Request, frame_length};
use super::{Budget, CONNECTION_COST, Memory};
use crate::api::shuffle::AppKey;

/// Enough to ask for half a million blocks at once.
const LARGEST_FRAME: u32 = 8 << 20;
/// The most memory that a byte of a frame takes once it is decoded.
const EXPANSION: u32 = 16;
/// Spark closes its idle connections after two minutes by default.
const SILENCE: Duration = Duration::from_mins(30);

/// The blocks that a client has opened, and then fetches one by one.
struct Stream {
    executor: String,
    blocks: Vec<Block>,
    _memory: Memory,
}

/// One direction of a socket.
struct Wire<'a>(&'a TcpStream, Option<Keystream>);

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        if let Some(keystream) = &mut self.1 {
            keystream.apply(&mut buffer[..count])?;
        }
        Ok(count)
    }
}

impl Wire<'_> {
    fn send(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        if let Some(keystream) = &mut self.1 {
            keystream.apply(bytes)?;
        }
        self.0.write_all(bytes)
    }

    fn send_file(&mut self, header: &mut [u8], file: &File, range: Range<u64>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if self.1.is_none() && !range.is_empty() {
            return send_without_copying(self.0, header, file, range);
        }
        self.send(header)?;
        each_piece(file, range, |piece| self.send(piece))
    }
}

#[cfg(target_os = "linux")]
fn send_without_copying(
    socket: &TcpStream,
    mut header: &[u8],
    file: &File,
    mut range: Range<u64>,
) -> io::Result<()> {
    use rustix::io::retry_on_intr;
    use rustix::net::{SendFlags, send};
    while !header.is_empty() {
        header = &header[retry_on_intr(|| send(socket, header, SendFlags::MORE))?..];
    }
    while !range.is_empty() {
        let left = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
        if retry_on_intr(|| rustix::fs::sendfile(socket, file, Some(&mut range.start), left))? == 0
        {
            return Err(io::Error::other("a file shrank while it was sent"));
        }
    }
    Ok(())
}

struct Connection<'a> {
    application: Application<'a>,
    /// They belong to the connection, so no other client can name one.
    streams: HashMap<i64, Stream>,
    last_stream: i64,
    /// The directories of the stream that is being read. The others hold none open.
    reading: Option<(i64, Executor<'a>)>,
}

/// Returns only with the error that ends the connection.
pub fn serve(
    socket: &TcpStream,
    session: Option<Session>,
    application: Application<'_>,
    budget: &Budget,
) -> io::Result<()> {
    let _memory = budget.take(CONNECTION_COST)?;
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(SILENCE))?;
    socket.set_write_timeout(Some(SILENCE))?;
    let (incoming, outgoing) = session.map(|keys| (keys.incoming, keys.outgoing)).unzip();
    let (mut from, mut to) = (
        BufReader::new(Wire(socket, incoming)),
        Wire(socket, outgoing),
    );
    let mut connection = Connection {
        application,
        streams: HashMap::new(),
        last_stream: 0,
        reading: None,
    };
    let message = |refusal: Refusal| {
        if refusal.is_transient() {
            return Err(io::Error::other(refusal));
        }
        debug!(application = %application.key, %refusal, "refused a request");
        Ok(refusal.to_string())
    };
    #[cfg(target_os = "linux")]
    let mut is_corked = false;
    loop {
        // While more requests wait, the end of one block can share a packet with the start of the next.
        #[cfg(target_os = "linux")]
        if is_corked == from.buffer().is_empty() {
            is_corked = !is_corked;
            rustix::net::sockopt::set_tcp_cork(socket, is_corked)?;
        }
        let mut head = [0; 8];
        from.read_exact(&mut head)?;
        let length = frame_length(head, LARGEST_FRAME)?;
        let memory = budget.take(length * EXPANSION)?;
        let mut frame = vec![0; length as usize];
        from.read_exact(&mut frame)?;
        match Request::decode(&frame)? {
            Request::Rpc(id, body) => match connection.answer(body, memory) {
                Ok(answer) => to.send(&mut id.success(&answer.encode()))?,
                Err(refusal) => to.send(&mut id.failure(&message(refusal)?))?,
            },
            Request::Fetch(fetch) => {
                match connection.block(&fetch) {
                    Ok((opened, range)) => {
                        to.send_file(
                            &mut fetch.header(range.end - range.start),
                            &opened.data,
                            range,
                        )?;
                    }
                    Err(refusal) => to.send(&mut fetch.failure(&message(refusal)?))?,
                }
                connection.close_if_last(&fetch);
            }
        }
    }
}

pub fn log_end(application: &AppKey, error: &io::Error) {
    match error.kind() {
        ErrorKind::UnexpectedEof
        | ErrorKind::ConnectionReset
        | ErrorKind::BrokenPipe
        | ErrorKind::WouldBlock => {
            debug!(%application, %error, "a client has gone");
        }
        _ => warn!(%application, %error, "closed a connection"),
    }
}

impl Connection<'_> {
    fn answer<'m>(&mut self, body: &'m [u8], memory: Memory) -> blocks::Result<Answer<'m>> {
        let (application, (id, call)) = (self.application, Call::decode(body)?);
        if id != application.key.id {
            return Err(Refusal::OtherApplication(
                application.key.id.clone(),
                id.to_owned(),
            ));
        }
        Ok(match call {
            Call::Register(executor, registration) => {
                application.register(executor, &registration)?;
                Answer::Registered
            }
            Call::Open(executor, blocks) => {
                self.last_stream += 1;
                let (stream, count) = (self.last_stream, blocks.len());
                let executor = executor.to_owned();
                if count > 0 {
                    (self.streams).insert(
                        stream,
                        Stream {
                            executor,
                            blocks,
                            _memory: memory,
                        },
                    );
                }
                Answer::Opened {
                    stream,
                    blocks: count,
                }
            }
            Call::Remove(executor, names) => {
                let mut executor = application.executor(executor)?;
                Answer::Removed(names.iter().filter(|name| executor.remove(name)).count())
            }
            Call::LocalDirs(executors) => {
                let (executors, directories) = blocks::local_dirs(application, executors)?;
                Answer::LocalDirs(executors, directories)
            }
            Call::Diagnose(executor, suspect) => {
                Answer::Diagnosed(application.executor(executor)?.diagnose(&suspect)?)
            }
        })
    }

    fn block(
        &mut self,
        &Fetch {
            stream: id, index, ..
        }: &Fetch<'_>,
    ) -> blocks::Result<(Arc<Opened>, Range<u64>)> {
        let found = (self.streams.get(&id))
            .and_then(|stream| Some((stream, *stream.blocks.get(usize::try_from(index).ok()?)?)));
        let (stream, block) = found.ok_or(Refusal::NoChunk(id, index))?;
        let executor = match self.reading.take() {
            Some((reading, executor)) if reading == id => executor,
            _ => self.application.executor(&stream.executor)?,
        };
        self.reading.insert((id, executor)).1.block(block)
    }

    /// Spark asks for a stream's blocks in order, and has no message to close it.
    fn close_if_last(&mut self, fetch: &Fetch<'_>) {
        let last = self.streams.get(&fetch.stream).map(|s| s.blocks.len() - 1);
        if last.is_some_and(|last| usize::try_from(fetch.index) == Ok(last)) {
            self.streams.remove(&fetch.stream);
            self.reading = None;
        }
    }
}
