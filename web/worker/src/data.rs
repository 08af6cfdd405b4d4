//! The data that is trained on, cut down to fit a browser.

use cinecoder::catalog::ItemTable;
use cinecoder::text::format_thousands;
use cinecoder::{Dataset, DiagnosticKind, Result};
use cinecoder_protocol::{DataFiles, format_diagnostic};

use crate::host;

/// Larger data is subsampled, to what one thread trains on in well under a minute.
const MAX_PAIRS: usize = 1_500_000;
const MAX_ITEMS: usize = 30_000;

pub struct Data {
    pub set: Dataset,
    pub name: String,
    /// Its size, and how it was read.
    pub description: String,
    /// Whether the visitor brought it.
    pub is_own: bool,
}

fn format_size(set: &Dataset) -> String {
    let [pairs, users, items] =
        [set.matrix.nonzero_count(), set.users.len(), set.items.len()].map(format_thousands);
    format!(
        "{pairs} {} by {users} people of {items} films",
        set.feedback().values
    )
}

impl Data {
    pub async fn read(files: &DataFiles, is_own: bool) -> Result<Self> {
        let name = &files.ratings.name;
        let bytes = host::read(&files.ratings).await?;
        let mut set = Dataset::from_bytes(name, &bytes, &Default::default())?;
        drop(bytes);
        if let Some(titles) = &files.titles {
            let table = ItemTable::from_bytes(&titles.name, &host::read(titles).await?)?;
            set = set.with_items(&table)?;
        }
        let mut size = format_size(&set);
        let mut diagnostics = std::mem::take(&mut set.diagnostics);
        // Crawlers are removed first, so that they do not count towards the limits.
        if let Some((without_crawlers, warning)) = set.remove_crawlers() {
            set = without_crawlers;
            diagnostics.push(warning);
        }
        let pairs = set.matrix.nonzero_count();
        if set.matrix.nonzero_count() > MAX_PAIRS {
            let users =
                set.users.len() as f64 * MAX_PAIRS as f64 / set.matrix.nonzero_count() as f64;
            set = set.subsample(users.ceil() as usize, 1);
        }
        if set.items.len() > MAX_ITEMS {
            set = set.with_top_items(MAX_ITEMS);
        }
        if set.matrix.nonzero_count() < pairs {
            size += &format!(", subsampled to {} to fit a browser", format_size(&set));
        }
        let mut description = format!("{name}: {size} ({}).", set.feedback());
        for note in diagnostics
            .iter()
            .filter(|it| it.kind() == DiagnosticKind::Note)
        {
            description += &format!(" {}.", format_diagnostic(note));
        }
        set.diagnostics = diagnostics;
        Ok(Self {
            set,
            name: name.to_owned(),
            description,
            is_own,
        })
    }
}
