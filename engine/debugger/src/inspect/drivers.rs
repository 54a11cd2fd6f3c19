//! The kernel's drivers, devices and requests.

use super::Result;
use crate::Session;
pub use crate::kernel::{
    drivers::{Device, DeviceStack, Driver},
    irp::{Irp, major_function_name},
};

impl Session {
    /// By its name, its path or an expression.
    pub fn driver_object(&self, text: &str) -> Result<Driver> {
        Ok(self.driver(self.find_driver(text.trim())?)?)
    }

    /// The same for a device, with the stack that it is in.
    pub fn device_object(&self, text: &str) -> Result<(Device, DeviceStack)> {
        let address = self.find_device(text.trim())?;
        Ok((self.device(address)?, self.device_stack(address)?))
    }

    /// Without an address, the latest that the current thread has issued.
    pub fn irp_stack(&self, address: Option<u64>) -> Result<Irp> {
        self.nt()?;
        let latest = || {
            let irps = self.irps_of(self.current_thread()?)?;
            irps.items
                .first()
                .copied()
                .ok_or_else(|| irps.not_found("No IRP of the current thread was found. Give `irp`."))
        };
        Ok(self.irp(address.map_or_else(latest, Ok)?)?)
    }
}
