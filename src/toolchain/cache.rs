//! The compiler's replies on disk, one file each: a checksum, then the reply.
//!
//! Nothing here fails a build. Whatever goes wrong is a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use amdocl_abi::inputs::{Input, Survey};
use amdocl_abi::protocol::{self, Reply};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::claim::{Attempt, Claim};
use crate::files::{require_private, require_room};
use crate::log;
use crate::reserve::require_room_for;
use crate::settings::CACHE_ENTRY_EXTENSION;

/// Sizes are rounded up to this, as disks do.
const BLOCK_BYTES: u64 = 4096;

/// An entry's time says when it was last used, to within this.
const USE_RESOLUTION: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn of(question: &impl Serialize) -> Key {
        let mut hasher = blake3::Hasher::new();
        rmp_serde::encode::write(&mut hasher, question).expect("requests are plain data, and a hasher takes any bytes");
        Key(hasher.finalize())
    }

    /// Keyed, so that an entry under another's name counts as damaged.
    fn checksum(&self, content: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), content)
    }
}

pub struct Cache<'a> {
    folder: &'a Path,
    limit_bytes: u64,
}

impl<'a> Cache<'a> {
    pub fn open(folder: &'a Path, limit_bytes: u64) -> Option<Cache<'a>> {
        if limit_bytes == 0 {
            return None;
        }
        let create = |_| DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| folder.metadata());
        let checked = folder.metadata().or_else(create).and_then(|found| require_private(&found));
        checked.inspect_err(|error| log!("not using the cache {}: {error}", folder.display())).ok()?;
        Some(Cache { folder, limit_bytes })
    }

    /// The stored reply, if the files that it came from, seen from `current_folder`, are unchanged.
    pub fn load(&self, key: &Key, current_folder: &Path) -> Option<Reply> {
        let reply = self.load_with(key, |mut content| Reply::receive(&mut content))?;
        are_unchanged(reply.inputs.as_ref()?, current_folder).then_some(reply)
    }

    pub fn store(&self, key: &Key, reply: &Reply) {
        if reply.product.is_some() && reply.inputs.is_some() {
            self.store_note(key, reply);
        }
    }

    /// An entry that depends on nothing but its key.
    pub fn load_note<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        self.load_with(key, |content| protocol::receive(content))
    }

    fn load_with<T>(&self, key: &Key, decode: fn(&[u8]) -> io::Result<T>) -> Option<T> {
        let complain = |error: &io::Error| {
            if error.kind() != io::ErrorKind::NotFound {
                log!("ignoring {}: {error}", self.entry(key).display());
            }
        };
        self.read(key, decode).inspect_err(complain).ok()
    }

    pub fn store_note(&self, key: &Key, note: &impl Serialize) {
        if let Err(error) = self.write(key, note) {
            log!("cannot write to the cache {}: {error}", self.folder.display());
        }
    }

    /// With the extension, a claim that a killed process leaves behind is evicted like any entry.
    pub fn claim(&self, key: &Key) -> Attempt {
        Claim::attempt(self.folder.join(format!("{}-claim.{CACHE_ENTRY_EXTENSION}", key.0)))
    }

    fn entry(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}.{CACHE_ENTRY_EXTENSION}", key.0))
    }

    fn read<T>(&self, key: &Key, decode: fn(&[u8]) -> io::Result<T>) -> io::Result<T> {
        let mut file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.entry(key))?;
        let metadata = file.metadata()?;
        require_private(&metadata)?;
        if !metadata.is_file() || metadata.len() > self.limit_bytes {
            return Err(io::Error::other("it is not an entry"));
        }
        require_room_for(metadata.len() as usize)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let intact = bytes.split_first_chunk().filter(|(checksum, content)| key.checksum(content) == **checksum);
        let (_, content) = intact.ok_or_else(|| io::Error::other("it is damaged"))?;
        if metadata.modified()?.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
            // A cache on a read-only disk still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        decode(content)
    }

    fn write(&self, key: &Key, note: &impl Serialize) -> io::Result<()> {
        let content = rmp_serde::to_vec(note).map_err(io::Error::other)?;
        let blocks = ((blake3::OUT_LEN + content.len()) as u64).div_ceil(BLOCK_BYTES);
        if blocks * BLOCK_BYTES > self.limit_bytes / 2 {
            return Err(io::Error::other("the entry would take more than half of AMDOCL_CACHE_SIZE"));
        }
        require_room(blocks * BLOCK_BYTES)?;
        // With the extension, what a killed writer leaves behind is evicted like any entry.
        let mut file =
            tempfile::Builder::new().suffix(&format!(".{CACHE_ENTRY_EXTENSION}")).tempfile_in(self.folder)?;
        file.write_all(key.checksum(&content).as_bytes())?;
        file.write_all(&content)?;
        file.persist(self.entry(key))?;
        self.account_for(blocks)
    }

    /// Listing a large cache is slow, so it is done only after an eighth of the limit has been written, and makes room
    /// for the next eighth. All processes keep count in one file, by appending a byte for each block.
    fn account_for(&self, blocks: u64) -> io::Result<()> {
        let allowance = self.limit_bytes / 8;
        let mut tally = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.folder.join("amdocl-tally"))?;
        require_room(tally.metadata()?.len() + blocks)?;
        tally.write_all(&vec![b'.'; blocks as usize])?;
        if tally.metadata()?.len().saturating_mul(BLOCK_BYTES) > allowance {
            tally.set_len(0)?;
            self.shrink_to(self.limit_bytes - allowance)?;
        }
        Ok(())
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let describe = |path: PathBuf| {
            let file = path.symlink_metadata().ok()?;
            Some((file.modified().ok()?, file.len().next_multiple_of(BLOCK_BYTES), path))
        };
        let paths = fs::read_dir(self.folder)?.flatten().map(|entry| entry.path());
        let ours = paths.filter(|path| path.extension().is_some_and(|extension| extension == CACHE_ENTRY_EXTENSION));
        let mut entries: Vec<_> = ours.filter_map(describe).collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, size, path) in entries.into_iter().rev() {
            kept += size;
            if kept > bytes {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

pub fn are_unchanged(inputs: &[Input], current_folder: &Path) -> bool {
    let mut survey = Survey::default();
    inputs.iter().all(|input| {
        let path = current_folder.join(&input.path);
        let hash = || Some(*blake3::Hasher::new().update_reader(File::open(&path).ok()?).ok()?.finalize().as_bytes());
        survey.describe(path.metadata().ok().as_ref()) == input.found && (input.hash.is_none() || hash() == input.hash)
    })
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use amdocl_abi::inputs::Found;
    use amdocl_abi::kernel::KernelCode;
    use amdocl_abi::protocol::Product;
    use tempfile::TempDir;

    use super::*;

    const LIMIT: u64 = 32 * BLOCK_BYTES;

    fn private_folder() -> TempDir {
        tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
    }

    fn reply(log: &str, inputs: &[(&str, Option<&str>)]) -> Reply {
        let code = KernelCode {
            name: "k".into(),
            image: vec![1; 100],
            local_bytes: 0,
            private_bytes: 0,
            max_group_size: 1,
            width: 1,
            cpu: None,
            choices: None,
            catalog: None,
            source_folder: None,
        };
        let inputs = inputs.iter().map(|(path, content)| Input {
            path: path.into(),
            found: content.map_or(Found::Nothing, |text| Found::File { identity: 0, bytes: text.len() as u64 }),
            hash: content.map(|text| blake3::hash(text.as_bytes()).into()),
        });
        Reply { product: Some(Product::Kernel(code)), log: log.into(), inputs: Some(inputs.collect()) }
    }

    fn log_of(cache: &Cache<'_>, question: u32) -> Option<String> {
        cache.load(&Key::of(&question), cache.folder).map(|reply| reply.log)
    }

    #[test]
    fn only_repeatable_successes_are_kept() {
        let folder = private_folder();
        let cache = Cache::open(folder.path(), LIMIT).unwrap();
        cache.store(&Key::of(&1), &reply("a warning", &[]));
        cache.store(&Key::of(&2), &Reply { product: None, ..reply("", &[]) });
        cache.store(&Key::of(&3), &Reply { inputs: None, ..reply("", &[]) });
        assert_eq!([1, 2, 3, 4].map(|question| log_of(&cache, question)), [Some("a warning".into()), None, None, None]);
    }

    #[test]
    fn a_changed_removed_or_newly_shadowing_include_is_a_miss() {
        let folder = private_folder();
        let cache = Cache::open(folder.path(), LIMIT).unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        cache.store(&Key::of(&1), &reply("", &[("found.h", Some("old")), ("absent.h", None)]));
        assert!(log_of(&cache, 1).is_none());
        write("found.h", "new");
        assert!(log_of(&cache, 1).is_none());
        write("found.h", "old");
        assert!(log_of(&cache, 1).is_some());
        write("absent.h", "");
        assert!(log_of(&cache, 1).is_none());
    }

    #[test]
    fn any_damage_is_a_miss_that_a_store_repairs() {
        let folder = private_folder();
        let cache = Cache::open(folder.path(), LIMIT).unwrap();
        let (key, path) = (Key::of(&1), cache.entry(&Key::of(&1)));
        cache.store(&key, &reply("", &[]));
        let intact = fs::read(&path).unwrap();
        for place in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[place] ^= 1;
            for damaged in [&intact[..place], &flipped] {
                fs::write(&path, damaged).unwrap();
                assert!(log_of(&cache, 1).is_none());
            }
        }
        cache.store(&key, &reply("", &[]));
        assert!(log_of(&cache, 1).is_some());
        fs::rename(path, cache.entry(&Key::of(&2))).unwrap();
        assert!(log_of(&cache, 2).is_none());
    }

    #[test]
    fn what_others_can_write_is_not_used() {
        let parent = private_folder();
        let folder = parent.path().join("new/cache");
        let cache = Cache::open(&folder, LIMIT).unwrap();
        assert_eq!(folder.metadata().unwrap().mode() & 0o077, 0);
        cache.store(&Key::of(&1), &reply("", &[]));
        fs::set_permissions(cache.entry(&Key::of(&1)), Permissions::from_mode(0o660)).unwrap();
        assert!(log_of(&cache, 1).is_none());
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(&folder, LIMIT).is_none());
    }

    #[test]
    fn a_folder_that_cannot_exist_or_a_limit_of_zero_means_no_cache() {
        assert!(Cache::open(Path::new("/dev/null/cache"), LIMIT).is_none());
        assert!(Cache::open(private_folder().path(), 0).is_none());
    }

    #[test]
    fn the_least_recently_used_entries_go_and_other_files_stay() {
        let folder = private_folder();
        let cache = Cache::open(folder.path(), LIMIT).unwrap();
        fs::write(folder.path().join("thesis.txt"), "").unwrap();
        for question in 0..100u32 {
            cache.store(&Key::of(&question), &reply("", &[]));
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(question.into());
            File::open(cache.entry(&Key::of(&question))).unwrap().set_modified(long_ago).unwrap();
            assert!(log_of(&cache, 0).is_some());
            assert!(fs::read_dir(folder.path()).unwrap().count() as u64 <= LIMIT / BLOCK_BYTES + 2);
        }
        assert_eq!([1, 80, 99].map(|question| log_of(&cache, question).is_some()), [false, true, true]);
        assert!(folder.path().join("thesis.txt").exists());
    }
}
