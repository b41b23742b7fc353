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
}

impl From<String> for Made {
    fn from(output: String) -> Self {
        Self { outputs: vec![output], ..Self::default() }
    }
}

impl Made {
    /// The failure of a step whose recorded arguments or inputs are not those that its action takes.
    pub fn misplanned() -> String {
        "does not know this step with these arguments".to_owned()
    }
}
