//! One small kernel in each language for GPUs. Each stores a product with the number 7001, which is on line `LINE`.

use crate::{Project, Route, tools};

#[derive(Clone, Copy)]
pub struct Sample {
    pub file: &'static str,
    pub text: &'static str,
    pub line: u32,
    pub comment: &'static str,
}

pub const IR: Sample = Sample {
    file: "k/a.ll",
    line: 6,
    comment: ";",
    text: "; words
target triple = \"nvptx64-nvidia-cuda\"
define ptx_kernel void @scale(ptr %p) {
  %old = load i32, ptr %p
  ; the product
  %new = mul i32 %old, 7001
  store i32 %new, ptr %p
  ret void
}
",
};

pub const MLIR: Sample = Sample {
    file: "k/a.mlir",
    line: 7,
    comment: "//",
    text: "// words
gpu.module @kernels {
  gpu.func @scale(%a: memref<256xi32>) kernel {
    %i = gpu.thread_id x
    %old = memref.load %a[%i] : memref<256xi32>
    %factor = arith.constant 7001 : i32
    %new = arith.muli %old, %factor : i32
    memref.store %new, %a[%i] : memref<256xi32>
    gpu.return
  }
}
",
};

pub const OPENCL: Sample = Sample {
    file: "k/a.cl",
    line: 4,
    comment: "//",
    text: "// words
kernel void scale(global int *a) {
  size_t i = get_global_id(0);
  a[i] *= 7001;
}
",
};

pub const RUST: Sample = Sample {
    file: "k/a.rs",
    line: 8,
    comment: "//",
    text: "// words
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]
#[unsafe(no_mangle)]
pub unsafe extern \"ptx-kernel\" fn scale(a: *mut i32, count: usize) {
    let (a, i) = unsafe { (core::slice::from_raw_parts_mut(a, count), core::arch::nvptx::_thread_idx_x()) };
    let element = &mut a[i as usize];
    *element *= 7001;
}
",
};

impl Sample {
    /// A project that holds it, and can compile any language.
    pub fn project(self) -> Project {
        let mut project = Project::new(Route::Clang);
        let rustc = project.outside("bin/rustc-for-gpus");
        let real = tools::rustc();
        let sysroot = tools::rust_for_gpus();
        let script =
            format!("case \"$*\" in *nvptx64*) set -- --sysroot {sysroot:?} \"$@\" ;; esac\nexec {real:?} \"$@\"");
        tools::write_script(&rustc, &script);
        project.set("RUSTC", rustc).set("RUSTC_BOOTSTRAP", "1").write(self.file, self.text);
        project
    }
}
