fn main() -> kdump_build::Result<()> {
    // A folder's Rust files could be modules of one another, so each is named.
    kdump_build::Build::new().dir("kernels").file("kernels/clamp.rs").arch("host").compile_lib("kernels")
}
