//! Spark's wire format, which is the same in 3.5 and 4.x. Nothing here does I/O.
//!
//! A frame is its own length in eight bytes, a type, and a message. Numbers are big-endian, and a
//! string or an array starts with its length in four bytes.

use serde::{Deserialize, Serialize};

/// The bytes are no message that a shuffle service takes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("The request is malformed, or of a kind that this shuffle service does not take")]
pub struct Malformed;

type Result<T> = std::result::Result<T, Malformed>;

impl From<Malformed> for std::io::Error {
    fn from(error: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, error)
    }
}

/// The length of the rest of the frame that starts with `head`, unless that is over `most`.
pub fn frame_length(head: [u8; 8], most: u32) -> std::io::Result<u32> {
    let rest = u64::from_be_bytes(head).checked_sub(8);
    let rest = rest.and_then(|rest| u32::try_from(rest).ok());
    (rest.filter(|&rest| rest <= most))
        .ok_or_else(|| std::io::Error::other(format!("a frame may have at most {most} bytes")))
}

/// What is left of a message.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*first)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.fixed().map(u8::from_be_bytes)
    }

    fn int(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_be_bytes)
    }

    fn long(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_be_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = usize::try_from(self.int()?).or(Err(Malformed))?;
        self.0.split_off(..length).ok_or(Malformed)
    }

    pub fn string(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).or(Err(Malformed))
    }

    /// It grows with the items that are there, and not with the count that is claimed.
    fn array<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = u32::try_from(self.int()?).or(Err(Malformed))?;
        (0..count).map(|_| item(self)).collect()
    }
}

/// A message that is being written.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn of_type(kind: u8) -> Self {
        Self(vec![kind])
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn count(self, count: usize) -> Self {
        self.raw(&i32::try_from(count).unwrap_or(i32::MAX).to_be_bytes())
    }

    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        self.count(bytes.as_ref().len()).raw(bytes.as_ref())
    }

    fn strings<T: AsRef<[u8]>>(self, all: &[T]) -> Self {
        all.iter().fold(self.count(all.len()), Self::bytes)
    }

    /// As a frame, of which `more` bytes are yet to follow.
    fn frame(self, more: u64) -> Vec<u8> {
        let length = 8 + self.0.len() as u64 + more;
        [&length.to_be_bytes(), &self.0[..]].concat()
    }
}

/// What a client sends in a frame.
#[derive(Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Fetch(Fetch<'a>),
    Rpc(RpcId, &'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RpcId(pub i64);

/// A request for one block of an open stream.
#[derive(Debug, PartialEq, Eq)]
pub struct Fetch<'a> {
    pub stream: i64,
    pub index: i32,
    /// Set on a stream request, which Spark sends for a block that it will write to disk as it comes.
    name: Option<&'a str>,
}

impl<'a> Request<'a> {
    pub fn decode(frame: &'a [u8]) -> Result<Self> {
        let mut from = Reader(frame);
        let (stream, index, name) = match from.byte()? {
            0 => (from.long()?, from.int()?, None),
            3 => return Ok(Self::Rpc(RpcId(from.long()?), from.bytes()?)),
            6 => {
                let name = from.string()?;
                let (stream, index) = name.split_once('_').ok_or(Malformed)?;
                let stream = stream.parse().or(Err(Malformed))?;
                (stream, index.parse().or(Err(Malformed))?, Some(name))
            }
            _ => return Err(Malformed),
        };
        Ok(Self::Fetch(Fetch {
            stream,
            index,
            name,
        }))
    }
}

impl RpcId {
    fn frame(self, kind: u8, body: &[u8]) -> Vec<u8> {
        (Writer::of_type(kind).raw(&self.0.to_be_bytes()).bytes(body)).frame(0)
    }

    pub fn request(self, body: &[u8]) -> Vec<u8> {
        self.frame(3, body)
    }

    pub fn success(self, body: &[u8]) -> Vec<u8> {
        self.frame(4, body)
    }

    pub fn failure(self, message: &str) -> Vec<u8> {
        self.frame(5, message.as_bytes())
    }

    /// The body of the frame that [`Self::success`] makes.
    pub fn response(frame: &[u8]) -> Result<&[u8]> {
        let mut from = Reader(frame);
        match (from.byte()?, from.long()?) {
            (4, _) => from.bytes(),
            _ => Err(Malformed),
        }
    }
}

impl Fetch<'_> {
    fn chunk(&self, kind: u8) -> Writer {
        (Writer::of_type(kind).raw(&self.stream.to_be_bytes())).raw(&self.index.to_be_bytes())
    }

    /// What goes before a block of this length. In a stream, the block is outside the frame.
    pub fn header(&self, length: u64) -> Vec<u8> {
        match self.name {
            None => self.chunk(1).frame(length),
            Some(name) => (Writer::of_type(7).bytes(name).raw(&length.to_be_bytes())).frame(0),
        }
    }

    pub fn failure(&self, message: &str) -> Vec<u8> {
        let start =
            (self.name).map_or_else(|| self.chunk(2), |name| Writer::of_type(8).bytes(name));
        start.bytes(message).frame(0)
    }
}

/// One map task's output, which is a data file and an index of its partitions' offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapOutput {
    pub shuffle: i32,
    pub map: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    /// The partitions from the first number up to, and without, the second.
    Shuffle(MapOutput, i32, i32),
    /// An RDD's id and partition.
    Rdd(i32, i32),
}

impl Block {
    pub fn partition(output: MapOutput, reduce: i32) -> Self {
        Self::Shuffle(output, reduce, reduce.saturating_add(1))
    }

    fn named(name: &str) -> Option<Self> {
        match name.splitn(5, '_').collect::<Vec<_>>()[..] {
            ["shuffle", shuffle, map, reduce] => {
                let (shuffle, map) = (shuffle.parse().ok()?, map.parse().ok()?);
                Some(Self::partition(
                    MapOutput { shuffle, map },
                    reduce.parse().ok()?,
                ))
            }
            ["rdd", rdd, partition] => Some(Self::Rdd(rdd.parse().ok()?, partition.parse().ok()?)),
            _ => None,
        }
    }
}

/// Where an executor keeps its blocks. It is stored as JSON.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    /// As the executor sees them.
    pub local_dirs: Vec<String>,
    pub sub_dirs: i32,
}

/// The body of an RPC, less the application's id. Most name an executor first.
#[derive(Debug, PartialEq, Eq)]
pub enum Call<'a> {
    Register(&'a str, Registration),
    /// OpenBlocks or FetchShuffleBlocks, which both open a stream.
    Open(&'a str, Vec<Block>),
    Remove(&'a str, Vec<&'a str>),
    LocalDirs(Vec<&'a str>),
    Diagnose(&'a str, Suspect<'a>),
}

/// A block that its reader found corrupt.
#[derive(Debug, PartialEq, Eq)]
pub struct Suspect<'a> {
    pub output: MapOutput,
    pub reduce: i32,
    /// Of the bytes that the reader got.
    pub checksum: i64,
    pub algorithm: &'a str,
}

impl<'a> Call<'a> {
    /// Gives the application's id too.
    pub fn decode(body: &'a [u8]) -> Result<(&'a str, Self)> {
        let from = &mut Reader(body);
        let (kind, application) = (from.byte()?, from.string()?);
        let call = match kind {
            0 => Self::Open(
                from.string()?,
                from.array(|from| Block::named(from.string()?).ok_or(Malformed))?,
            ),
            2 => Self::Register(
                from.string()?,
                Registration {
                    local_dirs: from.array(|from| from.string().map(str::to_owned))?,
                    sub_dirs: from.int()?,
                },
            ),
            7 => Self::Remove(from.string()?, from.array(Reader::string)?),
            9 => Self::Open(from.string()?, shuffle_blocks(from)?),
            10 => Self::LocalDirs(from.array(Reader::string)?),
            16 => Self::Diagnose(
                from.string()?,
                Suspect {
                    output: MapOutput {
                        shuffle: from.int()?,
                        map: from.long()?,
                    },
                    reduce: from.int()?,
                    checksum: from.long()?,
                    algorithm: from.string()?,
                },
            ),
            _ => return Err(Malformed),
        };
        Ok((application, call))
    }
}

/// Each map has a list of partitions, or in a batch the two ends of a range of them.
fn shuffle_blocks(from: &mut Reader<'_>) -> Result<Vec<Block>> {
    let (shuffle, maps) = (from.int()?, from.array(Reader::long)?);
    let reduces = from.array(|from| from.array(Reader::int))?;
    let is_batch = from.byte()? != 0;
    if maps.len() != reduces.len() {
        return Err(Malformed);
    }
    let mut blocks = Vec::new();
    for (map, reduces) in maps.into_iter().zip(reduces) {
        let output = MapOutput { shuffle, map };
        match (is_batch, &reduces[..]) {
            (true, &[start, end]) => blocks.push(Block::Shuffle(output, start, end)),
            (true, _) => return Err(Malformed),
            (false, each) => blocks.extend(each.iter().map(|&n| Block::partition(output, n))),
        }
    }
    Ok(blocks)
}

/// Why a block is corrupt, numbered as Spark's `Cause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Disk = 0,
    Network = 1,
    Unknown = 2,
    NotCorrupt = 3,
    UnsupportedAlgorithm = 4,
}

/// The body of the answer to a [`Call`].
pub enum Answer<'a> {
    Registered,
    Opened { stream: i64, blocks: usize },
    Removed(usize),
    LocalDirs(Vec<&'a str>, Vec<Vec<String>>),
    Diagnosed(Cause),
}

impl Answer<'_> {
    pub fn encode(self) -> Vec<u8> {
        let body = match self {
            Self::Registered => Writer::default(),
            Self::Opened { stream, blocks } => {
                Writer::of_type(3).raw(&stream.to_be_bytes()).count(blocks)
            }
            Self::Removed(count) => Writer::of_type(8).count(count),
            Self::LocalDirs(executors, directories) => {
                let start = Writer::of_type(11)
                    .strings(&executors)
                    .count(directories.len());
                let counted = directories.iter().map(Vec::len).fold(start, Writer::count);
                counted.strings(&directories.concat())
            }
            Self::Diagnosed(cause) => Writer::of_type(17).raw(&[cause as u8]),
        };
        body.0
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Gives `decode` this many damaged copies of each sample, or `FUZZ_CASES` of them.
    pub fn fuzz(cases: usize, samples: &[Vec<u8>], decode: impl Fn(&[u8]) -> bool) {
        const EDGES: [i32; 5] = [-1, 0, 1, i32::MAX, i32::MIN];
        let cases = std::env::var("FUZZ_CASES").map_or(cases, |n| n.parse().unwrap());
        let mut rng = fastrand::Rng::with_seed(1);
        for sample in samples {
            assert!(decode(sample), "{sample:?}");
            let mut taken = 0;
            for _ in 0..cases {
                let mut bytes = sample.clone();
                for _ in 0..rng.usize(1..4) {
                    let at = rng.usize(..=bytes.len());
                    let (replaced, new) = match rng.u8(..5) {
                        0 => (bytes.len(), Vec::new()),
                        1 => (1, vec![rng.u8(..)]),
                        2 => (4, rng.choice(EDGES).unwrap().to_be_bytes().to_vec()),
                        3 => (0, vec![rng.u8(..20); rng.usize(..9)]),
                        _ => (rng.usize(..9), Vec::new()),
                    };
                    bytes.splice(at..bytes.len().min(at + replaced), new);
                }
                taken += usize::from(decode(&bytes));
            }
            assert!(0 < taken && taken < cases, "{taken} of {sample:?}");
        }
    }

    fn call(kind: u8) -> Writer {
        Writer::of_type(kind).bytes("app").bytes("1")
    }

    fn fetch(is_batch: u8) -> Writer {
        let maps = call(9).count(3).count(1).raw(&5_i64.to_be_bytes());
        maps.count(1).count(2).count(4).count(7).raw(&[is_batch])
    }

    #[test]
    fn a_batch_is_one_range_and_otherwise_each_partition_is_a_block() {
        let output = MapOutput { shuffle: 3, map: 5 };
        let each = vec![Block::Shuffle(output, 4, 5), Block::Shuffle(output, 7, 8)];
        for (is_batch, blocks) in [(0, each), (1, vec![Block::Shuffle(output, 4, 7)])] {
            assert_eq!(
                Call::decode(&fetch(is_batch).0),
                Ok(("app", Call::Open("1", blocks)))
            );
        }
    }

    #[test]
    fn no_damaged_frame_panics_or_yields_more_than_it_holds() {
        let calls = [
            call(0).strings(&["shuffle_1_2_3", "rdd_4_5"]),
            call(2).strings(&["/a/b", "/c"]).count(64).bytes("sort"),
            call(7).strings(&["rdd_4_5"]),
            fetch(0),
            fetch(1),
            Writer::of_type(10).bytes("app").strings(&["1", "2"]),
            call(16).raw(&[0; 24]).bytes("CRC32"),
        ];
        let mut samples = calls
            .map(|call| RpcId(1).request(&call.0)[8..].to_vec())
            .to_vec();
        samples.extend([
            Writer::of_type(0).raw(&[0; 12]).0,
            Writer::of_type(6).bytes("1_2").0,
        ]);
        fuzz(30_000, &samples, |frame| match Request::decode(frame) {
            Ok(Request::Rpc(_, body)) => match Call::decode(body) {
                Ok((_, Call::Open(_, blocks))) => {
                    assert!(blocks.len() <= frame.len() / 4);
                    true
                }
                other => other.is_ok(),
            },
            other => other.is_ok(),
        });
    }

    #[test]
    fn a_frames_length_is_judged_before_its_body_is_read() {
        for (length, rest) in [
            (108_i64, Some(100)),
            (109, None),
            (7, None),
            (-1, None),
            (1 << 32, None),
        ] {
            assert_eq!(
                frame_length(length.to_be_bytes(), 100).ok(),
                rest,
                "{length}"
            );
        }
    }
}
