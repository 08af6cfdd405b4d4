//! Reporting the library's warnings to the page.

use cinecoder::{Diagnostic, DiagnosticKind};
use cinecoder_protocol::{Response, format_diagnostic};

use crate::host::post;

/// Posts a notice for each warning among `diagnostics`.
pub fn post_warnings(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        if diagnostic.kind() == DiagnosticKind::Warning {
            post(Response::Notice(format!(
                "Warning: {}.",
                format_diagnostic(diagnostic)
            )));
        }
    }
}
