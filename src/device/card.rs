//! What a GPU says about itself beyond what every device does.

use std::{fmt, fs};

/// libdrm's table of the names under which cards are sold.
const BOARD_NAMES: &str = "/usr/share/libdrm/amdgpu.ids";

#[derive(Clone, Debug)]
pub struct Card {
    /// Tells apart cards of one model, in a way that outlasts a reboot.
    pub pci_address: PciAddress,
    pub device_id: u32,
    /// The major and minor version of the instruction set.
    pub generation: [u32; 2],
    pub simds_per_unit: u32,
    pub simd_lanes: u32,
    pub memory_bus_bits: u32,
    /// Whether the host's memory is the best place for any buffer, as on most APUs.
    pub keeps_buffers_on_host: bool,
    /// The hardware queues that command queues share.
    pub queues: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:04x}:{:02x}:{:02x}.{}", self.domain, self.bus, self.device, self.function)
    }
}

impl Card {
    pub fn board_name(&self) -> Option<String> {
        let revision = fs::read_to_string(format!("/sys/bus/pci/devices/{}/revision", self.pci_address)).ok()?;
        let revision = u32::from_str_radix(revision.trim().strip_prefix("0x")?, 16).ok()?;
        find_board(&fs::read_to_string(BOARD_NAMES).ok()?, self.device_id, revision).map(String::from)
    }
}

fn find_board(table: &str, device_id: u32, revision: u32) -> Option<&str> {
    table.lines().find_map(|line| {
        let mut fields = line.splitn(3, ',').map(str::trim);
        let mut number = || u32::from_str_radix(fields.next()?, 16).ok();
        ([number()?, number()?] == [device_id, revision]).then(|| fields.next())?
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn boards_of_one_chip_differ_by_revision() {
        let table =
            "# device_id,\trevision_id,\tproduct_name\n1.0.0\n74AB,\t0C,\tSmall\n74AB,\tC8,\tLarge, with fans\n";
        let names = [0xc, 0xc8, 0].map(|revision| super::find_board(table, 0x74ab, revision));
        assert_eq!(names, [Some("Small"), Some("Large, with fans"), None]);
    }
}
