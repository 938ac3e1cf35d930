//! What the devices advertise, and therefore what source may use. Only what works is listed.

use amdocl_abi::language;
use amdocl_abi::language::Dialect;
use opencl_sys::cl_version;

use super::Device;

pub const fn version(major: u32, minor: u32, patch: u32) -> cl_version {
    major << 22 | minor << 12 | patch
}

/// The major and minor version of the API.
pub const OPENCL: (u32, u32) = (language::VERSION / 100, language::VERSION / 10 % 10);

pub const LANGUAGES: &[cl_version] =
    &[version(1, 0, 0), version(1, 1, 0), version(1, 2, 0), version(2, 0, 0), version(3, 0, 0), version(3, 1, 0)];

pub type Named = (&'static str, cl_version);

const V1: cl_version = version(1, 0, 0);

/// These belong to the platform, so every device has them too.
pub const PLATFORM_EXTENSIONS: &[Named] = &[
    ("cl_khr_icd", version(2, 0, 0)),
    ("cl_khr_extended_versioning", V1),
    ("cl_khr_external_memory", version(1, 0, 1)),
    ("cl_khr_semaphore", V1),
];

/// Extensions of the API, which source cannot see.
const API_EXTENSIONS: &[Named] = &[
    ("cl_khr_create_command_queue", V1),
    ("cl_khr_command_buffer", version(0, 9, 8)),
    ("cl_khr_command_buffer_mutable_dispatch", version(0, 9, 5)),
    ("cl_khr_priority_hints", V1),
    ("cl_khr_throttle_hints", V1),
    ("cl_khr_device_uuid", V1),
    ("cl_khr_suggested_local_work_size", V1),
    ("cl_khr_il_program", V1),
    ("cl_khr_spir", V1),
    ("cl_khr_spirv_extended_debug_info", V1),
    ("cl_khr_spirv_linkonce_odr", V1),
    ("cl_khr_spirv_no_integer_wrap_decoration", V1),
    ("cl_khr_spirv_queries", V1),
    ("cl_khr_external_memory_dma_buf", V1),
    ("cl_khr_external_memory_opaque_fd", V1),
    ("cl_amdocl_export_buffer", V1),
    ("cl_ext_buffer_device_address", version(1, 0, 2)),
    ("cl_intel_unified_shared_memory", version(1, 2, 0)),
    ("cl_ext_cxx_for_opencl", V1),
    ("cl_ext_image_from_buffer", V1),
    ("cl_ext_image_requirements_info", version(0, 5, 0)),
    ("cl_ext_immutable_memory_objects", V1),
];

const CARD_EXTENSIONS: &[Named] = &[("cl_khr_pci_bus_info", V1), ("cl_amd_device_attribute_query", V1)];

impl Device {
    pub fn extensions(&self) -> impl Iterator<Item = Named> {
        let language =
            language::EXTENSIONS.iter().chain(language::own_extensions(&self.info().target)).map(|&name| match name {
                "cl_khr_integer_dot_product" => (name, version(2, 0, 0)),
                _ => (name, V1),
            });
        let card = self.backend.card().map_or(&[][..], |_| CARD_EXTENSIONS);
        PLATFORM_EXTENSIONS.iter().chain(API_EXTENSIONS).chain(card).copied().chain(language)
    }

    pub fn language_features(&self) -> impl Iterator<Item = Named> {
        language::FEATURES.iter().map(|&name| (name, version(3, 0, 0)))
    }

    /// `name` is an extension or a feature of the kernel language.
    pub fn supports(&self, name: &str) -> bool {
        self.extensions().chain(self.language_features()).any(|(known, _)| known == name)
    }

    pub fn dialect(&self) -> Dialect {
        let dialect = language::dialect_for(&self.info().target);
        let names = self.extensions().map(|(name, _)| name.to_owned());
        Dialect { api_extensions: names.filter(|name| !dialect.features.contains(name)).collect(), ..dialect }
    }
}
