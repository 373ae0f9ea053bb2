//! The words that flags take for types of the layers below.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::report::format::Format;
use crate::task::BackendKind;
use crate::workflow::audit::wider::Reach;

impl ValueEnum for BackendKind {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Wasm, Self::Oci]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

impl ValueEnum for Reach {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Neighbours, Self::All]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Neighbours => PossibleValue::new("neighbours")
                .alias("neighbors")
                .help("The test files nearest to what the patch changes"),
            Self::All => PossibleValue::new("all").help("Every test file of the repository"),
        })
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Terminal => PossibleValue::new("terminal").help("Plain text (.txt)"),
            Self::Json => PossibleValue::new("json").help("Every figure and every result, on one line (.json)"),
            Self::Markdown => {
                PossibleValue::new("markdown").alias("md").help("For a CI summary or a pull request (.md)")
            }
            Self::Junit => PossibleValue::new("junit").help("One test case for each answer (.xml)"),
            Self::Csv => PossibleValue::new("csv").help("One row for each answer (.csv)"),
            Self::Html => PossibleValue::new("html").help("One self-contained page, with patches and logs (.html)"),
        })
    }
}

/// What `--backend` takes.
#[derive(Clone, Copy, ValueEnum)]
pub enum BackendChoice {
    Auto,
    Wasm,
    Oci,
}

impl From<BackendChoice> for Option<BackendKind> {
    fn from(choice: BackendChoice) -> Self {
        match choice {
            BackendChoice::Auto => None,
            BackendChoice::Wasm => Some(BackendKind::Wasm),
            BackendChoice::Oci => Some(BackendKind::Oci),
        }
    }
}
