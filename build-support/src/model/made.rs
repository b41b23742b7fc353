//! The result of a step that kdump performs itself.

/// An error completes the sentence "kdump …".
pub type Transformed = Result<Made, String>;

#[derive(Default)]
pub struct Made {
    /// The content of the step's outputs, in their order.
    pub outputs: Vec<String>,
    /// The files that no plan could name beforehand, each with its content.
    pub further_files: Vec<(String, String)>,
    pub messages: String,
    /// What the step decided and why. Only `why` and the log show it.
    pub remark: Option<String>,
}

impl From<String> for Made {
    fn from(output: String) -> Self {
        Self { outputs: vec![output], ..Self::default() }
    }
}

impl Made {
    /// The transformation that gives its one input another name.
    pub fn copy(_: &[String], inputs: &[&str]) -> Transformed {
        let [text] = inputs else { return Err(Self::misplanned()) };
        Ok(Self::from((*text).to_owned()))
    }

    /// Adds the remark that an incremental build does not split the file.
    pub fn compiled_whole(self, reason: &str) -> Self {
        Self { remark: Some(format!("it is compiled whole, because {reason}")), ..self }
    }

    /// The failure of a step whose recorded arguments or inputs are not those that its action takes.
    pub fn misplanned() -> String {
        "does not know this step with these arguments".to_owned()
    }
}
