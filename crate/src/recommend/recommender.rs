//! A model prepared for requests: ids in, ids out.

use std::sync::{Arc, OnceLock};

use burn::tensor::Tensor;

use super::affinity::GenreIndex;
use super::packed::PackedEmbeddings;
use super::query::Scored;
use super::ranking::RankedItem;
use super::scorer::{Scorer, ScoringTables};
use super::selection::SelectionCache;
use crate::catalog::{Catalog, ItemMetadata, ItemTable, TitleIndex};
use crate::data::Item;
use crate::{Diagnostic, Model, Result};

/// A model that takes and returns the user's own ids. It is cheap to clone, and threads can share
/// it. Ids that it does not know are skipped and reported.
///
/// ```
/// use cinecoder::{Dataset, Plan, Query, Recommender};
///
/// let data = Dataset::from_rows([("ann", "tea"), ("ann", "milk"), ("bo", "tea")])?;
/// let recommender = Recommender::new(Plan::new(&data, &[], None)?.train()?);
/// let answer = recommender.recommend(&["tea".into(), "jam".into()], &Query::top(5))?;
/// assert_eq!((answer.items[0].item.as_str(), answer.unknown[0].as_str()), ("milk", "jam"));
/// # Ok::<(), cinecoder::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recommender {
    pub(super) model: Arc<Model>,
    tables: Arc<ScoringTables>,
    pub(super) cache: Arc<ModelCache>,
    /// The model's own catalog.
    own_catalog: Arc<JoinedCatalog>,
    /// An item table that is newer than the model.
    item_table: Option<Arc<JoinedCatalog>>,
    /// Each item's title, from its first use on.
    titles: Arc<[OnceLock<Option<String>>]>,
    pub(super) selections: Arc<SelectionCache>,
}

/// What depends only on the model. Each is computed at its first use.
#[derive(Debug, Default)]
pub(super) struct ModelCache {
    pub(super) directions: OnceLock<Tensor<2>>,
    pub(super) title_index: OnceLock<Arc<TitleIndex>>,
    pub(super) genre_index: OnceLock<GenreIndex>,
}

/// A catalog, and the index of each of the model's items in it.
#[derive(Debug)]
pub(super) struct JoinedCatalog {
    pub(super) catalog: Arc<Catalog>,
    row_indices: OnceLock<Vec<Option<u32>>>,
}

impl JoinedCatalog {
    fn new(catalog: Arc<Catalog>) -> Arc<Self> {
        Arc::new(Self {
            catalog,
            row_indices: OnceLock::new(),
        })
    }

    /// The row of each item of `model`, in order.
    pub(super) fn iter_rows(&self, model: &Model) -> impl Iterator<Item = Option<&ItemMetadata>> {
        let indices = get_or_compute(&self.row_indices, || {
            let find_row = |item| Some(self.catalog.position(model.get_id(item))? as u32);
            model.items().map(find_row).collect()
        });
        indices
            .iter()
            .map(|index| index.map(|index| &self.catalog[index as usize]))
    }
}

/// The value of `cell`. `compute` runs outside the cell's lock, since it may use the thread pool,
/// which could run another request on this thread meanwhile.
pub(super) fn get_or_compute<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

impl Recommender {
    /// Prepares a model.
    pub fn new(model: impl Into<Arc<Model>>) -> Self {
        let model = model.into();
        Self {
            tables: Arc::new(ScoringTables::from_host_model(&model)),
            cache: Arc::default(),
            own_catalog: JoinedCatalog::new(model.vocabulary.catalog.clone()),
            item_table: None,
            selections: Arc::default(),
            titles: model.items().map(|_| OnceLock::new()).collect(),
            model,
        }
    }

    /// The same model, with an item table to filter by and to take titles from. Also returns a
    /// description of the join.
    pub fn with_items(&self, table: &ItemTable) -> Result<(Self, Vec<Diagnostic>)> {
        let model = &self.model;
        let (catalog, diagnostics) =
            table.join(model.items().len(), |id| model.find_item(id).is_some())?;
        Ok((self.with_catalog(Arc::new(catalog)), diagnostics))
    }

    fn with_catalog(&self, catalog: Arc<Catalog>) -> Self {
        Self {
            item_table: Some(JoinedCatalog::new(catalog)),
            titles: self.model.items().map(|_| OnceLock::new()).collect(),
            selections: Arc::default(),
            ..self.clone()
        }
    }

    /// A copy in which each item of the item table that the model has never seen is a cold-start
    /// item, if the model was trained with `features`. Item indices may change, so resolve histories
    /// afterwards.
    pub fn with_cold_start_items(&self) -> Result<Self> {
        let Some(table) = &self.item_table else {
            return Ok(self.clone());
        };
        Ok(
            match pollster::block_on(self.model.add_cold_start_items(&table.catalog))? {
                Some(model) => Self::new(model).with_catalog(table.catalog.clone()),
                None => self.clone(),
            },
        )
    }

    /// The rows of the item table, if there is one.
    pub fn get_item_table(&self) -> Option<&Catalog> {
        self.item_table.as_ref().map(|table| &*table.catalog)
    }

    /// Speeds up single requests and small batches, here and in every clone, at the cost of a second
    /// copy of the decoder's embeddings.
    pub fn pack_embeddings(&self) {
        if let Some(embeddings) = &self.tables.embeddings {
            get_or_compute(&self.tables.packed, || {
                PackedEmbeddings::from_tensor(embeddings)
            });
        }
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub(crate) fn get_scorer(&self) -> Scorer<'_> {
        Scorer {
            model: &self.model,
            tables: &self.tables,
        }
    }

    /// The item table, if there is one, and then the model's own catalog.
    pub(super) fn iter_catalogs(&self) -> impl Iterator<Item = &JoinedCatalog> {
        self.item_table
            .iter()
            .chain([&self.own_catalog])
            .map(Arc::as_ref)
    }

    /// Whether any item has a title.
    pub fn has_titles(&self) -> bool {
        self.iter_catalogs()
            .flat_map(|it| it.catalog.iter())
            .any(ItemMetadata::has_title)
    }

    /// An item's title, with any year.
    pub fn get_title(&self, item: Item) -> Option<&str> {
        let find_title = || {
            let mut rows = self
                .iter_catalogs()
                .filter_map(|it| it.catalog.get_metadata(self.model.get_id(item)));
            rows.find(|row| row.has_title()).map(ToString::to_string)
        };
        get_or_compute(self.titles.get(item.index())?, find_title).as_deref()
    }

    /// An item's title and year or, without a title, its id.
    pub fn get_name(&self, item: Item) -> &str {
        self.get_title(item).unwrap_or(self.model.get_id(item))
    }

    /// A list with ids and titles in place of indices.
    pub fn describe_items(&self, items: &[RankedItem]) -> Vec<Scored> {
        let get_id = |item: &Item| self.model.get_id(*item).to_owned();
        let describe = |entry: &RankedItem| Scored {
            item: get_id(&entry.item),
            score: entry.score,
            title: self.get_title(entry.item).map(String::from),
            cold_start: self.model.is_cold_start(entry.item),
            because: entry
                .because
                .as_ref()
                .map(|liked| liked.iter().map(get_id).collect()),
        };
        items.iter().map(describe).collect()
    }
}
