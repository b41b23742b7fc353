fn main() -> kdump_build::Result<()> {
    kdump_build::Build::new().dir("kernels").include("include").define("TILE", "16").compile("kernels")
}
