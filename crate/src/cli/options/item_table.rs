//! Flags that name an item table.

use std::path::PathBuf;

use clap::Args;

use crate::Result;
use crate::catalog::ItemTable;

#[derive(Args, Clone, Default)]
pub struct ItemTableFlags {
    /// A table of items: titles, and features such as categories. To train, the default is any beside the data
    #[arg(id = "items", long = "items", value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Its column of ids. With this, it is accepted however few ids match
    #[arg(long, value_name = "COLUMN", requires = "items")]
    items_id_column: Option<String>,
}

impl ItemTableFlags {
    pub fn read(&self) -> Result<Option<ItemTable>> {
        let Some(path) = &self.path else {
            return Ok(None);
        };
        let mut table = ItemTable::read(path)?;
        table.id_column = self.items_id_column.clone();
        Ok(Some(table))
    }
}
