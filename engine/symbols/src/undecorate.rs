use msvc_demangler::{DemangleFlags, demangle};

/// The demangler recurses as deep as a name nests. MSVC replaces longer names with a hash.
const MANGLED_LIMIT: usize = 4096;

/// A linker's name as WinDbg shows it: without its type, and without the marks of its calling convention.
pub fn undecorate(name: &str) -> String {
    if name.starts_with('?') {
        let flags = DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE | DemangleFlags::NO_MS_KEYWORDS;
        let demangled =
            Some(name).filter(|name| name.len() <= MANGLED_LIMIT).and_then(|it| demangle(it, flags).ok());
        return demangled.unwrap_or_else(|| name.to_owned());
    }
    let name = name.strip_prefix(['_', '@']).unwrap_or(name);
    match name.rsplit_once('@') {
        Some((name, argument_size)) if argument_size.parse::<u32>().is_ok() => name.trim_end_matches('@'),
        _ => name,
    }
    .to_owned()
}
