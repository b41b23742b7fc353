fn main() -> kdump_build::Result<()> {
    kdump_build::Build::new().dir("kernels").arch("sm_80 sm_90").compile_lib("histogram")
}
