//! Results on standard output, and notes on standard error.

use std::borrow::Borrow;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;

use crate::text::TerminalSafeWriter;
use crate::{Diagnostic, DiagnosticKind};

/// Whether standard output carries a file that was asked for, and so must carry nothing else.
static IS_OUTPUT_RESERVED: AtomicBool = AtomicBool::new(false);

/// From now on, results go to standard error.
pub fn reserve_standard_output() {
    IS_OUTPUT_RESERVED.store(true, Relaxed);
}

/// Prints a line of the result.
pub fn print_result(text: impl Display) -> Result<()> {
    let line = format!("{text}\n");
    if IS_OUTPUT_RESERVED.load(Relaxed) {
        return Ok(TerminalSafeWriter::new(io::stderr()).write_all(line.as_bytes())?);
    }
    Ok(TerminalSafeWriter::new(io::stdout()).write_all(line.as_bytes())?)
}

/// Prints a line to standard error. If that is closed, the command continues.
pub fn print_note(text: impl Display) {
    let _ = TerminalSafeWriter::new(io::stderr()).write_all(format!("{text}\n").as_bytes());
}

/// A diagnostic's text, with its settings as flags.
pub fn format_diagnostic(diagnostic: &Diagnostic) -> String {
    diagnostic.format(|name, value| {
        let dashes = if name.len() == 1 { "-" } else { "--" };
        match value {
            Some(value) => format!("{dashes}{name} {value}"),
            None => format!("{dashes}{name}"),
        }
    })
}

/// An error and its causes, on one line.
pub fn format_error(error: &anyhow::Error) -> String {
    let format_cause = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref()
            .map_or_else(|| cause.to_string(), format_diagnostic)
    };
    error
        .chain()
        .map(format_cause)
        .collect::<Vec<_>>()
        .join(": ")
}

pub fn print_warning(text: impl Display) {
    print_note(format!("warning: {text}"));
}

pub fn print_diagnostic(diagnostic: &Diagnostic) {
    match diagnostic.kind() {
        DiagnosticKind::Note => print_note(format_diagnostic(diagnostic)),
        _ => print_warning(format_diagnostic(diagnostic)),
    }
}

pub fn print_diagnostics(diagnostics: impl IntoIterator<Item = impl Borrow<Diagnostic>>) {
    for diagnostic in diagnostics {
        print_diagnostic(diagnostic.borrow());
    }
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print_result(format!("{value:#}"))
}

/// The fields of several JSON objects in one.
pub fn merge_objects(parts: impl IntoIterator<Item = serde_json::Value>) -> serde_json::Value {
    let objects = parts
        .into_iter()
        .filter_map(|part| part.as_object().cloned());
    objects.flatten().collect()
}

/// The kind of the I/O error that caused `error`, if one did.
pub fn find_io_error_kind(error: &anyhow::Error) -> Option<io::ErrorKind> {
    if let Some(DiagnosticKind::Io(kind)) = error.downcast_ref().map(Diagnostic::kind) {
        return Some(kind);
    }
    if let Some(csv::ErrorKind::Io(cause)) = error.downcast_ref().map(csv::Error::kind) {
        return Some(cause.kind());
    }
    error
        .chain()
        .find_map(|cause| cause.downcast_ref().map(io::Error::kind))
}

/// Whether the reader of the output, such as `head`, has closed it.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    find_io_error_kind(error) == Some(io::ErrorKind::BrokenPipe)
}
