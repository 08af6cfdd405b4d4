//! The library's diagnostics as Python's exceptions and warnings, with settings named as keywords.

use std::fmt::Display;
use std::str::FromStr;

use cinecoder::{Diagnostic, DiagnosticKind, Error};
use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// For each diagnostic, whether it is a warning, and its text.
pub type Messages = Vec<(bool, String)>;

fn format_diagnostic(diagnostic: &Diagnostic) -> String {
    let is_about_query = matches!(
        diagnostic.setting_name(),
        Some("where" | "boost" | "max-per" | "genre" | "from-year" | "to-year")
    );
    diagnostic.format(|name, value| {
        let keyword = match name {
            "from" => "start_from".to_owned(),
            "genre" => "genres".to_owned(),
            "deny" => "exclude".to_owned(),
            "items" if is_about_query => "with_items".to_owned(),
            "items-id-column" => "items_id_column".to_owned(),
            name => name.trim_end_matches("-column").replace('-', "_"),
        };
        match value {
            Some("true") => format!("{keyword}=True"),
            Some("false") => format!("{keyword}=False"),
            Some(literal) if literal.parse::<f64>().is_ok() || literal.starts_with('"') => {
                format!("{keyword}={literal}")
            }
            Some(text) => format!("{keyword}={text:?}"),
            None => format!("`{keyword}`"),
        }
    })
}

pub fn format_diagnostics(diagnostics: &[Diagnostic]) -> Messages {
    let is_warning = |diagnostic: &Diagnostic| diagnostic.kind() == DiagnosticKind::Warning;
    diagnostics
        .iter()
        .map(|it| (is_warning(it), format_diagnostic(it)))
        .collect()
}

pub fn convert_error(error: Error) -> PyErr {
    let message = format_diagnostic(&error);
    match error.kind() {
        DiagnosticKind::Io(kind) => std::io::Error::new(kind, message).into(),
        DiagnosticKind::Lookup => PyKeyError::new_err(message),
        DiagnosticKind::Device | DiagnosticKind::Diverged => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// A converter for errors in the argument `name`.
pub fn reject_argument<E: Display>(name: &str) -> impl FnOnce(E) -> PyErr {
    move |cause| PyValueError::new_err(format!("invalid `{name}`: {cause}"))
}

/// The value of the keyword `name`, which arrives as text.
pub fn parse_keyword<T: FromStr<Err: Display>>(name: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|cause| {
        PyValueError::new_err(format!("invalid value {text:?} for `{name}`: {cause}"))
    })
}
