//! The kinds of test runner.

use super::Parser;

/// A task's log parser tells which it has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestFramework {
    Unittest,
    Sympy,
    Pytest,
}

impl TestFramework {
    pub fn of(parser: Parser) -> Self {
        match parser {
            Parser::Django => Self::Unittest,
            Parser::Sympy => Self::Sympy,
            _ => Self::Pytest,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unittest => "unittest",
            Self::Sympy => "sympy",
            Self::Pytest => "pytest",
        }
    }
}
