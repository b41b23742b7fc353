//! Demangling the names of functions.

use cpp_demangle::DemangleOptions;
use kdump_build::internal::records::{Tag, plain_name};

/// The full signature, or `name` itself if it is not mangled.
pub fn demangled(name: &str) -> String {
    demangle(name, &DemangleOptions::new())
}

/// The name without return type and parameters, such as `ops::scale<float>`.
pub fn short(name: &str) -> String {
    demangle(name, &DemangleOptions::new().no_params().no_return_type())
}

fn demangle(name: &str, options: &DemangleOptions) -> String {
    // Rust comes first, because its legacy names are also valid C++ names.
    if looks_like_rust(name)
        && let Ok(demangled) = rustc_demangle::try_demangle(name)
    {
        return format!("{demangled:#}");
    }
    // Without the check of the prefix, a plain name such as `f` would be read as a mangled type.
    if name.starts_with("_Z")
        && let Ok(symbol) = cpp_demangle::Symbol::new(name)
        && let Ok(demangled) = symbol.demangle_with_options(options)
    {
        return demangled;
    }
    name.to_owned()
}

fn looks_like_rust(name: &str) -> bool {
    let is_legacy = name.starts_with("_ZN") && name.ends_with('E') && name.contains("17h");
    name.starts_with("_R") || is_legacy
}

/// Replaces every mangled name in `text` with its [`short`] form.
pub fn within(text: &str) -> String {
    if !text.contains("_Z") && !text.contains("_R") {
        return text.to_owned();
    }
    let mut result = String::new();
    for piece in text.split_inclusive(ends_symbol) {
        let word = piece.trim_end_matches(ends_symbol);
        // PTX names a parameter after its function, as in `_Z5scalePf_param_0`.
        let name = word.rsplit_once("_param_").map_or(word, |(function, _)| function);
        result += &short(name);
        result += &piece[name.len()..];
    }
    result
}

fn ends_symbol(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_'
}

/// Whether `symbol` is the function that has this tag.
pub fn is_tagged(tag: &Tag, symbol: &str) -> bool {
    if tag.symbols.is_empty() {
        // nvcc does not tell us a tag's symbols, so the function's name has to do.
        symbol.contains(&tag.function) && plain_name(&short(symbol)) == tag.function
    } else {
        tag.symbols.iter().any(|own| own == symbol)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(demangled("_Z5scalePf"), "scale(float*)");
        assert_eq!(demangled("f"), "f");
        assert_eq!(short("_ZN3ops5scale17h0123456789abcdefE"), "ops::scale");
        assert_eq!(within("ld.param.u64 %rd1, [_Z5scalePf_param_0];"), "ld.param.u64 %rd1, [scale_param_0];");
    }
}
