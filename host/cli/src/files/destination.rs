//! Output that appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempPath;

use super::is_standard_stream;

/// Where output goes.
pub enum Destination {
    StandardOutput,
    /// A named pipe, a device or an open descriptor, which a rename would destroy or miss.
    Direct {
        file: File,
        /// Where the output starts, if the file can seek.
        start: Option<u64>,
    },
    /// A temporary file beside `target`. [`Destination::commit`] renames it, and a drop deletes it.
    Replacement {
        file: File,
        temporary: TempPath,
        target: PathBuf,
    },
}

impl Destination {
    pub fn create(path: &Path) -> Result<Self> {
        if is_standard_stream(path) {
            return Ok(Self::StandardOutput);
        }
        let existing = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        ensure!(!existing.as_ref().is_some_and(Metadata::is_dir), "it is a folder");
        let is_regular = existing.as_ref().is_none_or(Metadata::is_file);
        let Some(target) = follow_links(path)?.filter(|_| is_regular) else {
            let mut file = File::options().write(true).open(path)?;
            // What a descriptor's file holds already stays, as `>>` intends.
            let start = if is_regular { SeekFrom::End(0) } else { SeekFrom::Current(0) };
            return Ok(Self::Direct { start: file.seek(start).ok(), file });
        };
        let is_read_only = existing.as_ref().is_some_and(|old| old.permissions().readonly());
        ensure!(!is_read_only, "it is read-only");
        let folder = target.parent().unwrap_or(&target);
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());

        let (file, temporary) = tempfile::Builder::new()
            .prefix(".firnace-")
            .suffix(".part")
            .make_in(folder, |path| {
                #[cfg(unix)]
                remove_on_signals(path)?;
                File::create_new(path)
            })?
            .into_parts();
        if let Some(existing) = existing {
            // First, since a new owner clears some bits of the mode.
            #[cfg(unix)]
            keep_owner(&file, &existing);
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self::Replacement { file, temporary, target })
    }

    /// The next program in a pipe may be waiting for these bytes, so none are held back.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::StandardOutput => io::stdout().write_all(bytes).and(io::stdout().flush()),
            Self::Direct { file, .. } | Self::Replacement { file, .. } => file.write_all(bytes),
        }
    }

    pub fn can_rewind(&self) -> bool {
        matches!(self, Self::Direct { start: Some(_), .. } | Self::Replacement { .. })
    }

    pub fn rewind(&mut self) -> io::Result<()> {
        match self {
            Self::Direct { file, start: Some(start) } => {
                file.seek(SeekFrom::Start(*start)).map(drop)
            }
            Self::Replacement { file, .. } => file.rewind(),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }

    /// Puts files that belong together in place, once all are on the disk.
    pub fn commit(all: Vec<Self>) -> io::Result<()> {
        let mut renames = Vec::new();
        for destination in all {
            if let Self::Replacement { file, temporary, target } = destination {
                // A full disk may show only now.
                file.sync_all()?;
                renames.push((temporary, target));
            }
        }
        renames.into_iter().try_for_each(|(temporary, target)| Ok(temporary.persist(target)?))
    }
}

/// The file that `path` leads to, which need not exist. An open descriptor has no path of its own.
/// The caller has ruled out a loop of links.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    while path.is_symlink() {
        let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        path = folder.join(fs::read_link(&path)?);
    }
    Ok(Some(path))
}

/// Only root may give a file away, and others only to a group of their own, so either may fail.
#[cfg(unix)]
fn keep_owner(file: &File, existing: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};

    let _ = fchown(file, None, Some(existing.gid()));
    let _ = fchown(file, Some(existing.uid()), None);
}

/// The handler itself deletes the file and ends the process. A thread that it woke would come too
/// late for the abort of a failed allocation, and could lose to the rename when Ctrl-C also ends
/// the input.
#[cfg(unix)]
#[expect(unsafe_code)]
fn remove_on_signals(path: &Path) -> io::Result<()> {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    use signal_hook::low_level::{emulate_default_handler, register};

    // Handlers run in the order of their files, and only the last may end the process.
    static FILES: AtomicUsize = AtomicUsize::new(0);
    let earlier = FILES.load(Ordering::SeqCst);

    // Under nohup, a hangup must go on being ignored.
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills that in.
    let ignores_hangup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    };
    let hangup = (!ignores_hangup).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM, SIGQUIT, SIGABRT].into_iter().chain(hangup) {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: these calls are async-signal-safe and cannot panic. The handler owns `path`,
        // which ends in a NUL.
        unsafe {
            register(signal, move || {
                libc::unlink(path.as_ptr());
                if FILES.load(Ordering::SeqCst) <= earlier + 1 {
                    let _ = emulate_default_handler(signal);
                }
            })
        }?;
    }
    FILES.store(earlier + 1, Ordering::SeqCst);
    // Once caught, SIGXFSZ becomes an error of the write that passed the limit on file size.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}
