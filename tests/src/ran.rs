//! A finished command, and assertions on what it wrote.

use std::process::Output;

use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let ran = Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) };
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
        ran
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Standard output holds the text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no `{text}` in standard output:\n{}\nerrors:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Standard error holds the text.
    #[track_caller]
    pub fn reports(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in standard error:\n{}\noutput:\n{}",
            self.stderr,
            self.stdout
        );
        self
    }

    /// Neither stream holds the text.
    #[track_caller]
    pub fn omits(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "`{text}` is in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn reports_once(self, text: &str) -> Self {
        assert_eq!(self.stderr.matches(text).count(), 1, "`{text}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause} in:\n{}", self.stdout))
    }
}
