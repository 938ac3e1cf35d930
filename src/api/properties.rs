//! Reads the application's lists of properties, which are pairs of a name and a value and end with a 0.

use super::prelude::*;

/// The value of each of these is a list of devices, with a 0 of its own.
const DEVICE_LISTS: [cl_properties; 2] = [CL_MEM_DEVICE_HANDLE_LIST_KHR, CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR as _];

pub struct Properties {
    /// As the application gave them, with the final 0. Empty for a null list.
    pub words: Vec<cl_properties>,
    /// Where each name is in `words`.
    names: Vec<usize>,
}

impl Properties {
    /// Each name must be among `known`, and come once. `code` is the error if not.
    pub unsafe fn read(
        argument: &str,
        list: *const cl_properties,
        known: &[cl_properties],
        code: cl_int,
    ) -> Result<Properties> {
        let mut properties = Properties { words: Vec::new(), names: Vec::new() };
        while !list.is_null()
            && let name @ 1.. = properties.take_word(list)
        {
            ensure!(known.contains(&name), code, "`{argument}` has the name {name:#x}, which the call does not take");
            ensure!(properties.find(name).is_none(), code, "`{argument}` has the name {name:#x} twice");
            properties.names.push(properties.words.len() - 1);
            while properties.take_word(list) != 0 && DEVICE_LISTS.contains(&name) {}
        }
        Ok(properties)
    }

    unsafe fn take_word(&mut self, list: *const cl_properties) -> cl_properties {
        let word = list.add(self.words.len()).read();
        self.words.push(word);
        word
    }

    /// The words behind a name.
    fn find(&self, name: cl_properties) -> Option<&[cl_properties]> {
        self.names.iter().find(|&&at| self.words[at] == name).map(|at| &self.words[at + 1..])
    }

    pub fn get(&self, name: impl Into<cl_properties>) -> Option<cl_properties> {
        self.find(name.into()).map(|rest| rest[0])
    }

    /// The value of a property that is a bit field.
    pub fn bits(&self, name: cl_properties, known: cl_bitfield) -> Result<Option<cl_bitfield>> {
        let unknown = self.get(name).unwrap_or(0) & !known;
        ensure!(
            unknown == 0,
            CL_INVALID_VALUE,
            "the property {name:#x} in `properties` has the unknown bits {unknown:#x}"
        );
        Ok(self.get(name))
    }

    /// The value of a list of devices, which must be the context's. `label` is what errors call it.
    pub unsafe fn devices(
        &self,
        name: impl Into<cl_properties>,
        label: &'static str,
        context: &Context,
    ) -> Result<Option<Vec<Arc<Device>>>> {
        let Some(rest) = self.find(name.into()) else { return Ok(None) };
        let count = rest.iter().take_while(|&&handle| handle != 0).count();
        let devices = if count == 0 { Vec::new() } else { objects(label, rest.as_ptr().cast(), count as cl_uint)? };
        context.check_has_all(label, &devices).map(|()| Some(devices))
    }
}
