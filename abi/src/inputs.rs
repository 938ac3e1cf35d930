//! The files that a compilation looked for, such as headers, and what it found at each path. Its cached result stays
//! valid for as long as the same look-ups would find the same.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// As the compiler gave it: absolute, or relative to the request's folder.
    pub path: PathBuf,
    pub found: Found,
    /// The BLAKE3 hash of the content, if the compiler read it.
    pub hash: Option<[u8; 32]>,
}

/// Paths that lead to one file or folder have the same `identity`. Clang searches such a folder only once, and
/// `#pragma once` includes such a file only once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    Folder {
        identity: usize,
    },
    File {
        identity: usize,
        bytes: u64,
    },
    /// A device, a pipe or a socket.
    Other,
}

/// Numbers files and folders in the order in which it meets them, so that a copy of a tree has the same identities.
#[derive(Default)]
pub struct Survey(HashMap<(u64, u64), usize>);

impl Survey {
    pub fn describe(&mut self, found: Option<&Metadata>) -> Found {
        let Some(found) = found else { return Found::Nothing };
        let next = self.0.len();
        let identity = *self.0.entry((found.dev(), found.ino())).or_insert(next);
        match found.file_type() {
            kind if kind.is_dir() => Found::Folder { identity },
            kind if kind.is_file() => Found::File { identity, bytes: found.len() },
            _ => Found::Other,
        }
    }
}
