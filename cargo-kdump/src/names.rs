//! Functions' names for people.

use kdump_build::internal::{Tag, plain_name};

use cpp_demangle::DemangleOptions;

pub fn demangled(name: &str) -> String {
    demangle(name, &DemangleOptions::new())
}

/// Without return type and parameters, such as `ops::scale<float>`.
pub fn short(name: &str) -> String {
    demangle(name, &DemangleOptions::new().no_params().no_return_type())
}

fn demangle(name: &str, options: &DemangleOptions) -> String {
    // A plain name such as `f` would pass for a mangled type, and Rust's older names pass for those of C++.
    let is_rust = name.starts_with("_R") || (name.starts_with("_ZN") && name.ends_with('E') && name.contains("17h"));
    let by_rust = || rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    let by_cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(options).ok();
    is_rust.then(by_rust).flatten().or_else(|| name.starts_with("_Z").then(by_cpp)?).unwrap_or_else(|| name.to_owned())
}

/// Text with the mangled names in it made short.
pub fn within(text: &str) -> String {
    if !text.contains("_Z") && !text.contains("_R") {
        return text.to_owned();
    }
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let demangle = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_name(c));
        // PTX names a parameter after its function.
        let name = word.rsplit_once("_param_").map_or(word, |(function, _)| function);
        short(name) + &piece[name.len()..]
    };
    text.split_inclusive(|c| !is_name(c)).map(demangle).collect()
}

/// Whether a symbol is the tagged function's. nvcc gives no symbols, so there its name has to do.
pub fn is_tagged(tag: &Tag, symbol: &str) -> bool {
    match tag.symbols.is_empty() {
        true => symbol.contains(&tag.function) && plain_name(&short(symbol)) == tag.function,
        false => tag.symbols.iter().any(|own| own == symbol),
    }
}
