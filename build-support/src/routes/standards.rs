//! Which language a standard belongs to, by the form of its name.

/// Such as `c11` or `gnu17`.
pub fn is_of_c(standard: &str) -> bool {
    let year = standard.strip_prefix("gnu").or(standard.strip_prefix('c'));
    year.is_some_and(|year| year.starts_with(|c: char| c.is_ascii_digit()))
}

/// Such as `CL3.0`.
pub fn is_of_opencl(standard: &str) -> bool {
    standard.to_lowercase().starts_with("cl")
}

/// Such as `2021`.
pub fn is_rust_edition(standard: &str) -> bool {
    standard.len() == 4 && standard.starts_with("20")
}

/// Any other name is left to the compilers of C++ and CUDA, which say whether they know it.
pub fn is_of_cpp(standard: &str) -> bool {
    !is_of_c(standard) && !is_of_opencl(standard) && !is_rust_edition(standard)
}
