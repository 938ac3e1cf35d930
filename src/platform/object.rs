//! Handles: what every object starts with, and the reference count that the application sees.
//!
//! A handle is the address of an object inside an `Arc`. All the application's references together own one count of
//! that `Arc`, so objects that hold each other do not show in `CL_*_REFERENCE_COUNT`.

use std::ffi::c_void;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use opencl_sys::*;

use super::{Context, Error, Platform, Result};
use crate::process;

/// Unlikely values, so that a stale or stray pointer seldom passes for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Platform = 0xa3d0_c100,
    Device,
    Context,
    Queue,
    DeviceQueue,
    Memory,
    Program,
    Kernel,
    Event,
    CommandBuffer,
    MutableDispatch,
    Semaphore,
    Sampler,
}

impl Kind {
    /// What the specification calls such an object, the usual name of an argument that is one, and the code for a bad one.
    fn terms(self) -> (&'static str, &'static str, cl_int) {
        match self {
            Kind::Platform => ("platform", "platform", CL_INVALID_PLATFORM),
            Kind::Device => ("device", "device", CL_INVALID_DEVICE),
            Kind::Context => ("context", "context", CL_INVALID_CONTEXT),
            Kind::Queue => ("host command queue", "command_queue", CL_INVALID_COMMAND_QUEUE),
            Kind::DeviceQueue => ("device queue", "command_queue", CL_INVALID_COMMAND_QUEUE),
            Kind::Memory => ("memory object", "memobj", CL_INVALID_MEM_OBJECT),
            Kind::Program => ("program", "program", CL_INVALID_PROGRAM),
            Kind::Kernel => ("kernel", "kernel", CL_INVALID_KERNEL),
            Kind::Event => ("event", "event", CL_INVALID_EVENT),
            Kind::CommandBuffer => ("command buffer", "command_buffer", CL_INVALID_COMMAND_BUFFER_KHR),
            Kind::MutableDispatch => ("mutable command", "command", CL_INVALID_MUTABLE_COMMAND_KHR),
            Kind::Semaphore => ("semaphore", "sema_object", CL_INVALID_SEMAPHORE_KHR),
            Kind::Sampler => ("sampler", "sampler", CL_INVALID_SAMPLER),
        }
    }

    /// Why `handle` is no usable object of this kind.
    ///
    /// # Safety
    /// As for [`Header::of_kind`].
    #[cold]
    unsafe fn refuse(self, argument: &dyn Display, handle: *mut c_void) -> Error {
        let (noun, _, code) = self.terms();
        // SAFETY: passed on to the caller.
        match unsafe { Header::of_kind(handle, self) } {
            Some(_) => error!(code, "`{argument}` was inherited through fork; a child must make its own context"),
            None => error!(code, "`{argument}` is {handle:p}, which is not a valid {noun}"),
        }
    }
}

/// The first two fields are the loader's, as `cl_khr_icd` 2.0 lays them out.
#[repr(C)]
pub struct Header {
    pub(super) dispatch: AtomicPtr<c_void>,
    pub(super) dispatch_data: AtomicPtr<c_void>,
    kind: AtomicU32,
    /// The process that made the object, to tell one that came through `fork`.
    generation: u32,
    references: AtomicU32,
}

impl Header {
    pub(super) const fn of_platform() -> Header {
        Header {
            dispatch: AtomicPtr::new(std::ptr::null_mut()),
            dispatch_data: AtomicPtr::new(std::ptr::null_mut()),
            kind: AtomicU32::new(Kind::Platform as u32),
            generation: 0,
            references: AtomicU32::new(1),
        }
    }

    pub(super) fn new<T: Object>() -> Header {
        let platform = &Platform::get().header;
        Header {
            dispatch: AtomicPtr::new(platform.dispatch.load(Relaxed)),
            dispatch_data: AtomicPtr::new(platform.dispatch_data.load(Relaxed)),
            kind: AtomicU32::new(T::KIND as u32),
            generation: process::generation(),
            references: AtomicU32::new(0),
        }
    }

    /// # Safety
    /// `handle` is null or some driver's live object.
    unsafe fn of_kind<'a>(handle: *mut c_void, kind: Kind) -> Option<&'a Header> {
        if handle.is_null() || !handle.cast::<Header>().is_aligned() {
            return None;
        }
        // SAFETY: every driver's objects start with a dispatch pointer.
        if unsafe { handle.cast::<*mut c_void>().read() } != Platform::get().header.dispatch.load(Relaxed) {
            return None;
        }
        // SAFETY: the object is ours, so it starts with a header.
        let header = unsafe { &*handle.cast::<Header>() };
        (header.kind.load(Relaxed) == kind as u32).then_some(header)
    }

    /// Other threads may have held an inherited object's locks at the fork, and the threads behind it are gone.
    fn is_inherited(&self) -> bool {
        self.generation != process::generation() && self.kind.load(Relaxed) != Kind::Device as u32
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        self.kind.store(0, Relaxed);
    }
}

/// An object for the length of a call, on the strength of the caller's reference.
pub struct Borrowed<T>(ManuallyDrop<Arc<T>>);

impl<T> Deref for Borrowed<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

/// # Safety
/// The type is `repr(C)`, starts with a [`Header`] made for it, and only ever lives in an `Arc`.
pub unsafe trait Object: Sized + Send + Sync {
    const KIND: Kind;

    /// The context whose callback hears of errors in calls on this object.
    fn context(&self) -> Option<&Context>;

    /// The application has released its last reference.
    fn abandoned(self: &Arc<Self>) {}

    fn header(&self) -> &Header {
        // SAFETY: the trait's contract.
        unsafe { &*self.handle().cast() }
    }

    fn handle(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// A handle that carries a reference for the application.
    fn into_handle(self: Arc<Self>) -> *mut c_void {
        self.retain();
        self.handle()
    }

    fn reference_count(&self) -> cl_uint {
        self.header().references.load(Relaxed)
    }

    /// # Safety
    /// `handle` is null or some driver's object, and stays alive while the result is used.
    unsafe fn try_from_handle(handle: *mut c_void) -> Option<Borrowed<Self>> {
        // SAFETY: passed on to the caller.
        unsafe { Header::of_kind(handle, Self::KIND) }.filter(|header| !header.is_inherited())?;
        // SAFETY: an object of this kind is a `Self` in an `Arc`, and `ManuallyDrop` leaves its count alone.
        Some(Borrowed(ManuallyDrop::new(unsafe { Arc::from_raw(handle.cast()) })))
    }

    /// For an argument that has its kind's usual name.
    ///
    /// # Safety
    /// As for [`Object::try_from_handle`].
    unsafe fn from_handle(handle: *mut c_void) -> Result<Borrowed<Self>> {
        // SAFETY: passed on to the caller.
        unsafe { Self::from_argument(Self::KIND.terms().1, handle) }
    }

    /// # Safety
    /// As for [`Object::try_from_handle`].
    unsafe fn from_argument(name: impl Display, handle: *mut c_void) -> Result<Borrowed<Self>> {
        // SAFETY: passed on to the caller.
        unsafe { Self::try_from_handle(handle).ok_or_else(|| Self::KIND.refuse(&name, handle)) }
    }

    fn retain(self: &Arc<Self>) {
        if self.header().references.fetch_add(1, Relaxed) == 0 {
            std::mem::forget(Arc::clone(self));
        }
    }

    /// An inherited object is left as it is, so that a child's clean-up code sees no error.
    ///
    /// # Safety
    /// As for [`Object::try_from_handle`], and the caller gives up a reference.
    unsafe fn release(handle: *mut c_void) -> Result<()> {
        // SAFETY: passed on to the caller.
        if unsafe { Header::of_kind(handle, Self::KIND) }.is_some_and(Header::is_inherited) {
            return Ok(());
        }
        // SAFETY: as above.
        let object = unsafe { Self::from_handle(handle) }?;
        let Ok(before) = object.header().references.fetch_update(AcqRel, Relaxed, |count| count.checked_sub(1)) else {
            let (_, argument, code) = Self::KIND.terms();
            return Err(error!(code, "`{argument}` was released more often than it was retained"));
        };
        if before == 1 {
            ManuallyDrop::into_inner(object.0).abandoned();
        }
        Ok(())
    }
}
