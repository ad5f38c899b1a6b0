//! The bytes of an input, and the format that the first of them show.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Format, is_standard_stream, npy};

/// `?` stands for any byte.
const SIGNATURES: [(&[u8], Format); 5] = [
    (npy::MAGIC, Format::Npy),
    (b"RIFF????WAVE", Format::Wav),
    (b"RIFX????WAVE", Format::Wav),
    (b"RF64????WAVE", Format::Wav),
    (b"BW64????WAVE", Format::Wav),
];

pub enum Source {
    File { file: BufReader<File>, size: u64 },
    Pipe(Box<dyn Read>),
    Memory(Cursor<Vec<u8>>),
}

impl Source {
    /// Also gives the format, if the input starts with a signature.
    pub fn open(path: &Path) -> Result<(Self, Option<Format>)> {
        let mut pipe: Box<dyn Read> = if is_standard_stream(path) {
            Box::new(io::stdin())
        } else {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            ensure!(!metadata.is_dir(), "it is a folder");
            let mut file = BufReader::new(file);
            if metadata.is_file() {
                let format = sniff(&mut file)?.1;
                file.rewind()?;
                return Ok((Self::File { file, size: metadata.len() }, format));
            }
            Box::new(file)
        };
        let (start, format) = sniff(&mut pipe)?;
        Ok((Self::Pipe(Box::new(Cursor::new(start).chain(pipe))), format))
    }

    /// A file from byte `start`, as if it ended `trailing` bytes sooner.
    pub fn part(path: &Path, start: u64, trailing: u64) -> Result<Self> {
        let metadata = path.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        let size = metadata.len().checked_sub(trailing).filter(|&size| size >= start);
        let size = size.context("it is truncated: it is shorter than its header and trailer")?;
        let mut file = BufReader::new(File::open(path)?);
        file.seek(SeekFrom::Start(start))?;
        Ok(Self::File { file, size })
    }

    /// Unknown for a pipe.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            Self::Pipe(_) => None,
            Self::Memory(memory) => Some(memory.get_ref().len() as u64),
        }
    }

    /// Up to the next `bytes`, which stay to be read.
    pub fn peek(&mut self, bytes: u64) -> io::Result<Vec<u8>> {
        let mut next = Vec::new();
        self.take(bytes).read_to_end(&mut next)?;
        if let Self::Pipe(pipe) = self {
            let rest = std::mem::replace(pipe, Box::new(io::empty()));
            *pipe = Box::new(Cursor::new(next.clone()).chain(rest));
        } else {
            self.seek_relative(-(next.len() as i64))?;
        }
        Ok(next)
    }

    /// Drops up to `bytes`, and tells how many there were.
    pub fn skip(&mut self, bytes: u64) -> io::Result<u64> {
        io::copy(&mut self.take(bytes), &mut io::sink())
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File { file, .. } => file.read(buffer),
            Self::Pipe(pipe) => pipe.read(buffer),
            Self::Memory(memory) => memory.read(buffer),
        }
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File { file, .. } => file.seek(to),
            Self::Pipe(_) => Err(io::ErrorKind::NotSeekable.into()),
            Self::Memory(memory) => memory.seek(to),
        }
    }
}

/// Takes a byte at a time, and only while a signature may match, since a live pipe may have no more.
fn sniff(input: &mut impl Read) -> io::Result<(Vec<u8>, Option<Format>)> {
    let mut start = Vec::new();
    while input.take(1).read_to_end(&mut start)? == 1 {
        let matching = SIGNATURES.iter().find(|(signature, _)| {
            signature.iter().zip(&start).all(|(&wanted, &byte)| wanted == b'?' || wanted == byte)
        });
        match matching {
            Some(&(signature, format)) if signature.len() == start.len() => {
                return Ok((start, Some(format)));
            }
            Some(_) => {}
            None => break,
        }
    }
    Ok((start, None))
}

/// Whether both paths name a pipe or terminal that can be read only once.
pub fn is_one_stream(first: &Path, second: &Path) -> bool {
    is_standard_stream(first) && is_standard_stream(second)
        || stream_identity(first).is_some_and(|first| Some(first) == stream_identity(second))
}

#[cfg(unix)]
fn stream_identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let metadata = match is_standard_stream(path) {
        true => File::from(io::stdin().as_fd().try_clone_to_owned().ok()?).metadata(),
        false => path.metadata(),
    };
    let stream = metadata.ok().filter(|metadata| !metadata.is_file() && !metadata.is_dir())?;
    Some((stream.dev(), stream.ino()))
}

#[cfg(not(unix))]
fn stream_identity(_: &Path) -> Option<(u64, u64)> {
    None
}
