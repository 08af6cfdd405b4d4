//! Structured errors and warnings. Each interface formats them with its own names for settings.

use std::fmt::{self, Display};

/// The result of a fallible operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Diagnostic`] that ended an operation.
pub type Error = Diagnostic;

/// The category of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiagnosticKind {
    /// A file could not be opened, read or written.
    Io(std::io::ErrorKind),
    /// A file, a frame or a request is invalid, or cannot serve the operation.
    Input,
    /// A setting is unknown, out of range or in conflict with another.
    Setting,
    /// An id or a title matches no item, or several.
    Lookup,
    /// The device is missing, too small or was lost.
    Device,
    /// The loss or a weight is not finite.
    Diverged,
    /// The operation succeeded, but skipped or assumed something that may change its result.
    Warning,
    /// The operation succeeded, and this describes how.
    Note,
}

/// One span of a hint.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Span {
    Text(String),
    Setting { name: String, value: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fields {
    kind: DiagnosticKind,
    file: Option<String>,
    line: Option<usize>,
    setting: Option<String>,
    message: String,
    hint: Vec<Span>,
}

/// An error, a warning or a note: its kind, its location, a message, and a hint that names settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Fields>);

impl Diagnostic {
    /// A diagnostic with no location and no hint.
    pub fn new(kind: DiagnosticKind, message: impl ToString) -> Self {
        Self(Box::new(Fields {
            kind,
            file: None,
            line: None,
            setting: None,
            message: message.to_string(),
            hint: Vec::new(),
        }))
    }

    /// Invalid input.
    pub fn input(message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Input, message)
    }

    /// Invalid input in `file`.
    pub fn file(file: impl ToString, message: impl ToString) -> Self {
        Self::input(message).in_file(file)
    }

    /// An invalid use of the setting `name`.
    pub fn setting(name: &str, message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Setting, message).for_setting(name)
    }

    /// A warning.
    pub fn warning(message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Warning, message)
    }

    /// A note.
    pub fn note(message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Note, message)
    }

    /// A converter for I/O errors on `file`.
    pub fn io(file: impl ToString) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::new(DiagnosticKind::Io(cause.kind()), cause).in_file(file)
    }

    #[cfg(feature = "engine")]
    pub(crate) fn lookup(message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Lookup, message)
    }

    #[cfg(feature = "engine")]
    pub(crate) fn device(message: impl ToString) -> Self {
        Self::new(DiagnosticKind::Device, message)
    }

    #[cfg(feature = "engine")]
    pub(crate) fn diverged() -> Self {
        let message = "training diverged: the loss or the weights are no longer finite";
        Self::new(DiagnosticKind::Diverged, message).with_hint("lower `rate`")
    }

    /// Sets the file, unless one is set.
    pub fn in_file(mut self, file: impl ToString) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// Sets the line, counted from 1.
    pub fn at_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Sets the setting that the message is about.
    pub fn for_setting(mut self, name: &str) -> Self {
        self.0.setting = Some(name.to_owned());
        self
    }

    /// Sets the hint. In `template`, `` `name` `` and `` `name=value` `` denote a setting.
    pub fn with_hint(self, template: &'static str) -> Self {
        self.with_hint_values(template, &[])
    }

    /// [`Diagnostic::with_hint`], with each `{}` replaced by the next of `values`. The values are
    /// inserted after the template is parsed, so user text is never taken for a setting.
    pub fn with_hint_values(mut self, template: &'static str, values: &[&dyn Display]) -> Self {
        let mut values = values.iter();
        let mut interpolate = |text: &str| {
            let mut literals = text.split("{}");
            let mut result = literals.next().unwrap_or_default().to_owned();
            for (literal, value) in literals.zip(&mut values) {
                result += &format!("{value}{literal}");
            }
            result
        };
        let parse_span = |(index, text): (usize, &str)| match text.split_once('=') {
            _ if index % 2 == 0 => Span::Text(interpolate(text)),
            Some((name, value)) => Span::Setting {
                name: interpolate(name),
                value: Some(interpolate(value)),
            },
            None => Span::Setting {
                name: interpolate(text),
                value: None,
            },
        };
        self.0.hint = template.split('`').enumerate().map(parse_span).collect();
        self
    }

    /// Removes the hint, for an interface that does not offer the settings that it names.
    pub fn without_hint(mut self) -> Self {
        self.0.hint.clear();
        self
    }

    /// Its category.
    pub fn kind(&self) -> DiagnosticKind {
        self.0.kind
    }

    /// The line that it refers to.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// The setting that the message is about.
    pub fn setting_name(&self) -> Option<&str> {
        self.0.setting.as_deref()
    }

    /// Whether the hint names any setting.
    pub fn hint_names_setting(&self) -> bool {
        let is_setting = |span: &Span| matches!(span, Span::Setting { .. });
        self.0.hint.iter().any(is_setting)
    }

    /// The whole text. `format_setting` receives a setting's name and value, and returns the flag,
    /// keyword or field that an interface uses for it.
    ///
    /// ```
    /// let error = cinecoder::Error::input("0 is ambiguous").with_hint("pass `unrated=0`");
    /// let format_flag = |name: &str, value: Option<&str>| format!("--{name} {}", value.unwrap());
    /// assert_eq!(error.format(format_flag), "0 is ambiguous; pass --unrated 0");
    /// ```
    pub fn format(&self, format_setting: impl Fn(&str, Option<&str>) -> String) -> String {
        let fields = &*self.0;
        let mut text = match (&fields.file, fields.line) {
            (Some(file), Some(line)) => format!("{file}, line {line}: "),
            (Some(file), None) => format!("{file}: "),
            (None, _) => String::new(),
        };
        if let Some(name) = &fields.setting {
            text += &format!("{}: ", format_setting(name, None));
        }
        text += &fields.message;
        if !fields.hint.is_empty() {
            text += "; ";
        }
        for span in &fields.hint {
            match span {
                Span::Text(literal) => text += literal,
                Span::Setting { name, value } => text += &format_setting(name, value.as_deref()),
            }
        }
        text
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format(|name, value| match value {
            Some(value) => format!("`{name}={value}`"),
            None => format!("`{name}`"),
        }))
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_text_is_never_formatted_as_a_setting() {
        let error = Error::file("a`rate`.csv", "has the column `seed`")
            .at_line(3)
            .with_hint_values("pass `value-column={}` for {}", &[&"`x`={}", &"`y`"]);
        assert_eq!(
            error.format(|name, value| format!("--{name} {}", value.unwrap_or_default())),
            "a`rate`.csv, line 3: has the column `seed`; pass --value-column `x`={} for `y`"
        );
    }
}
