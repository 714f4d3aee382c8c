//! herd7 from Debian unstable, and its stored answers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::timed::{self, Timed};
use crate::kernel::arch::Arch;
use crate::kernel::packages::{Archive, UNSTABLE};
use crate::kernel::source::MODEL;
use crate::kernel::{cache, sysroot};
use crate::util::{output, progress};

/// Its CPU time for one test.
pub const SECONDS: u32 = 10;

const MODEL_FILES: [&str; 5] = [
    "linux-kernel.bell",
    "linux-kernel.cat",
    "linux-kernel.cfg",
    "linux-kernel.def",
    "lock.cat",
];

/// Of [`Stored`].
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    run: Timed,
}

pub struct Herd {
    root: PathBuf,
    model: PathBuf,
    /// Named for herd7's version and the model. Each file is named for a test's text.
    answers: PathBuf,
}

impl Herd {
    pub fn fetch(linux: &Path) -> Result<Self> {
        let host = Arch::host()?;
        let root = cache::entry(&format!("herdtools7-{host}"), |dir| {
            let archive = Archive::open_release(UNSTABLE, host)?;
            sysroot::install(&archive, &["herdtools7"], dir)
        })?;
        let version = output(Command::new(root.join("usr/bin/herd7")).arg("-version"))?;
        progress(format_args!("using herd7 {}", version.trim()));
        let model = linux.join(MODEL);
        let mut key = Vec::from(version.trim());
        for file in MODEL_FILES {
            key.extend(fs::read(model.join(file))?);
        }
        let answers = cache::entry(&format!("herd7-answers-{:016x}", xxh3_64(&key)), |_| Ok(()))?;
        Ok(Self {
            root,
            model,
            answers,
        })
    }

    /// What an earlier run made of a test with this text.
    pub fn recall(&self, text: &[u8]) -> Option<Timed> {
        let stored: Stored = serde_json::from_slice(&fs::read(self.file(text)).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored.run)
    }

    /// Stores an answer for each test that has none. The shortest come first, so that a run that
    /// is cut short has answered most.
    pub fn answer_all(&self, tests: &[PathBuf]) -> Result<()> {
        let mut queue = Vec::new();
        for test in tests {
            queue.push((fs::read(test)?, test));
        }
        queue.retain(|(text, _)| self.recall(text).is_none());
        queue.sort_by_cached_key(|(text, _)| text.windows(2).filter(|two| two == b");").count());
        for (number, (text, test)) in queue.iter().enumerate() {
            if number % 200 == 0 {
                progress(format_args!(
                    "herd7: test {} of {}",
                    number + 1,
                    queue.len()
                ));
            }
            // Two tests may have the same text.
            if self.recall(text).is_none() {
                self.run(test, text)?;
            }
        }
        Ok(())
    }

    fn run(&self, test: &Path, text: &[u8]) -> Result<()> {
        let mut herd = Command::new(self.root.join("usr/bin/herd7"));
        herd.current_dir(&self.model)
            .arg("-set-libdir")
            .arg(self.root.join("usr/share/herdtools7/herd"))
            .args(["-conf", "linux-kernel.cfg"])
            .arg(test);
        let stored = Stored {
            version: VERSION,
            run: timed::run(&herd, SECONDS)?,
        };
        let file = NamedTempFile::new_in(&self.answers)?;
        fs::write(&file, serde_json::to_vec(&stored)?)?;
        file.persist(self.file(text))?;
        Ok(())
    }

    fn file(&self, text: &[u8]) -> PathBuf {
        self.answers.join(format!("{:016x}.json", xxh3_64(text)))
    }
}
