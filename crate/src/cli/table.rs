//! Rows of cells, in aligned columns.

use std::fmt;

use crate::report::Score;

#[derive(Default)]
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn add_row<T: ToString>(
        &mut self,
        label: impl ToString,
        cells: impl IntoIterator<Item = T>,
    ) {
        let mut row = vec![label.to_string()];
        row.extend(cells.into_iter().map(|cell| cell.to_string()));
        self.0.push(row);
    }

    /// A model's score beside its baseline's.
    pub fn from_scores(heading: &str, model: &Score, baseline: &Score) -> Self {
        let mut table = Self::default();
        table.add_row(
            heading,
            model.list_metrics().into_iter().map(|(name, _)| name),
        );
        table.add_score("autoencoder", model);
        table.add_score(baseline.baseline_name(), baseline);
        table
    }

    pub fn add_score(&mut self, name: &str, score: &Score) {
        let metrics = score.list_metrics().into_iter();
        self.add_row(name, metrics.map(|(_, value)| format!("{value:.4}")));
    }

    /// A column's width, and whether it is mostly numbers, which stand to the right.
    fn measure_column(&self, column: usize) -> (usize, bool) {
        let cells: Vec<_> = self.0.iter().filter_map(|row| row.get(column)).collect();
        let is_number = |cell: &str| {
            cell.trim_end_matches(['x', '%'])
                .replace(',', "")
                .parse::<f64>()
                .is_ok()
        };
        let width = cells
            .iter()
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0);
        let numbers = cells.iter().filter(|cell| is_number(cell)).count();
        (width, 2 * numbers > cells.len())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.0.iter().map(Vec::len).max().unwrap_or(0);
        let layouts: Vec<_> = (0..columns)
            .map(|column| self.measure_column(column))
            .collect();
        let mut lines = Vec::new();
        for row in &self.0 {
            let mut line = String::new();
            for (cell, &(width, is_numeric)) in row.iter().zip(&layouts) {
                line += &if is_numeric {
                    format!("  {cell:>width$}")
                } else {
                    format!("  {cell:<width$}")
                };
            }
            lines.push(line.trim_end().to_owned());
        }
        f.write_str(&lines.join("\n"))
    }
}
