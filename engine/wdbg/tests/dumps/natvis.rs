//! NatVis files and the built-in views.
