//! One application's executors on this node, and their blocks.
//!
//! A registration is a file in the application's own directory, so it outlasts a restart and goes when
//! the directory does. The job can change that file, so it is checked each time that it is read.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use cap_std::fs::Dir;
use itertools::Itertools;
use rustix::io::Errno;

use super::open_files::{OpenFiles, Opened};
use super::protocol::{Block, Cause, Malformed, MapOutput, Registration, Suspect};
use crate::api::shuffle::AppKey;
use crate::shuffle::disk::{self, Root, Roots};

/// All the local directories in one answer. A node has far fewer.
const LARGEST_ANSWER: usize = 4 << 20;
const LARGEST_REGISTRATION: u64 = 16 << 10;

/// Why a request is not served. The client is told, and the connection stays open.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("Client for {0} not authorized for application {1}.")]
    OtherApplication(String, String),
    #[error("Executor is not registered (appId={0}, execId={1})")]
    NotRegistered(String, String),
    #[error(
        "An executor must have an id like 1, and one to 64 local directories, all in the volumes that Bobbin gives it"
    )]
    BadRegistration,
    #[error("Stream {0} is closed, or has no chunk {1}")]
    NoChunk(i64, i32),
    #[error("The local directories of these executors take over {LARGEST_ANSWER} bytes")]
    TooManyExecutors,
    /// An executor that writes an output again replaces the two files one after the other.
    #[error("File {0} is missing, though its index is there")]
    NoData(String),
    #[error("Failed to use file {0}: {1}")]
    File(String, io::Error),
}

impl Refusal {
    /// Whether the cause may pass. Spark tries again after a lost connection, and never after a refusal.
    pub fn is_transient(&self) -> bool {
        let scarce = [Errno::MFILE, Errno::NFILE, Errno::NOMEM, Errno::AGAIN];
        matches!(self, Self::NoData(_))
            || matches!(self, Self::File(_, error) if Errno::from_io_error(error).is_some_and(|n| scarce.contains(&n)))
    }
}

pub type Result<T> = std::result::Result<T, Refusal>;

fn at<T>(name: &str, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Refusal::File(name.to_owned(), error))
}

#[derive(Clone, Copy)]
pub struct Application<'a> {
    pub roots: &'a Roots,
    pub key: &'a AppKey,
    pub open_files: &'a OpenFiles,
}

impl<'a> Application<'a> {
    pub fn register(self, executor: &str, registration: &Registration) -> Result<()> {
        self.locate(executor, registration)?;
        let name = registration_file(executor).ok_or(Refusal::BadRegistration)?;
        let json = serde_json::json!(registration).to_string();
        if json.len() as u64 > LARGEST_REGISTRATION {
            return Err(Refusal::BadRegistration);
        }
        let directory = self.roots.first().directory(self.key);
        at(
            &name,
            directory.and_then(|own| disk::write(&own, &name, json.as_bytes())),
        )
    }

    pub fn registration(self, executor: &str) -> Result<Registration> {
        let unknown = || Refusal::NotRegistered(self.key.id.clone(), executor.to_owned());
        let name = registration_file(executor).ok_or_else(unknown)?;
        let directory = self.roots.first().directory(self.key);
        match directory.and_then(|own| disk::read(&own, &name, LARGEST_REGISTRATION)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(unknown()),
            json => serde_json::from_slice(&at(&name, json)?).map_err(|_| unknown()),
        }
    }

    pub fn executor(self, id: &str) -> Result<Executor<'a>> {
        self.locate(id, &self.registration(id)?)
    }

    /// Turns the paths that the executor sees into roots, and paths in the application's directory there.
    fn locate(self, id: &str, registration: &Registration) -> Result<Executor<'a>> {
        let locate = |path: &String| {
            let below = |root: &Root| path.strip_prefix(&root.mount)?.strip_prefix('/');
            let mut roots = self.roots.0.iter().enumerate();
            roots.find_map(|(index, root)| Some((index, below(root)?.into())))
        };
        let local_dirs: Option<Vec<_>> = registration.local_dirs.iter().map(locate).collect();
        match (local_dirs, usize::try_from(registration.sub_dirs)) {
            (Some(local_dirs), Ok(sub_dirs @ 1..)) if (1..=64).contains(&local_dirs.len()) => {
                Ok(Executor {
                    application: self,
                    opened: BTreeMap::new(),
                    local_dirs,
                    sub_dirs,
                    name: format!("{}/{id}", self.key).into(),
                    last: None,
                })
            }
            _ => Err(Refusal::BadRegistration),
        }
    }
}

fn registration_file(executor: &str) -> Option<String> {
    disk::is_name(executor).then(|| format!(".executor-{executor}"))
}

/// An executor's files, for the length of one request or stream.
pub struct Executor<'a> {
    application: Application<'a>,
    /// Each is the index of a root, and a path in the application's directory there.
    local_dirs: Vec<(usize, PathBuf)>,
    /// Those directories of the application's, by root.
    opened: BTreeMap<usize, Dir>,
    sub_dirs: usize,
    /// Among all applications' executors.
    name: Arc<str>,
    /// The next block is often in it too, and `open_files` may be full.
    last: Option<(MapOutput, Arc<Opened>)>,
}

fn file_name(output: MapOutput, extension: &str) -> String {
    format!("shuffle_{}_{}_0.{extension}", output.shuffle, output.map)
}

/// Index and checksum files are arrays of these.
fn numbers_at<const N: usize>(file: &File, place: i32) -> io::Result<[u64; N]> {
    let (place, mut bytes) = (u64::try_from(place).map_err(io::Error::other)?, [[0; 8]; N]);
    file.read_exact_at(bytes.as_flattened_mut(), place * 8)?;
    Ok(bytes.map(u64::from_be_bytes))
}

/// Where a block is in its file.
fn range_of(block: Block, opened: &Opened) -> Result<Range<u64>> {
    let (Block::Shuffle(output, start, end), Some(index)) = (block, &opened.index) else {
        return Ok(0..opened.length);
    };
    let range = || {
        let [start, end] = if end.checked_sub(start) == Some(1) {
            numbers_at(index, start)?
        } else {
            let ([start], [end]) = (numbers_at(index, start)?, numbers_at(index, end)?);
            [start, end]
        };
        let is_inside = start <= end && end <= opened.length;
        (is_inside.then_some(start..end))
            .ok_or_else(|| io::Error::other("it points outside its data file"))
    };
    range().map_err(|error| Refusal::File(file_name(output, "index"), error))
}

impl Executor<'_> {
    /// Spark spreads files over its directories by Java's hash of their names.
    fn place(&mut self, name: &str) -> io::Result<(&Dir, PathBuf)> {
        let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = name.encode_utf16().fold(0, step).checked_abs().unwrap_or(0);
        let (hash, count) = (hash.unsigned_abs() as usize, self.local_dirs.len());
        let (root, below) = &self.local_dirs[hash % count];
        let path = below.join(format!("{:02x}/{name}", hash / count % self.sub_dirs));
        let Application { roots, key, .. } = self.application;
        match self.opened.entry(*root) {
            Entry::Occupied(known) => Ok((known.into_mut(), path)),
            Entry::Vacant(new) => Ok((new.insert(roots.0[*root].directory(key)?), path)),
        }
    }

    fn open(&mut self, name: &str) -> Result<(File, u64)> {
        at(
            name,
            self.place(name)
                .and_then(|(directory, path)| disk::open(directory, path)),
        )
    }

    fn open_output(&mut self, output: MapOutput) -> Result<Opened> {
        let index = Some(self.open(&file_name(output, "index"))?.0);
        let (data, length) = match self.open(&file_name(output, "data")) {
            Err(Refusal::File(name, error)) if error.kind() == io::ErrorKind::NotFound => {
                Err(Refusal::NoData(name))
            }
            other => other,
        }?;
        Ok(Opened {
            index,
            data,
            length,
        })
    }

    /// The file that holds a block, and where in it.
    pub fn block(&mut self, block: Block) -> Result<(Arc<Opened>, Range<u64>)> {
        let opened = match block {
            Block::Shuffle(output, ..)
                if let Some((_, last)) = self.last.as_ref().filter(|(of, _)| *of == output) =>
            {
                Arc::clone(last)
            }
            Block::Shuffle(output, ..) => {
                let (files, key) = (
                    self.application.open_files,
                    (Arc::clone(&self.name), output),
                );
                let opened = files.get_or_open(key, || self.open_output(output))?;
                Arc::clone(&self.last.insert((output, opened)).1)
            }
            Block::Rdd(rdd, partition) => {
                let (data, length) = self.open(&format!("rdd_{rdd}_{partition}"))?;
                Arc::new(Opened {
                    index: None,
                    data,
                    length,
                })
            }
        };
        range_of(block, &opened).map(|range| (opened, range))
    }

    /// Whether there was such a file to remove.
    pub fn remove(&mut self, name: &str) -> bool {
        (self.place(name)).is_ok_and(|(directory, path)| directory.remove_file(path).is_ok())
    }

    /// Compares the checksums of the block as it was written, as it is now, and as it was read.
    pub fn diagnose(&mut self, suspect: &Suspect<'_>) -> Result<Cause> {
        let &Suspect {
            output,
            reduce,
            algorithm,
            ..
        } = suspect;
        let checksums = self.open(&file_name(output, &format!("checksum.{algorithm}")));
        let opened = self.open_output(output)?;
        let range = range_of(Block::partition(output, reduce), &opened)?;
        let read = |add: &mut dyn FnMut(&[u8])| {
            each_piece(&opened.data, range.clone(), |piece| {
                add(piece);
                Ok(())
            })
        };
        let crc = |kind| {
            let crc = crc::Crc::<u32>::new(kind);
            let mut sum = crc.digest();
            read(&mut |piece| sum.update(piece)).map(|()| sum.finalize())
        };
        let now = match algorithm {
            "ADLER32" => {
                let mut sum = adler2::Adler32::new();
                read(&mut |piece| sum.write_slice(piece)).map(|()| sum.checksum())
            }
            "CRC32" => crc(&crc::CRC_32_ISO_HDLC),
            "CRC32C" => crc(&crc::CRC_32_ISCSI),
            _ => return Ok(Cause::UnsupportedAlgorithm),
        };
        let written = checksums
            .ok()
            .and_then(|(file, _)| numbers_at(&file, reduce).ok());
        Ok(match (written, now) {
            (Some([written]), Ok(now)) if written != u64::from(now) => Cause::Disk,
            (Some([written]), Ok(_)) if written != suspect.checksum.cast_unsigned() => {
                Cause::Network
            }
            (Some(_), Ok(_)) => Cause::NotCorrupt,
            _ => Cause::Unknown,
        })
    }
}

/// Reads a range of a file, a little at a time.
pub fn each_piece(
    file: &File,
    range: Range<u64>,
    mut take: impl FnMut(&mut [u8]) -> io::Result<()>,
) -> io::Result<()> {
    const PIECE: usize = 64 << 10;
    let size =
        |start: u64| usize::try_from(range.end - start).map_or(PIECE, |left| left.min(PIECE));
    let mut buffer = vec![0; size(range.start)];
    for start in range.clone().step_by(PIECE) {
        let piece = &mut buffer[..size(start)];
        file.read_exact_at(piece, start)?;
        take(piece)?;
    }
    Ok(())
}

/// The executors, each once, and the directories of each.
pub fn local_dirs<'a>(
    application: Application<'_>,
    executors: Vec<&'a str>,
) -> Result<(Vec<&'a str>, Vec<Vec<String>>)> {
    let mut left = LARGEST_ANSWER;
    let of = |id| {
        let paths = application.registration(id)?.local_dirs;
        let size = paths
            .iter()
            .map(|path| path.len() + size_of::<String>())
            .sum();
        left = left.checked_sub(size).ok_or(Refusal::TooManyExecutors)?;
        Ok((id, paths))
    };
    executors.into_iter().unique().map(of).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// With one subdirectory, every file of an executor's is in `00`.
    fn registration(path: String) -> Registration {
        Registration {
            local_dirs: vec![path],
            sub_dirs: 1,
        }
    }

    #[test]
    fn an_open_output_is_served_only_as_its_own_applications_and_executors() {
        let disk = tempfile::tempdir().unwrap();
        let roots = &Roots::open(&[disk.path().display().to_string()]).unwrap();
        let open_files = &OpenFiles::default();
        let owners = [
            ("etl", "a", "1"),
            ("etl", "a", "2"),
            ("etl", "b", "1"),
            ("ml", "a", "1"),
        ];
        for (length, (namespace, id, executor)) in (1..).zip(owners) {
            let key = &AppKey {
                namespace: namespace.into(),
                id: id.into(),
            };
            let folder = roots.first().path_of(key).join(executor).join("00");
            fs::create_dir_all(&folder).unwrap();
            let index = [0, length].map(u64::to_be_bytes);
            fs::write(folder.join("shuffle_0_0_0.index"), index.as_flattened()).unwrap();
            fs::write(folder.join("shuffle_0_0_0.data"), "abcd").unwrap();
            let application = Application {
                roots,
                key,
                open_files,
            };
            let path = format!("{}/{executor}", roots.first().mount);
            application.register(executor, &registration(path)).unwrap();
            let block = Block::partition(MapOutput { shuffle: 0, map: 0 }, 0);
            let read = || {
                application
                    .executor(executor)
                    .unwrap()
                    .block(block)
                    .unwrap()
            };
            assert_eq!(read().1, 0..length);
            assert!(Arc::ptr_eq(&read().0, &read().0));
        }
    }

    #[test]
    fn no_path_or_link_leads_out_of_an_applications_directory() {
        let disk = tempfile::tempdir().unwrap();
        let roots = &Roots::open(&[disk.path().display().to_string()]).unwrap();
        let [own, other] = ["own", "other"].map(|id| AppKey {
            namespace: "etl".into(),
            id: id.into(),
        });
        let [here, there] = [&own, &other].map(|key| {
            roots.create(key).unwrap();
            let path = roots.first().path_of(key);
            fs::create_dir_all(path.join("b/00")).unwrap();
            fs::write(path.join("b/00/rdd_1_0"), &key.id).unwrap();
            path
        });
        symlink(there.join("b"), here.join("absolute")).unwrap();
        symlink("../other/b", here.join("relative")).unwrap();
        symlink("../../../other/b/00/rdd_1_0", here.join("b/00/rdd_2_0")).unwrap();
        let pipe = std::process::Command::new("mkfifo")
            .arg(here.join("b/00/rdd_3_0"))
            .status();
        assert!(pipe.unwrap().success());

        let open_files = &OpenFiles::default();
        let (application, mount) = (
            Application {
                roots,
                key: &own,
                open_files,
            },
            &roots.first().mount,
        );
        let executor = |path: &str| {
            application
                .register("1", &registration(format!("{mount}/{path}")))
                .unwrap();
            application.executor("1").unwrap()
        };
        assert_eq!(executor("b").block(Block::Rdd(1, 0)).unwrap().1, 0..3);
        for path in [
            "absolute",
            "relative",
            "../other/b",
            there.join("b").to_str().unwrap(),
        ] {
            assert!(executor(path).block(Block::Rdd(1, 0)).is_err(), "{path}");
            assert!(!executor(path).remove("rdd_1_0"), "{path}");
        }
        assert!(executor("b").block(Block::Rdd(2, 0)).is_err());
        assert!(executor("b").block(Block::Rdd(3, 0)).is_err());
        assert!(!executor("b").remove("../../../other/b/00/rdd_1_0"));
        assert!(there.join("b/00/rdd_1_0").exists());

        // Nor does the service write through a link, or take an id as a path.
        symlink(there.join("b/00/rdd_1_0"), here.join(".executor-2")).unwrap();
        let inside = registration(format!("{mount}/b"));
        application.register("2", &inside).unwrap();
        assert_eq!(fs::read(there.join("b/00/rdd_1_0")).unwrap(), b"other");
        assert!(application.register("x/../../other/y", &inside).is_err());
        let outside = registration(there.join("b").display().to_string());
        assert!(application.register("3", &outside).is_err());
    }
}
