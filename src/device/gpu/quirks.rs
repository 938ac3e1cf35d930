//! What some chips, kernels and module options get wrong, as one table.
//!
//! The rest of the driver asks [`Quirks::has`], and never compares versions itself. A workaround that is cheap on every
//! chip is simply used everywhere, and has no row. `docs/gpu-quirks.md` lists both kinds.

use std::fs;
use std::ops::RangeInclusive;

use self::Condition::*;
use self::Quirk::*;
use crate::device::PciAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// A dispatch may miss what the host wrote unless it acquires at system scope.
    NeedsSystemAcquire,
    /// The level 2 cache keeps all system memory, even what was allocated as uncached.
    CachesSystemMemory,
    /// User-mode SDMA queues do not work.
    NoSdma,
    /// An SDMA submission must be 256 bytes or longer.
    PaddedSdma,
    /// `SDMA_OP_POLL_REGMEM` may end before its condition holds.
    SdmaPollEndsEarly,
    /// SDMA engine 0 must only copy from the host.
    Sdma0OnlyUploads,
    /// A queue must not ask for a particular SDMA engine.
    NoSdmaEngineChoice,
    /// Uploads are faster on engine 1, and downloads on engine 0.
    SdmaEnginesReversed,
    /// AQL queues take no end-of-pipe buffer.
    NoEop,
    /// Enabling the runtime sends the GPU's scheduler a message, whether or not the GPU is awake.
    MesHearsRuntimeEnable,
    /// The event for a reset fires, but its record stays empty.
    EmptyResetRecord,
    /// A wave's interrupt does not reach the queue's error word.
    NoQueueExceptions,
    /// The kernel may count 256 KiB of vector registers in a unit that has 384, and insist on a save area of that size.
    UndercountedRegisters,
    /// The kernel has no trap handler of its own, so waves enter ours directly.
    NoFirstLevelHandler,
    /// The driver can do nothing about it but warn.
    Unreliable,
}

enum Condition {
    Always,
    /// Linux is older than the last of these versions, and is not of an earlier one's series and at least as new.
    FixedIn(&'static [Version]),
    /// A parameter of the `amdgpu` module has this value.
    Parameter(&'static str, &'static str),
    MesFirmware(u32),
    /// The topology lacks `HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED`.
    FirmwareLacksExceptions,
    /// The topology lacks `cwsr_size`.
    SaveAreaUnlisted,
}

pub struct Row {
    quirk: Quirk,
    /// Values of `gfx_target_version`.
    chips: &'static [RangeInclusive<u32>],
    when: Condition,
    pub source: &'static str,
    /// What `amdocl doctor` says, if the user can do something about it.
    pub advice: Option<&'static str>,
}

const fn row(quirk: Quirk, chips: &'static [RangeInclusive<u32>], when: Condition, source: &'static str) -> Row {
    Row { quirk, chips, when, source, advice: None }
}

impl Row {
    const fn advise(self, advice: &'static str) -> Row {
        Row { advice: Some(advice), ..self }
    }
}

const ALL: &[RangeInclusive<u32>] = &[0..=u32::MAX];
const GFX120X: &[RangeInclusive<u32>] = &[120000..=120001];
const GFX1151: &[RangeInclusive<u32>] = &[110501..=110501];

const TABLE: &[Row] = &[
    row(NeedsSystemAcquire, GFX120X, Always, "clr VirtualGPU::VirtualGPU"),
    row(CachesSystemMemory, GFX120X, FixedIn(&[[6, 12, 122], [6, 14, 0]]), "Linux gmc_v12_0_get_vm_pte").advise(
        "This kernel may let the GPU cache all system memory, so launches are slower and fine-grained shared memory is \
         not offered. Update to Linux 6.14 or later.",
    ),
    row(NoSdma, &[100103..=100103], Always, "ROCr GpuAgent::InitDma"),
    row(PaddedSdma, &[90000..=90004, 90012..=90012], Always, "ROCr BlitSdma::Initialize"),
    row(SdmaPollEndsEarly, &[90000..=90008, 90012..=90012], Always, "ROCr BlitSdma::SubmitCommand"),
    row(Sdma0OnlyUploads, &[90010..=90010], Always, "ROCr GpuAgent::DmaCopyOnEngine"),
    row(NoSdmaEngineChoice, &[90000..=90008], Always, "ROCr GpuAgent::InitDma"),
    row(SdmaEnginesReversed, &[90400..=90599], Always, "ROCr GpuAgent::InitDma"),
    row(NoEop, &[90400..=90499], Always, "libhsakmt hsaKmtCreateQueueExt"),
    row(MesHearsRuntimeEnable, &[110000..=u32::MAX], Always, "Linux runtime_enable"),
    row(EmptyResetRecord, ALL, FixedIn(&[[6, 8, 0]]), "Linux copy_signaled_event_data"),
    row(NoQueueExceptions, ALL, FirmwareLacksExceptions, "libhsakmt hsaKmtCheckRuntimeDebugSupport"),
    row(UndercountedRegisters, GFX1151, SaveAreaUnlisted, "Linux kfd_get_vgpr_size_per_cu").advise(
        "This kernel may save too few registers when it preempts a wave, which hangs or faults the GPU. Update to a \
         kernel that lists cwsr_size in its topology, or boot with amdgpu.cwsr_enable=0.",
    ),
    row(NoFirstLevelHandler, ALL, Parameter("cwsr_enable", "0"), "Linux kfd_process_set_trap_handler").advise(
        "With amdgpu.cwsr_enable=0 a running kernel cannot be preempted, so a long one holds up other programs and may \
         get the GPU reset. Remove the option unless it cures hangs on this machine.",
    ),
    row(Unreliable, GFX1151, MesFirmware(0x83), "ROCm issue 5724")
        .advise("Version 0x83 of the scheduler's firmware (MES) hangs and faults. Install another linux-firmware."),
    row(Unreliable, ALL, Parameter("halt_if_hws_hang", "1"), "Linux amdkfd_fence_wait_timeout").advise(
        "With amdgpu.halt_if_hws_hang=1 a hung GPU is not reset, and programs wait for ever. Remove the option.",
    ),
    row(Unreliable, ALL, Parameter("no_queue_eviction_on_vm_fault", "1"), "Linux amdgpu_drv.c").advise(
        "amdgpu.no_queue_eviction_on_vm_fault=1 is for debugging: queues run on after a page fault. Remove the option.",
    ),
];

pub type Version = [u32; 3];

/// What the conditions ask about a GPU and the kernel that drives it.
#[derive(Default)]
pub struct Facts {
    pub chip: u32,
    /// All zero if it is unknown, so that no fix counts as present.
    pub linux: Version,
    pub mes_firmware: Option<u32>,
    pub firmware_reports_exceptions: bool,
    pub lists_save_area: bool,
}

/// The rows that apply to one GPU, as a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks(u32);

const _: () = assert!(TABLE.len() <= u32::BITS as usize);

impl Quirks {
    pub fn of(facts: &Facts) -> Quirks {
        let applies = |row: &Row| row.chips.iter().any(|chips| chips.contains(&facts.chip)) && row.when.holds(facts);
        Quirks(TABLE.iter().enumerate().map(|(index, row)| u32::from(applies(row)) << index).sum())
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.rows().any(|row| row.quirk == quirk)
    }

    pub fn rows(self) -> impl Iterator<Item = &'static Row> {
        TABLE.iter().enumerate().filter(move |(index, _)| self.0 >> index & 1 != 0).map(|(_, row)| row)
    }

    /// The quirks that the driver works round.
    pub fn handled(self) -> impl Iterator<Item = Quirk> {
        self.rows().map(|row| row.quirk).filter(|&quirk| quirk != Unreliable)
    }
}

impl Condition {
    fn holds(&self, facts: &Facts) -> bool {
        match *self {
            Always => true,
            FixedIn(versions) => {
                let reaches = |fix: &Version| facts.linux >= *fix;
                let is_backported = versions.iter().any(|fix| fix[..2] == facts.linux[..2] && reaches(fix));
                !is_backported && !versions.last().is_some_and(reaches)
            }
            Parameter(name, value) => read(&format!("/sys/module/amdgpu/parameters/{name}")) == value,
            MesFirmware(version) => facts.mes_firmware == Some(version),
            FirmwareLacksExceptions => !facts.firmware_reports_exceptions,
            SaveAreaUnlisted => !facts.lists_save_area,
        }
    }
}

/// As `uname -r` prints it.
pub fn linux_release() -> String {
    read("/proc/sys/kernel/osrelease")
}

/// The numbers that a release starts with. Debian's `6.1.0-37-amd64` hides its patch level, and so counts as 6.1.0.
pub fn version_of(release: &str) -> Version {
    let numbers = release.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    let mut numbers = numbers.split('.').map(|number| number.parse().unwrap_or(0));
    std::array::from_fn(|_| numbers.next().unwrap_or(0))
}

pub fn mes_firmware(card: PciAddress) -> Option<u32> {
    let text = read(&format!("/sys/bus/pci/devices/{card}/fw_version/mes_fw_version"));
    u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_counts_in_later_series_and_in_the_one_that_it_was_backported_to() {
        let caches = |release| {
            Quirks::of(&Facts { chip: 120001, linux: version_of(release), ..Facts::default() }).has(CachesSystemMemory)
        };
        assert!(["6.11.0-29-generic", "6.12.9+bpo-amd64", "6.13.200", "", "rolling"].into_iter().all(caches));
        assert!(!["6.12.122+deb13-amd64", "6.14.0-rc1", "6.14", "7.0.1.fc44"].into_iter().any(caches));
    }

    #[test]
    fn the_early_poll_is_on_every_gfx90x_but_gfx90a() {
        let polls_early = |&chip: &u32| Quirks::of(&Facts { chip, ..Facts::default() }).has(SdmaPollEndsEarly);
        let chips = [90000, 90002, 90004, 90006, 90008, 90010, 90012, 90402, 100100];
        assert_eq!(Vec::from_iter(chips.into_iter().filter(polls_early)), [90000, 90002, 90004, 90006, 90008, 90012]);
    }

    #[test]
    fn broken_firmware_is_named_only_on_its_chip() {
        let is_named = |chip, version| {
            let quirks = Quirks::of(&Facts { chip, mes_firmware: Some(version), ..Facts::default() });
            quirks.rows().any(|row| row.advice.is_some_and(|advice| advice.contains("0x83")))
        };
        assert_eq!([is_named(110501, 0x83), is_named(110501, 0x80), is_named(110000, 0x83)], [true, false, false]);
    }
}
