//! Sees that all work-items of a group wait at the same barrier.

use amdocl_abi::check::Item;

/// The work-items run one after another, so the first may reach the next barrier before the last has left this one.
#[derive(Default)]
pub struct Barriers {
    /// How many barriers the group has passed.
    passed: u64,
    /// For each work-item, that number and the site when it last arrived.
    arrivals: Vec<Option<(u64, u32)>>,
    flags: u32,
}

pub struct Passage {
    pub site: u32,
    pub flags: u32,
    /// A work-item that was not there, with the site of the barrier that it waited at instead.
    pub absentee: Option<(Item, Option<u32>)>,
}

impl Barriers {
    pub fn new(items: usize) -> Barriers {
        Barriers { arrivals: vec![None; items], ..Barriers::default() }
    }

    pub fn arrive(&mut self, item: Item, site: u32, flags: u32) {
        self.arrivals[item as usize] = Some((self.passed, site));
        self.flags |= flags;
    }

    /// Only the first work-item to leave a barrier gets its passage.
    pub fn depart(&mut self, item: Item) -> Option<Passage> {
        let waits_at =
            |item: Item| self.arrivals[item as usize].filter(|&(passed, _)| passed == self.passed).map(|it| it.1);
        let site = waits_at(item)?;
        let everyone = (0..self.arrivals.len() as Item).map(|other| (other, waits_at(other)));
        let absentee = { everyone }.find(|&(_, other)| other != Some(site));
        self.passed += 1;
        Some(Passage { site, flags: std::mem::take(&mut self.flags), absentee })
    }
}
