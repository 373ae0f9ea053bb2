//! The one error type. A message names the file, the place and the remedy.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage or bad input, which only the user can mend.
    #[error("{0}")]
    Input(String),
    /// Trouble on our side or the machine's, which a rerun may not meet again.
    #[error("{0}")]
    Harness(String),
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    pub fn harness(message: impl Display) -> Self {
        Self::Harness(message.to_string())
    }
}

/// `fs_err` puts the path in the message, so plain `?` is enough for file operations.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::harness(error)
    }
}

/// Turns any failure into a harness error that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|error| Error::Harness(format!("{doing}: {error:#}")))
    }
}
