//! Ending a tool together with all that it has started. A terminal signals them all, but `kill` and CI runners may
//! signal only kdump.

#[cfg(unix)]
pub use unix::ProcessTree;
#[cfg(windows)]
pub use windows::ProcessTree;

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, ExitStatus};

    use libc::pid_t;

    pub struct ProcessTree(pid_t);

    impl ProcessTree {
        pub fn of(child: Child) -> Self {
            Self(child.id() as pid_t)
        }

        /// Once its first process has ended, gives that one's status and the most memory that any of them held.
        pub fn try_wait(&mut self) -> io::Result<Option<(ExitStatus, u64)>> {
            let mut status = 0;
            // SAFETY: a zeroed `rusage` is valid, both pointers outlive the call, and the child has not been waited for.
            let (ended, usage) = unsafe {
                let mut usage: libc::rusage = std::mem::zeroed();
                (libc::wait4(self.0, &mut status, libc::WNOHANG, &mut usage), usage)
            };
            let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
            match ended {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(None),
                _ => Ok(Some((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * unit))),
            }
        }

        pub fn kill(&mut self) {
            kill_with_descendants(self.0);
        }
    }

    fn kill_with_descendants(process: pid_t) {
        // SAFETY: sending a signal touches no memory. A stopped process starts and reaps no more children.
        unsafe { libc::kill(process, libc::SIGSTOP) };
        for child in children_of(process) {
            kill_with_descendants(child);
        }
        // SAFETY: as above.
        unsafe { libc::kill(process, libc::SIGKILL) };
    }

    #[cfg(target_os = "macos")]
    fn children_of(process: pid_t) -> Vec<pid_t> {
        let mut children: Vec<pid_t> = vec![0; 1024];
        // SAFETY: the call writes no more than the buffer's size in bytes.
        unsafe { libc::proc_listchildpids(process, children.as_mut_ptr().cast(), size_of_val(&*children) as i32) };
        children.retain(|&child| child > 0);
        children
    }

    #[cfg(not(target_os = "macos"))]
    fn children_of(process: pid_t) -> Vec<pid_t> {
        let Ok(entries) = std::fs::read_dir("/proc") else { return Vec::new() };
        let all = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        all.filter(|&other| parent_of(other) == Some(process)).collect()
    }

    #[cfg(not(target_os = "macos"))]
    fn parent_of(process: pid_t) -> Option<pid_t> {
        // The parent is the second field after the name, which stands in brackets and may hold spaces.
        let status = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        let (_, fields) = status.rsplit_once(") ")?;
        fields.split(' ').nth(1)?.parse().ok()
    }
}

#[cfg(windows)]
mod windows {
    use std::io;
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
    use std::process::{Child, ExitStatus};
    use std::ptr::{null, null_mut};

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION as Limits, JobObjectExtendedLimitInformation, QueryInformationJobObject,
        SetInformationJobObject, TerminateJobObject,
    };

    const LIMITS_SIZE: u32 = size_of::<Limits>() as u32;

    /// Its processes are in a job, which the system ends even if kdump is killed.
    pub struct ProcessTree {
        child: Child,
        job: Option<Job>,
    }

    impl ProcessTree {
        pub fn of(child: Child) -> Self {
            Self { job: Job::holding(&child), child }
        }

        /// Once its first process has ended, gives that one's status and the most memory that any of them held.
        pub fn try_wait(&mut self) -> io::Result<Option<(ExitStatus, u64)>> {
            let Some(status) = self.child.try_wait()? else { return Ok(None) };
            let Some(job) = &self.job else { return Ok(Some((status, 0))) };
            // A tool may leave a server behind that others use, as cl does for its PDB files.
            job.set_limits(0);
            Ok(Some((status, job.peak_bytes())))
        }

        pub fn kill(&mut self) {
            if let Some(job) = &self.job {
                // SAFETY: the handle is open.
                unsafe { TerminateJobObject(job.0.as_raw_handle(), 1) };
            }
            let _ = self.child.kill();
        }
    }

    struct Job(OwnedHandle);

    impl Job {
        fn holding(child: &Child) -> Option<Self> {
            // SAFETY: both arguments may be null, and nothing else owns the new handle.
            let handle = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
            let job = Self(handle.try_into().ok()?);
            job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
            // SAFETY: both handles are open.
            let is_assigned = unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), child.as_raw_handle()) } != 0;
            is_assigned.then_some(job)
        }

        fn set_limits(&self, flags: u32) {
            let mut limits = Limits::default();
            limits.BasicLimitInformation.LimitFlags = flags;
            let place = (&raw const limits).cast();
            // SAFETY: the handle is open, and the pointer leads to a value of that class and size.
            unsafe {
                SetInformationJobObject(self.0.as_raw_handle(), JobObjectExtendedLimitInformation, place, LIMITS_SIZE)
            };
        }

        fn peak_bytes(&self) -> u64 {
            let mut limits = Limits::default();
            let place = (&raw mut limits).cast();
            let class = JobObjectExtendedLimitInformation;
            // SAFETY: as above. If the call fails, the figure stays zero.
            unsafe { QueryInformationJobObject(self.0.as_raw_handle(), class, place, LIMITS_SIZE, null_mut()) };
            limits.PeakProcessMemoryUsed as u64
        }
    }
}
