//! Copies of the real tools that a test may change. They are made of links, so they cost little.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::tools::{built, copy, cuda, llvm_tool, write_script};

/// nvcc finds its toolkit from its real path. The tests change the other two.
const COPIED_FILES: [&str; 3] = ["nvcc", "nvcc.profile", "libdevice.10.bc"];
/// The large folders, which are linked as wholes.
const LINKED_FOLDERS: [&str; 4] = ["conda-meta", "include", "lib", "lib64"];
const LLVM_TOOLS: [&str; 3] = ["clang", "opt", "llc"];

/// Makes a toolkit with the same layout and content as the real one.
pub fn mirror_toolkit(to: &Path) {
    mirror(&cuda(), to);
}

pub fn mirror(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let original = entry.path();
        if original.is_symlink() || COPIED_FILES.contains(&name.as_str()) {
            copy(&original, &to.join(name));
        } else if original.is_dir() && !LINKED_FOLDERS.contains(&name.as_str()) {
            mirror(&original, &to.join(name));
        } else {
            symlink(original, to.join(name)).unwrap();
        }
    }
}

/// Makes `cuda`, a toolkit, and `llvm`, with links to clang, opt and llc.
pub fn make_plain(folder: &Path) {
    mirror_toolkit(&folder.join("cuda"));
    fs::create_dir(folder.join("llvm")).unwrap();
    for name in LLVM_TOOLS {
        symlink(llvm_tool(name), folder.join("llvm").join(name)).unwrap();
    }
}

/// The same with wrappers for cicc, ptxas, clang, opt and llc.
pub fn make_wrapped(folder: &Path) {
    mirror_toolkit(&folder.join("cuda"));
    for part in ["nvvm/bin/cicc", "bin/ptxas"] {
        wrap(&cuda().join(part), &folder.join("cuda").join(part));
    }
    for name in LLVM_TOOLS {
        wrap(&llvm_tool(name), &folder.join("llvm").join(name));
    }
}

/// A wrapper that sources the project's hook, if it has one.
fn wrap(real: &Path, wrapper: &Path) {
    let tool = wrapper.file_name().unwrap().display();
    let real = real.display();
    let body = format!(
        "tool={tool} real='{real}' probing=\n\
         case \" $* \" in *' --version '*|*' -### '*) probing=1 ;; esac\n\
         [ -f \"$HOME/hook\" ] && . \"$HOME/hook\"\n\
         exec \"$real\" \"$@\""
    );
    write_script(wrapper, &body);
}

/// The wrapped tools that all tests share.
pub fn wrapped() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        // Named after all that it is made from, so that test processes can share it.
        let recipe = format!("{} {} {}", include_str!("toolkits.rs"), cuda().display(), llvm_tool("clang").display());
        let folder = built().join(format!("wrapped-{}", kdump_cache::Hash::of(recipe.as_bytes()).short()));
        if !folder.exists() {
            let fresh = tempfile::tempdir_in(built()).unwrap();
            make_wrapped(fresh.path());
            let _ = fs::rename(fresh.path(), &folder);
        }
        folder
    })
}
