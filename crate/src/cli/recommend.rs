//! `cinecoder recommend`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::describe;
use super::options::{QueryFlags, ReadFlags, parse_finite, read_item_list, search_item};
use super::print::{print_diagnostics, print_note, print_result, print_warning};
use super::rows::{Destination, Field, ListLayout, Rows};
use crate::catalog::{Entry, ItemMetadata};
use crate::personal::{Collection, Standing};
use crate::recommend::{Answer, Event, Histories, RankedItem, Scored, Source};
use crate::text::format_thousands;
use crate::{Error, Query, Recommender};

/// The most entries of a personal export that are named as unknown.
const MAX_LISTED_UNKNOWN: usize = 20;

/// Recommend items for one history or for many
#[derive(Args)]
#[command(after_help = "Examples:
  cinecoder recommend films.safetensors --like \"The Matrix\" 1214 --dislike Titanic --why
  cinecoder recommend films.safetensors --history imdb-ratings.csv --genre Horror --from-year 1990
  cinecoder recommend films.safetensors --history users.csv -k 100 --out top.csv
  cinecoder recommend shop.safetensors --history events.parquet --items stock.csv --where in_stock=yes
  cinecoder recommend shop.safetensors --history events.parquet --candidates pairs.csv

Rows have user,item,rank,score; title where known; source if any user gets the popular items;
because with --why; and cold_start if the model has items without events.")]
pub struct Recommend {
    /// A file from `cinecoder train`
    model: PathBuf,
    /// Many users' interactions, or one person's export from Letterboxd, IMDb or MovieLens
    #[arg(long, value_name = "FILE", required_unless_present = "like", conflicts_with_all = ["like", "dislike"])]
    history: Option<PathBuf>,
    /// Items that one person likes
    #[arg(long, value_name = "ID_OR_TITLE", num_args = 1..)]
    like: Vec<String>,
    /// Items that they dislike
    #[arg(long, value_name = "ID_OR_TITLE", num_args = 1..)]
    dislike: Vec<String>,
    /// How many items for each user [default: 10]
    #[arg(short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    k: Option<u64>,
    /// Score just these: each row of users and items in order or, for one person, a list of items
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// List items that a user has had too [default: if the model was trained with it]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    keep_seen: Option<bool>,
    /// Say which liked items each recommendation rests on
    #[arg(long)]
    why: bool,
    /// From -1, which favors popular items, to 1, which favors obscure ones
    #[arg(long, default_value_t, value_parser = parse_finite, allow_negative_numbers = true)]
    obscurity: f32,
    /// Favor the genres and years of a history's likes, as the page does [default: for a short history on a small model]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    shared_genres: Option<bool>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    query_flags: QueryFlags,
    #[command(flatten)]
    read_flags: ReadFlags,
}

impl Recommend {
    pub fn run(self) -> Result<()> {
        let mut inputs = vec![
            Some(&*self.model),
            self.history.as_deref(),
            self.candidates.as_deref(),
        ];
        inputs.extend(self.query_flags.list_inputs());
        let out = self.destination.open(&inputs)?;
        let recommender = self.query_flags.load_recommender(&self.model)?;
        let mut query = Query {
            k: self.k.map(|k| k as usize),
            obscurity: self.obscurity,
            shared_genres: self.shared_genres,
            keep_seen: self.keep_seen,
            reasons: if self.why { Query::DEFAULT_REASONS } else { 0 },
            ..self.query_flags.to_query(&recommender)?
        };
        let Some(path) = &self.history else {
            return self.recommend_for_one(
                &recommender,
                &self.search_history(&recommender)?,
                query,
                out,
            );
        };
        if let Some(history) = self.read_personal_export(path, &recommender, &mut query)? {
            return self.recommend_for_one(&recommender, &history, query, out);
        }
        let histories = self.read_flags.read_histories(&recommender, path)?;
        match &self.candidates {
            Some(path) => self.score_pairs(&recommender, &histories, path, &query, out),
            None => recommend_for_many(&recommender, &histories, &query, out),
        }
    }

    /// The history of `--like` and `--dislike`.
    fn search_history(&self, recommender: &Recommender) -> Result<Vec<Event>> {
        ensure!(
            self.read_flags == ReadFlags::default(),
            "the flags for reading data would have no effect without --history"
        );
        let search_items = |names: &[String]| {
            names
                .iter()
                .map(|name| search_item(recommender, name))
                .collect::<Result<Vec<_>>>()
        };
        let liked = search_items(&self.like)?;
        let disliked = search_items(&self.dislike)?;
        if let Some(&both) = liked.iter().find(|item| disliked.contains(item)) {
            bail!(
                "{} is both liked and disliked; choose one",
                recommender.get_name(both)
            );
        }
        let model = recommender.model();
        let create_like = |item| Event::from(model.get_id(item));
        let create_dislike = |item| Event {
            value: Some(model.feedback().dislike_value()),
            ..create_like(item)
        };
        let dislikes = disliked.into_iter().map(create_dislike);
        Ok(liked.into_iter().map(create_like).chain(dislikes).collect())
    }

    /// One person's history, if that is what the file holds. What they are not interested in is
    /// added to the exclusions of `query`.
    fn read_personal_export(
        &self,
        path: &Path,
        recommender: &Recommender,
        query: &mut Query,
    ) -> Result<Option<Vec<Event>>> {
        if self.read_flags.describes_table() {
            return Ok(None);
        }
        let options = self
            .read_flags
            .to_read_options()
            .following(recommender.model().schema());
        let Some(collection) = Collection::read_with(path, &options)? else {
            return Ok(None);
        };
        let file = path.display().to_string();
        let entries = collection.to_export(&file)?.0;
        ensure!(!entries.is_empty(), "{file}: has no rated or watched item");
        let matched = recommender.match_entries(&entries);
        if let Some(first) = matched
            .unmatched
            .first()
            .filter(|_| matched.history.is_empty())
        {
            let message = format!(
                "none of its {} entries matches an id or a title of the model, such as {:?}",
                entries.len(),
                first.to_string()
            );
            return Err(Error::file(file, message).into());
        }
        print_note(format!(
            "Read {file}: {} of {} entries match",
            entries.len() - matched.unmatched.len(),
            entries.len()
        ));
        print_unmatched(&matched.unmatched);
        let rejected =
            recommender.match_entries(&collection.filter_by_standing(Standing::Unwanted));
        query
            .exclude
            .extend(rejected.history.into_iter().map(|event| event.item));
        Ok(Some(matched.history))
    }

    fn recommend_for_one(
        &self,
        recommender: &Recommender,
        history: &[Event],
        mut query: Query,
        out: Rows,
    ) -> Result<()> {
        let model = recommender.model();
        let items = history
            .iter()
            .filter_map(|event| model.find_item(&event.item));
        for item in items.filter(|&item| !model.is_known(item)) {
            print_warning(format!(
                "the model knows nothing of {}, so it does not count",
                recommender.get_name(item)
            ));
        }
        query.candidates = self
            .candidates
            .as_ref()
            .map(|path| read_item_list(path, recommender))
            .transpose()?;
        let answer = recommender.recommend(history, &query)?;
        print_diagnostics(&answer.warnings);
        if !self.destination.is_given() {
            return print_answer(recommender, history, &answer);
        }
        let to_ranked = |entry: &Scored| {
            let find_items =
                |ids: &Vec<String>| ids.iter().filter_map(|id| model.find_item(id)).collect();
            Some(RankedItem {
                item: model.find_item(&entry.item)?,
                score: entry.score,
                because: entry.because.as_ref().map(find_items),
            })
        };
        let list: Vec<_> = answer.items.iter().filter_map(to_ranked).collect();
        let layout = ListLayout::new(recommender, &query, answer.source == Source::Popular);
        out.write(&layout.list_columns("user", "item"), |sink| {
            layout.write("you", &list, answer.source, sink)
        })
    }

    fn score_pairs(
        &self,
        recommender: &Recommender,
        histories: &Histories,
        path: &Path,
        query: &Query,
        out: Rows,
    ) -> Result<()> {
        ensure!(
            self.k.is_none() && !self.why && query.offset == 0 && query.max_per.is_empty(),
            "-k, --why, --offset and --max-per would have no effect, since --candidates scores each given pair"
        );
        let pairs = self.read_flags.read_pairs_for(recommender.model(), path)?;
        print_diagnostics(recommender.check_query(query)?);
        let scores = recommender.score_pairs(histories, &pairs, query)?;
        let unscored_count = scores.iter().filter(|score| score.is_none()).count();
        if unscored_count > 0 {
            print_warning(format!(
                "{} of the pairs get no score, since their item is unknown or filtered out",
                format_thousands(unscored_count)
            ));
        }
        let columns = [
            ("user", Field::Id("")),
            ("item", Field::Id("")),
            ("score", Field::Optional(None)),
        ];
        out.write(&columns, |sink| {
            for ((user, item), score) in pairs.iter_pairs().zip(scores) {
                sink(&[Field::Id(user), Field::Id(item), Field::Optional(score)])?;
            }
            Ok(())
        })
    }
}

fn print_unmatched(entries: &[Entry]) {
    for entry in entries.iter().take(MAX_LISTED_UNKNOWN) {
        print_note(format!("  not in the model: {entry}"));
    }
    if entries.len() > MAX_LISTED_UNKNOWN {
        print_note(format!(
            "  and {} more",
            format_thousands(entries.len() - MAX_LISTED_UNKNOWN)
        ));
    }
}

/// Prints one person's list as a table.
fn print_answer(recommender: &Recommender, history: &[Event], answer: &Answer) -> Result<()> {
    let model = recommender.model();
    if answer.source == Source::Popular {
        print_result(
            "This history neither likes nor dislikes anything that the model knows, so these are merely the popular items:",
        )?;
    }
    if answer.items.is_empty() {
        print_warning("no item is left to recommend; loosen the filters");
        return Ok(());
    }
    let mut table = describe::tabulate_items(&answer.items);
    if model.predicts_ratings() {
        let ids: Vec<_> = answer
            .items
            .iter()
            .map(|entry| entry.item.clone())
            .collect();
        let (ratings, _) = recommender.predict(history, &ids)?;
        for (row, rating) in table.0.iter_mut().zip(ratings) {
            row.push(format!("predicted {rating:.1}"));
        }
    }
    for (row, entry) in table.0.iter_mut().zip(&answer.items) {
        let Some(reasons) = &entry.because else {
            continue;
        };
        let metadata = model.catalog().get_metadata(&entry.item);
        row.push(
            metadata
                .and_then(ItemMetadata::imdb_url)
                .unwrap_or_default(),
        );
        let liked = reasons.iter().filter_map(|id| model.find_item(id));
        let names: Vec<_> = liked.map(|item| recommender.get_name(item)).collect();
        if !names.is_empty() {
            row.push(format!("because you liked {}", names.join(" and ")));
        }
    }
    print_result(table)
}

fn recommend_for_many(
    recommender: &Recommender,
    histories: &Histories,
    query: &Query,
    out: Rows,
) -> Result<()> {
    let cold_start_count = recommender.count_cold_start_users(histories);
    if cold_start_count > 0 {
        print_note(format!(
            "{} of the users neither like nor dislike anything that the model knows, and get the popular items",
            format_thousands(cold_start_count)
        ));
    }
    let layout = ListLayout::new(recommender, query, cold_start_count > 0);
    out.write(&layout.list_columns("user", "item"), |sink| {
        let warnings = recommender.recommend_all(histories, query, |user, list| {
            layout.write(user, &list.items, list.source, sink)
        })?;
        print_diagnostics(warnings);
        Ok(())
    })
}
