//! What `cargo-kdump` builds on. It pins this crate's exact version, so anything here may change in any release.

/// Asking for a build, and following it.
pub mod building {
    pub use crate::driver::build::{Report, STAND_IN_FOLDER, build, check, try_out};
    pub use crate::driver::built::Built;
    pub use crate::driver::freshness::SourceCheck;
    pub use crate::driver::prepare::Prepared;
    pub use crate::format::event_file::{EVENT_FILE_VARIABLE, EventFile, decode_event};
    pub use crate::model::cargo_layout::{build_folders, out_dirs, profile_folder, script_output};
    pub use crate::model::event::Event;
    pub use crate::model::request::{Caller, DELIVERIES, Request, Setting, SettingKey};
}

/// What builds ask of the command, which does their networking.
pub mod broker {
    pub use crate::format::broker::{BROKER_VARIABLE, Made, NamedFile, Order, Reply, Request};
}

/// The variables, and the values that override them.
pub mod settings {
    pub use crate::model::environment::{Environment, Mode};
    pub use crate::vendors::nvidia::gpus::GPU_VARIABLES;
}

/// What builds have stored, and the reader of its stages.
pub mod records {
    pub use crate::driver::reader::{IMPORTED_RUNS_NOTHING, Reader};
    pub use crate::driver::{IR_NEEDS_CLANG, log};
    pub use crate::format::build::{BuildRecord, Elsewhere, Listed, Place};
    pub use crate::format::fact::{Fact, Subject};
    pub use crate::format::indexes::{builds_in, lineage, units_of};
    pub use crate::format::rows::Stored;
    pub use crate::format::run::{Making, Run};
    pub use crate::format::stamp::{Stamp, is_retired};
    pub use crate::format::time::{millis_since_epoch, now};
    pub use crate::format::unit::{Artifact, BuiltWith, Unit};
    pub use crate::model::event::Outcome;
    pub use crate::model::options::LineTables;
    pub use crate::model::roots::{Roots, WORK, is_system_label, label, without_leading_dots, work_file};
    pub use crate::model::stage::Stage;
    pub use crate::model::step::Command;
    pub use crate::model::tag::{Tag, plain_name};
    pub use crate::routes::nvcc::whole::steps::PREPROCESS_NAME as WHOLE_PREPROCESSOR;
    pub use crate::vendors::cpu::analysis::LoopChoice;
    pub use crate::vendors::nvidia::images::resources_file;
}

/// Reading the text of a stage.
pub mod code {
    pub use crate::driver::dot;
    pub use crate::driver::listing::{has_listing, read_listing};
    pub use crate::model::flow;
    pub use crate::model::listing::{Function, Kind, Line, LineName, Listing, OPENCL_BODY, Position, own_position};
    pub use crate::model::sources::Sources;
    pub use crate::tools::gnu::preprocessed;
    pub use crate::tools::llvm::ir;
    pub use crate::tools::llvm::metadata::Metadata;
    pub use crate::vendors::amd::asm::is_amd as is_amd_asm;
    pub use crate::vendors::amd::bundle::MAGIC as BUNDLE_MAGIC;
    pub use crate::vendors::cpu::asm;
    pub use crate::vendors::nvidia::ptx;
}

/// The names of architectures.
pub mod targets {
    pub use crate::model::target::{Branch, HOST, branch_has, words_of};
    pub use crate::vendors::amd::arch::{Arch as AmdArch, is_amd};
    pub use crate::vendors::cpu::is_cpu;
    pub use crate::vendors::nvidia::arch::{Arch, DEFAULT_ARCH};
}

/// The compilers that kdump knows, and those that this machine has.
pub mod compilers {
    pub use crate::driver::registry::{ROUTES, VENDORS};
    pub use crate::driver::toolchains::{choose_compiler, cuda_compiler, cuda_compiler_version, is_choice};
    pub use crate::routes::Route;
    #[cfg(feature = "nvrtc")]
    pub use crate::routes::nvrtc::Installation as Nvrtc;
    pub use crate::tools::llvm::find::find as find_llvm;
    pub use crate::tools::probe::Prober;
    pub use crate::vendors::amd::rocm;
    pub use crate::vendors::nvidia::{PROGRAMS as TOOLKIT_PROGRAMS, toolkit};
}

/// The tables of nvcc's flags, and their reader.
pub mod flags {
    pub use crate::routes::nvcc::FLAG_VARIABLES;
    pub use crate::tools::flags::scan::{Argument, Dialect};
    pub use crate::tools::flags::{Flag, Form, Property, Table, Treatment};
    pub use crate::tools::gnu::flags::FLAGS as PREPROCESSOR_FLAGS;
    pub use crate::vendors::nvidia::flags::FLAGS as NVCC_FLAGS;
}

/// Text for people and for shells.
pub mod text {
    pub use crate::model::file_name::file_safe;
    pub use crate::model::shell;
    pub use crate::text::for_people::{duration, printable};
    pub use crate::text::{c_string, size, without_byte_order_mark};
}

/// Files and threads.
pub mod os {
    pub use crate::os::files::{replace, write_if_changed};
    pub use crate::os::interrupt::{Deferral, held_signal};
    pub use crate::os::paths::{RealPath, is_absolute, with_slashes};
    pub use crate::os::platform;
    pub use crate::os::process::replace_this_process;
    pub use crate::os::threads::{cores, in_parallel, locked};
}
