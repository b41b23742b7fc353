//! Loading NVRTC into this process, and calling it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Mutex;

use super::{INCLUDE, NAME_EXPRESSION, PRE_INCLUDE, PROGRAM_NAME, operands, workers};
use crate::Result;
use crate::error::{At, bail, error, utf8};
use crate::model::action::{Called, Uncacheable};
use crate::model::lowered_names;
use crate::model::roots::Roots;
use crate::model::step::{Command, Step};
use crate::os::identity::Identity;
use crate::os::paths::RealPath;
use crate::os::shared_library::SharedLibrary;
use crate::os::threads::locked;
use crate::text::without_byte_order_mark;

/// NVRTC has no such option for all its warnings, so kdump judges its log.
pub const WARNINGS_AS_ERRORS: &str = "-Werror";
/// The results that say that it could not compile, and no more: for a bad option, and for bad code.
const REFUSALS: [c_int; 2] = [5, 6];

type Program = *mut c_void;
type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// The functions of `nvrtc.h`. Each gives 0 if it succeeds.
#[derive(Clone, Copy)]
struct Functions {
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    add_name_expression: unsafe extern "C" fn(Program, *const c_char) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    lowered_name: unsafe extern "C" fn(Program, *const c_char, *mut *const c_char) -> c_int,
    log: (GetSize, GetBytes),
    ptx: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
}

/// What one compile is given.
struct Order {
    text: CString,
    name: CString,
    options: Vec<CString>,
    name_expressions: Vec<CString>,
}

/// What it gives back. The code is empty after a failure.
struct Made {
    result: c_int,
    log: String,
    ptx: Vec<u8>,
    cubin: Vec<u8>,
}

/// The step's first two outputs are the PTX and the cubin.
pub fn compile(step: &Step, roots: &Roots) -> Result<Called> {
    let functions = load(step.tool_files())?;
    // NVRTC takes relative paths from the folder of the whole process, which another thread may even change.
    let is_in_package = || std::env::current_dir().is_ok_and(|here| is_same_folder(&here, &roots.package));
    let was_in_package = is_in_package();
    let path = roots.locate(&step.command.args[0]);
    let text = std::fs::read(&path).at("read", &path)?;
    let Some(order) = Order::of(&step.command, &text, roots, was_in_package) else {
        return Ok(Called {
            printed: "error: the source holds a NUL, which NVRTC cannot take\n".into(),
            ..Called::default()
        });
    };
    // SAFETY: the functions are those of a library that stays loaded.
    let Made { result, mut log, ptx, cubin } = workers::run(move || unsafe { functions.run(&order) })?;

    if result != 0 && !REFUSALS.contains(&result) {
        log += &format!("NVRTC gave the error code {result}\n");
    }
    let is_strict = step.command.args.iter().any(|arg| arg == WARNINGS_AS_ERRORS);
    let has_warned = log.contains("): warning") || log.contains("ptxas warning");
    let is_elsewhere = !was_in_package || !is_in_package();
    Ok(Called {
        has_succeeded: result == 0 && !(is_strict && has_warned),
        printed: log,
        files: step.outputs.iter().map(|output| output.file.clone()).zip([ptx, cubin]).collect(),
        uncacheable: is_elsewhere.then(|| Uncacheable::because("the current folder was not the package's")),
    })
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one == other || other.real_path().is_ok_and(|real| real == one)
}

/// Whether an argument is there for the key and the log, and is no option of NVRTC's.
fn is_kdump_s_own(arg: &str) -> bool {
    arg == WARNINGS_AS_ERRORS || arg.starts_with(PROGRAM_NAME) || arg.starts_with(NAME_EXPRESSION)
}

impl Order {
    /// `None` if there is a NUL in it.
    fn of(command: &Command, text: &[u8], roots: &Roots, is_in_package: bool) -> Option<Self> {
        let path_of = |portable: &str| match is_in_package {
            true => roots.resolve(portable),
            false => roots.locate(portable).to_string_lossy().into_owned(),
        };
        let mut options = Vec::new();
        for arg in &command.args[1..] {
            if let Some(start) = [INCLUDE, PRE_INCLUDE].iter().find(|start| arg.starts_with(**start)) {
                options.push(format!("{start}{}", path_of(&arg[start.len()..])));
            } else if !is_kdump_s_own(arg) {
                options.push(roots.resolve(arg));
            }
        }
        let name = operands(command, PROGRAM_NAME).next().map_or_else(|| path_of(&command.args[0]), str::to_owned);
        Some(Self {
            text: CString::new(without_byte_order_mark(text)).ok()?,
            name: CString::new(name).ok()?,
            options: options.into_iter().map(|option| CString::new(option).ok()).collect::<Option<_>>()?,
            name_expressions: operands(command, NAME_EXPRESSION)
                .map(|text| CString::new(text).ok())
                .collect::<Option<_>>()?,
        })
    }
}

/// `files` are the library and then its built-in functions. Neither is ever unloaded.
fn load(files: &[PathBuf]) -> Result<Functions> {
    /// Each library's files, with their identities when they were loaded.
    type Loaded = (Vec<(PathBuf, Option<Identity>)>, Functions);
    static LOADED: Mutex<Vec<Loaded>> = Mutex::new(Vec::new());

    let now: Vec<_> = files.iter().map(|file| (file.clone(), Identity::of(file))).collect();
    let mut loaded = locked(&LOADED);
    if let Some((then, functions)) = loaded.iter().find(|(then, _)| then[0].0 == files[0]) {
        // The key has what is on the disk, and the code would be that of what is in memory.
        if *then != now {
            bail!("{} has changed since this process loaded it; start the program again", files[0].display());
        }
        return Ok(*functions);
    }
    // NVRTC asks for its built-in functions by name, and so gets those that are loaded already.
    open(&files[1])?;
    // SAFETY: the library is NVRTC.
    let functions = unsafe { Functions::of(&open(&files[0])?) };
    let functions = functions.ok_or_else(|| error!("{} lacks functions that NVRTC has", files[0].display()))?;
    loaded.push((now, functions));
    Ok(functions)
}

fn open(file: &Path) -> Result<SharedLibrary> {
    // SAFETY: these are NVIDIA's libraries, whose initializers are sound.
    let library = CString::new(utf8(file)?).ok().and_then(|name| unsafe { SharedLibrary::open(&name) });
    library.ok_or_else(|| error!("cannot load {}; it may be damaged, or for another system", file.display()))
}

impl Functions {
    /// # Safety
    ///
    /// The library's functions of these names must have the types that `nvrtc.h` gives them.
    unsafe fn of(library: &SharedLibrary) -> Option<Self> {
        /// `F` must be the type of a pointer to that function.
        unsafe fn function<F>(library: &SharedLibrary, name: &CStr) -> Option<F> {
            // SAFETY: a function's address is its pointer.
            Some(unsafe { std::mem::transmute_copy(&library.symbol(name)?) })
        }
        // SAFETY: the caller vouches for the types.
        unsafe {
            Some(Self {
                create: function(library, c"nvrtcCreateProgram")?,
                destroy: function(library, c"nvrtcDestroyProgram")?,
                add_name_expression: function(library, c"nvrtcAddNameExpression")?,
                compile: function(library, c"nvrtcCompileProgram")?,
                lowered_name: function(library, c"nvrtcGetLoweredName")?,
                log: (function(library, c"nvrtcGetProgramLogSize")?, function(library, c"nvrtcGetProgramLog")?),
                ptx: (function(library, c"nvrtcGetPTXSize")?, function(library, c"nvrtcGetPTX")?),
                cubin: (function(library, c"nvrtcGetCUBINSize")?, function(library, c"nvrtcGetCUBIN")?),
            })
        }
    }

    /// # Safety
    ///
    /// The functions' library must still be loaded.
    unsafe fn run(&self, order: &Order) -> Made {
        let options: Vec<_> = order.options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: every text ends in a NUL and outlives the program, which is used only between its creation and its end.
        unsafe {
            let (text, name) = (order.text.as_ptr(), order.name.as_ptr());
            let result = (self.create)(&raw mut program, text, name, 0, ptr::null(), ptr::null());
            if result != 0 {
                return Made { result, log: String::new(), ptx: Vec::new(), cubin: Vec::new() };
            }
            for expression in &order.name_expressions {
                (self.add_name_expression)(program, expression.as_ptr());
            }
            let result = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let log = String::from_utf8_lossy(&text_of(program, self.log)).into_owned();
            let mut made = Made { result, log, ptx: text_of(program, self.ptx), cubin: bytes_of(program, self.cubin) };
            for expression in &order.name_expressions {
                let mut lowered = ptr::null();
                if (self.lowered_name)(program, expression.as_ptr(), &raw mut lowered) == 0 && !lowered.is_null() {
                    let lowered = CStr::from_ptr(lowered).to_string_lossy();
                    made.ptx.extend(lowered_names::comment(&expression.to_string_lossy(), &lowered).bytes());
                }
            }
            (self.destroy)(&raw mut program);
            made
        }
    }
}

/// # Safety
///
/// The functions must be a pair of NVRTC's, and the program must be alive.
unsafe fn bytes_of(program: Program, (get_size, get_bytes): (GetSize, GetBytes)) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: NVRTC writes as many bytes as it has said.
    unsafe {
        if get_size(program, &raw mut size) != 0 || size == 0 {
            return Vec::new();
        }
        let mut bytes = vec![0; size];
        if get_bytes(program, bytes.as_mut_ptr()) == 0 { bytes } else { Vec::new() }
    }
}

/// The same, without the NUL at its end.
unsafe fn text_of(program: Program, functions: (GetSize, GetBytes)) -> Vec<u8> {
    // SAFETY: the caller vouches for both.
    let mut text = unsafe { bytes_of(program, functions) };
    text.pop_if(|last| *last == 0);
    text
}
