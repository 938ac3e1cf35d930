//! Words each finding, and tells the user of it once.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use amdocl_abi::check::{Catalog, Deed, Manner};

use super::order::Space;
use crate::process::PerProcess;
use crate::settings;
use crate::sync::Mutex;

/// The kernel, the kind of finding, its object and its two lines.
type Topic = (String, &'static str, Option<String>, [String; 2]);

/// `None` until the process's first checked launch.
static TOLD: PerProcess<Mutex<Option<HashSet<Topic>>>> = PerProcess::new(Mutex::default);

/// A work-item, by its global id, at a site.
#[derive(Clone, Copy)]
pub struct Actor {
    pub id: [u64; 3],
    pub site: u32,
}

/// Bytes of one of the catalog's objects.
#[derive(Clone, Copy)]
pub struct Part {
    pub object: u32,
    pub offset: i64,
    pub bytes: u64,
}

pub enum Finding {
    OutOfBounds {
        part: Part,
        size: u64,
    },
    Freed {
        part: Part,
        size: u64,
    },
    ReadOnly(Part),
    /// `unfenced` is the memory, if a barrier came between the two and did not fence it.
    Race {
        part: Part,
        other: Actor,
        is_in_group: bool,
        unfenced: Option<Space>,
    },
    /// `source` is the site of a declaration, or of a read from `object`.
    Unset {
        source: u32,
        object: u32,
    },
    /// The other's site is 0 if it waits at no barrier.
    Divergence(Actor),
}

impl Finding {
    pub fn kind(&self) -> &'static str {
        match self {
            Finding::OutOfBounds { .. } => "out of bounds",
            Finding::Freed { .. } => "freed memory",
            Finding::ReadOnly(_) => "read-only memory",
            Finding::Race { .. } => "data race",
            Finding::Unset { .. } => "unset value",
            Finding::Divergence(_) => "divergent barrier",
        }
    }

    /// 0 if it has only one place.
    pub fn other_site(&self) -> u32 {
        match *self {
            Finding::Race { other, .. } | Finding::Divergence(other) => other.site,
            Finding::Unset { source, .. } => source,
            _ => 0,
        }
    }

    pub fn object(&self) -> Option<u32> {
        match *self {
            Finding::OutOfBounds { part, .. } | Finding::Freed { part, .. } => Some(part.object),
            Finding::ReadOnly(part) | Finding::Race { part, .. } => Some(part.object),
            Finding::Unset { object, .. } => Some(object),
            Finding::Divergence(_) => None,
        }
    }

    pub fn sentence(&self, actor: Actor, catalog: &Catalog) -> String {
        let site = |number: u32| &catalog.sites[number as usize];
        let at =
            |number| if site(number).place.is_empty() { String::new() } else { format!(" at {}", site(number).place) };
        let name = |object: u32| &catalog.objects[object as usize].name;
        let count = |bytes| if bytes == 1 { "1 byte".into() } else { format!("{bytes} bytes") };
        let work_item = |Actor { id: [x, y, z], .. }| format!("work-item ({x}, {y}, {z})");
        let verb = |number| match site(number).deed {
            Deed::Read => "reads",
            Deed::Update => "updates",
            _ => "writes",
        };
        let access = |Part { object, offset, bytes }| {
            format!("{} {} at offset {offset} of {}", verb(actor.site), count(bytes), name(object))
        };
        let rest = match *self {
            Finding::OutOfBounds { part, size } => format!("{}, which has {}", access(part), count(size)),
            Finding::Freed { part, size } => {
                format!("{}, an allocation of {} that has been freed", access(part), count(size))
            }
            Finding::ReadOnly(part) => format!("{}, which is read-only", access(part)),
            Finding::Race { part, other, is_in_group, unfenced } => {
                let group = if is_in_group { "the same" } else { "another" };
                let how = if site(other.site).manner == Manner::Atomic { " atomically" } else { "" };
                let hint = match unfenced {
                    Some(Space::Local) => "; no barrier between them has CLK_LOCAL_MEM_FENCE",
                    Some(Space::Global) => "; no barrier between them has CLK_GLOBAL_MEM_FENCE",
                    None => "",
                };
                let (who, does, place) = (work_item(other), verb(other.site), at(other.site));
                format!("{}, which {who} of {group} group {does}{how}{place}{hint}", access(part))
            }
            Finding::Unset { source, object } => {
                let uses = match site(actor.site).deed {
                    Deed::Branch => "branches on",
                    Deed::Address => "takes an address from",
                    _ => "stores",
                };
                match site(source).deed {
                    Deed::Declare => {
                        format!("{uses} a value from a variable that was declared{} and not set", at(source))
                    }
                    _ => format!("{uses} a value that was read{} from an unset part of {}", at(source), name(object)),
                }
            }
            Finding::Divergence(other @ Actor { site: 0, .. }) => {
                format!("waits at a barrier that {} does not reach", work_item(other))
            }
            Finding::Divergence(other) => {
                format!("waits at a barrier while {} waits at another{}", work_item(other), at(other.site))
            }
        };
        format!("{}: {} of kernel `{}`{} {rest}", self.kind(), work_item(actor), catalog.kernel, at(actor.site))
    }

    /// Prints the finding, unless the process has had one of its kind about the same object and the same lines.
    pub fn tell(&self, actor: Actor, catalog: &Catalog) {
        let line = |site: u32| catalog.sites[site as usize].place.rsplit_once(':').unwrap_or_default().0.to_owned();
        let mut lines = [actor.site, self.other_site()].map(line);
        lines.sort();
        let object = self.object().map(|object| catalog.objects[object as usize].name.clone());
        if TOLD.get().lock().get_or_insert_default().insert((catalog.kernel.clone(), self.kind(), object, lines)) {
            let sentence = self.sentence(actor, catalog);
            settings::print_line(format_args!("{sentence}"));
            log(&sentence);
        }
    }
}

/// Lets the log's reader tell a program without faults from one that was never checked.
pub fn note_launch() {
    let mut told = TOLD.get().lock();
    if told.is_none() {
        *told = Some(HashSet::new());
        log(&format!("# process {}", std::process::id()));
    }
}

/// One write, so that processes can share the file.
fn log(line: &str) {
    let Some(path) = &settings::get().cpu_check_log else { return };
    let file = File::options().append(true).create(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())) {
        settings::print_line(format_args!("cannot write to {}: {error}", path.display()));
    }
}
