//! Getting a request ready to be built.

use super::{registry, sources, toolchains};
use crate::Result;
use crate::model::environment::Environment;
use crate::model::request::{Request, Source};

/// A request with its sources. Their folders are walked only here.
pub struct Prepared {
    pub request: Request,
    pub sources: Vec<Source>,
    /// The variables by which routes have completed the request.
    pub variables: Vec<String>,
}

impl Prepared {
    /// The routes that its sources may take add what they need to the request.
    pub fn new(request: Request, environment: &Environment) -> Result<Self> {
        let mut prepared = Self::unchanged(request, environment)?;
        for language in registry::languages() {
            if prepared.sources.iter().any(|source| source.language == language) {
                for route in toolchains::candidates(language, &prepared.request, environment)? {
                    prepared.variables.extend((route.complete_request)(&mut prepared.request, language, environment)?);
                }
            }
        }
        Ok(prepared)
    }

    /// For a recorded request, which is complete already, or for one that will not be compiled.
    pub fn unchanged(request: Request, environment: &Environment) -> Result<Self> {
        let sources = sources::find(&request, environment)?;
        Ok(Self { request, sources, variables: Vec::new() })
    }
}
