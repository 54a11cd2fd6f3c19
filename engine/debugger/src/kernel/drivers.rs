//! Driver and device objects, and the stacks that devices form.

use super::records::{Chain, Record};
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::{Expression, Syntax},
};

const DEVICE_OBJECT: u8 = 3;
const DRIVER_OBJECT: u8 = 4;
const MAJOR_FUNCTIONS: u64 = 28;

pub struct Driver {
    pub address: u64,
    pub name: Option<String>,
    /// Of its image. Null for those that the kernel makes up.
    pub start: u64,
    pub size: u64,
    pub entry: u64,
    pub start_io: u64,
    pub unload: u64,
    pub add_device: Option<u64>,
    /// By major function.
    pub dispatch: Vec<u64>,
    pub devices: Chain,
}

/// What is `None` is null, or not in the dump.
pub struct Device {
    pub address: u64,
    pub name: Option<String>,
    pub driver: u64,
    pub driver_name: Option<String>,
    pub current_irp: u64,
    pub references: u64,
    pub device_type: u64,
    pub flags: u64,
    pub characteristics: u64,
    pub security_descriptor: Option<u64>,
    pub extension: u64,
    pub object_extension: u64,
    pub extension_flags: Option<u64>,
    pub node: Option<u64>,
    pub upper: Option<u64>,
    pub lower: Option<u64>,
    pub is_busy: Option<bool>,
}

pub struct DeviceStack {
    /// From the top down.
    pub devices: Vec<Device>,
    /// Sentences, for each end that was not reached.
    pub breaks: Vec<String>,
    pub node: Option<DeviceNode>,
}

pub struct DeviceNode {
    pub address: u64,
    pub instance: Option<String>,
    pub service: Option<String>,
}

impl Driver {
    /// A sentence, if the dump has only the first of its dispatch routines.
    pub fn missing_routines(&self) -> Option<String> {
        let count = self.dispatch.len();
        (count < MAJOR_FUNCTIONS as usize)
            .then(|| format!("The dump has only the first {count} dispatch routines."))
    }
}

impl Session {
    fn driver_record(&self, address: u64) -> Result<Record<'_>> {
        self.record("_DRIVER_OBJECT", address).of_type(DRIVER_OBJECT, "a driver object")
    }

    fn device_record(&self, address: u64) -> Result<Record<'_>> {
        self.record("_DEVICE_OBJECT", address).of_type(DEVICE_OBJECT, "a device object")
    }

    pub(crate) fn driver(&self, address: u64) -> Result<Driver> {
        let (driver, device) = (self.driver_record(address)?, self.record("_DEVICE_OBJECT", 0));
        Ok(Driver {
            address,
            name: driver.text("DriverName"),
            start: driver.number("DriverStart")?,
            size: driver.number("DriverSize")?,
            entry: driver.number("DriverInit")?,
            start_io: driver.number("DriverStartIo")?,
            unload: driver.number("DriverUnload")?,
            add_device: self.record("_DRIVER_EXTENSION", driver.number("DriverExtension")?).get("AddDevice"),
            dispatch: driver.pointers("MajorFunction", MAJOR_FUNCTIONS)?,
            devices: self
                .chain("devices", driver.number("DeviceObject")?, 0, |it| device.at(it).get("NextDevice"))?,
        })
    }

    pub(crate) fn device(&self, address: u64) -> Result<Device> {
        let device = self.device_record(address)?;
        let extension = self.record("_DEVOBJ_EXTENSION", device.number("DeviceObjectExtension")?);
        Ok(Device {
            address,
            name: self.object_name(address).and_then(|it| it.text),
            driver: device.number("DriverObject")?,
            driver_name: self.driver_name_of(address),
            current_irp: device.number("CurrentIrp")?,
            references: device.number("ReferenceCount")?,
            device_type: device.number("DeviceType")?,
            flags: device.number("Flags")?,
            characteristics: device.number("Characteristics")?,
            security_descriptor: device.link("SecurityDescriptor"),
            extension: device.number("DeviceExtension")?,
            object_extension: extension.address,
            extension_flags: extension.get("ExtensionFlags"),
            node: extension.link("DeviceNode"),
            upper: device.link("AttachedDevice"),
            lower: extension.link("AttachedTo"),
            is_busy: device.get("DeviceQueue.Busy").map(|it| it != 0),
        })
    }

    pub(crate) fn device_stack(&self, address: u64) -> Result<DeviceStack> {
        self.device(address)?;
        let up =
            self.chain("devices above", address, 0, |it| Some(self.device(it).ok()?.upper.unwrap_or(0)))?;
        let down =
            self.chain("devices below", address, 0, |it| Some(self.device(it).ok()?.lower.unwrap_or(0)))?;
        let addresses = up.items.iter().rev().chain(down.items.iter().skip(1));
        let devices = addresses.map(|&it| self.device(it)).collect::<Result<Vec<_>>>()?;
        let node = devices.last().and_then(|it| it.node).map(|address| {
            let node = self.record("_DEVICE_NODE", address);
            DeviceNode { address, instance: node.text("InstancePath"), service: node.text("ServiceName") }
        });
        let lowest = devices.last().map(|it| self.record("_DEVOBJ_EXTENSION", it.object_extension));
        let unknown = lowest
            .filter(|it| it.get("AttachedTo").is_none())
            .map(|_| "Whether any device is below these is not in the dump, or needs the PDB of nt.".into());
        Ok(DeviceStack {
            devices,
            breaks: up.broken.into_iter().chain(down.broken).chain(unknown).collect(),
            node,
        })
    }

    fn driver_record_of(&self, device: u64) -> Option<Record<'_>> {
        self.driver_record(self.device_record(device).ok()?.get("DriverObject")?).ok()
    }

    pub(crate) fn driver_name_of(&self, device: u64) -> Option<String> {
        self.driver_record_of(device)?.text("DriverName")
    }

    /// The start of a driver object's image.
    pub(crate) fn driver_start(&self, driver: u64) -> Option<u64> {
        self.driver_record(driver).ok()?.link("DriverStart")
    }

    /// The start of the image of a device's driver.
    pub(crate) fn driver_of_device(&self, device: u64) -> Option<u64> {
        self.driver_record_of(device)?.link("DriverStart")
    }

    pub(crate) fn find_driver(&self, text: &str) -> Result<u64> {
        self.find_object(text, &["Driver", "FileSystem"])
    }

    pub(crate) fn find_device(&self, text: &str) -> Result<u64> {
        self.find_object(text, &["Device"])
    }

    /// By its path, its name in one of some directories, or an expression. A name comes first, because `afd` is
    /// also a number, and most drivers are named after their modules.
    fn find_object(&self, text: &str, directories: &[&str]) -> Result<u64> {
        self.nt()?;
        if text.starts_with('\\') {
            return Ok(self.object_at(text, true)?.address);
        }
        let mut failure = None;
        for directory in directories {
            match self.object_at(&format!("\\{directory}\\{text}"), true) {
                Ok(object) => return Ok(object.address),
                Err(Error::Message(message)) => failure = failure.or(Some(message)),
                Err(error) => return Err(error),
            }
        }
        let address = Args::apart(text, Syntax::Masm, |args| self.address(&Expression::parse_address(args)?));
        let is_name = text.chars().all(|it| it.is_alphanumeric() || "_-.#".contains(it));
        let is_object =
            |&address: &u64| self.is_kernel_address(address) && self.modules.named(text).is_none();
        match failure.filter(|_| is_name && !address.as_ref().is_ok_and(is_object)) {
            Some(message) => Err(message.into()),
            None => address,
        }
    }
}
