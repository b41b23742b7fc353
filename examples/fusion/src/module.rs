//! The kernel as an LLVM module.

use std::error::Error;

use kdump_build::inkwell::AddressSpace;
use kdump_build::inkwell::builder::{Builder, BuilderError};
use kdump_build::inkwell::context::Context;
use kdump_build::inkwell::values::FloatValue;

use crate::expression::Expression;

/// LLVM's number for the calling convention `ptx_kernel`.
const KERNEL: u32 = 71;

pub fn add_kernel(build: &mut kdump_build::Build, expression: &Expression) -> Result<(), Box<dyn Error>> {
    let context = Context::create();
    let module = context.create_module("fused");
    let builder = context.create_builder();
    let float = context.f32_type();
    let thread = module.add_function("llvm.nvvm.read.ptx.sreg.tid.x", context.i32_type().fn_type(&[], false), None);
    let signature = context.void_type().fn_type(&[context.ptr_type(AddressSpace::default()).into()], false);
    let kernel = module.add_function("fused", signature, None);
    kernel.set_call_conventions(KERNEL);
    builder.position_at_end(context.append_basic_block(kernel, "entry"));

    let index = builder.build_call(thread, &[], "index")?.try_as_basic_value().unwrap_basic().into_int_value();
    let values = kernel.get_params()[0].into_pointer_value();
    // SAFETY: a pointer to floats takes one index.
    let element = unsafe { builder.build_gep(float, values, &[index], "element") }?;
    let x = builder.build_load(float, element, "x")?.into_float_value();
    builder.build_store(element, emit(expression, x, &builder)?)?;
    builder.build_return(None)?;
    build.module("fused", &module);
    Ok(())
}

fn emit<'c>(expression: &Expression, x: FloatValue<'c>, builder: &Builder<'c>) -> Result<FloatValue<'c>, BuilderError> {
    match expression {
        Expression::Element => Ok(x),
        Expression::Number(number) => Ok(x.get_type().const_float((*number).into())),
        Expression::Sum(a, b) => builder.build_float_add(emit(a, x, builder)?, emit(b, x, builder)?, "sum"),
        Expression::Product(a, b) => builder.build_float_mul(emit(a, x, builder)?, emit(b, x, builder)?, "product"),
    }
}
