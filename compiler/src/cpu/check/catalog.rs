//! Gives a number to each place in the source (*site*) and each object that the checks mention. The kernel passes these
//! numbers to the driver, which looks them up in the catalog to word a report.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use amdocl_abi::check::{Catalog, Deed, Manner, Object, ObjectKind, Site};

use crate::llvm::Value;

/// Equal things get one number, so the copies that inlining has made of a line are one site.
pub struct Numbering {
    sites: RefCell<HashMap<Site, u32>>,
    objects: RefCell<HashMap<Object, u32>>,
}

impl Numbering {
    pub fn new() -> Numbering {
        let unused = Site { place: String::new(), deed: Deed::Read, manner: Manner::Trusted, lanes: 0, used_lanes: 0 };
        Numbering { sites: HashMap::from([(unused, 0)]).into(), objects: RefCell::default() }
    }

    pub fn site(&self, site: Site) -> Value {
        number(&mut self.sites.borrow_mut(), site)
    }

    /// For a deed that moves no data.
    pub fn site_at(&self, instruction: Value, deed: Deed) -> Value {
        self.site(site_of(instruction, deed))
    }

    pub fn object(&self, name: &str, kind: ObjectKind) -> Value {
        number(&mut self.objects.borrow_mut(), Object { name: name.into(), kind })
    }

    pub fn finish(self, kernel: &str, sub_group_size: u32) -> Catalog {
        let (sites, objects) = (in_order(self.sites.into_inner()), in_order(self.objects.into_inner()));
        Catalog { kernel: kernel.into(), sub_group_size, sites, objects }
    }
}

pub fn site_of(instruction: Value, deed: Deed) -> Site {
    let place = instruction.source_location().unwrap_or_default();
    Site { place, deed, manner: Manner::Plain, lanes: 1, used_lanes: 1 }
}

fn number<T: Eq + Hash>(known: &mut HashMap<T, u32>, thing: T) -> Value {
    let next = known.len() as u32;
    Value::i32(*known.entry(thing).or_insert(next) as i32)
}

fn in_order<T>(known: HashMap<T, u32>) -> Vec<T> {
    let mut things = Vec::from_iter(known);
    things.sort_unstable_by_key(|&(_, number)| number);
    things.into_iter().map(|(thing, _)| thing).collect()
}
