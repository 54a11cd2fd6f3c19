//! Listing symbols and modules.
