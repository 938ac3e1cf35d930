//! Keeps source that came from strings in a program built with `-g`, since debuggers and profilers read only files.
//!
//! The driver writes the files when it loads a kernel, and puts their folder in place of the one that the line tables
//! name. So neither a cached kernel nor a program binary depends on where it was built.

use amdocl_abi::program::SourceFolder;
use amdocl_abi::protocol::Source;

use crate::conventions::SOURCE_NAME;
use crate::llvm::{Module, Note};

/// Named metadata, with a node for each compilation: its folder's name, then each file's name and text.
const NOTES: &str = "amdocl.sources";

/// What line tables call the program's own text.
const MAIN_FILE: &str = "source.cl";

pub struct KeptSource(SourceFolder);

impl KeptSource {
    pub fn of(source: &Source) -> KeptSource {
        let headers = source.headers.iter().map(|(name, text)| (name.as_str(), text));
        let files = std::iter::once((MAIN_FILE, &source.text)).chain(headers);
        let files: Vec<(String, String)> =
            files.map(|(name, text)| (name.into(), String::from_utf8_lossy(text).into())).collect();
        let mut hasher = blake3::Hasher::new();
        for (name, text) in &files {
            hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(blake3::hash(text.as_bytes()).as_bytes());
        }
        KeptSource(SourceFolder { name: format!("{:.16}", hasher.finalize().to_hex()), files })
    }

    /// Makes clang's line tables name these files.
    pub fn arguments(&self) -> [String; 4] {
        [
            format!("-fdebug-compilation-dir={}", SourceFolder::placeholder(&self.0.name)),
            format!("-fdebug-prefix-map={SOURCE_NAME}={MAIN_FILE}"),
            "-main-file-name".into(),
            MAIN_FILE.into(),
        ]
    }

    pub fn store_in(self, module: &Module) {
        let texts = std::iter::once(self.0.name).chain(self.0.files.into_iter().flat_map(<[String; 2]>::from));
        module.add_named_notes(NOTES, &texts.map(Note::Text).collect::<Vec<_>>());
    }
}

/// One for each compilation that was linked into `module`.
pub fn folders(module: &Module) -> Vec<SourceFolder> {
    let folder = |notes: Vec<Note>| {
        let (name, files) = notes.split_first()?;
        let files = files.as_chunks().0.iter().map(|[name, text]| (name.text(), text.text())).collect();
        Some(SourceFolder { name: name.text(), files })
    };
    module.named_notes(NOTES).into_iter().filter_map(folder).collect()
}
