//! The worker's session, driven as the page drives it, without a browser.
#![cfg(not(target_family = "wasm"))]

mod common;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cinecoder::catalog::Entry;
use cinecoder::config::overrides;
use cinecoder::personal::{Collection, Standing};
use cinecoder::recommend::{Event, Scored};
use cinecoder::{Model, Query, Recommender, Result};
use cinecoder_protocol::{
    Activity, Card, DataFiles, File, Limit, List, Picks, Profile, Purpose, Rated, Request,
    Response, Slot, UserRatings, create_card_query, format_diagnostic, key, lead_genre,
};
use cinecoder_worker::Session;
use cinecoder_worker::native::{file, take_posted};
use common::{ask, start, started};

/// The models that a first visit has the page store.
static KEPT: LazyLock<Vec<(Slot, File)>> = LazyLock::new(|| kept(started().1));

fn kept(posted: Vec<Response>) -> Vec<(Slot, File)> {
    let model = |response| match response {
        Response::Keep { slot, file, .. } => Some((slot, file)),
        _ => None,
    };
    posted.into_iter().filter_map(model).collect()
}

/// A session that has been given both models, and no data yet.
fn restored() -> Session {
    let mut session = Session::default();
    for (slot, file) in KEPT.iter() {
        ask(&mut session, Request::Restore(*slot, file.clone())).unwrap();
    }
    session
}

fn marked(title: &str, year: u16, standing: Standing) -> Rated {
    let entry = Entry {
        title: title.into(),
        year: Some(year),
        ..Entry::default()
    };
    Rated::new(entry, standing, 0.0)
}

fn rated(title: &str, year: u16, stars: f32) -> Rated {
    let mut rated = marked(title, year, Standing::Seen);
    rated.entry.stars = Some(stars);
    rated
}

fn profile(ratings: Vec<Rated>) -> Profile {
    let keyed = ratings.into_iter().map(|rated| (key(&rated.entry), rated));
    Profile {
        ratings: keyed.collect(),
        query: create_card_query(Query::default(), 10),
        ..Profile::default()
    }
}

fn tell(session: &mut Session, profile: Profile) -> Picks {
    match ask(session, Request::Profile(profile)).unwrap().remove(0) {
        Response::Picks(picks) => picks,
        other => panic!("{other:?}"),
    }
}

fn open(session: &mut Session, name: &str, text: &str, purpose: Purpose) -> Result<Vec<Response>> {
    ask(session, Request::Open(file(name, text.as_bytes()), purpose))
}

fn import(session: &mut Session, name: &str, text: &str) -> UserRatings {
    match open(session, name, text, Purpose::Ratings)
        .unwrap()
        .remove(0)
    {
        Response::Imported { films, .. } => films,
        other => panic!("{other:?}"),
    }
}

fn titles(cards: &[Card]) -> Vec<&str> {
    cards.iter().map(|card| card.film.title.as_str()).collect()
}

/// Forty people, each with half of the items from 1 to 12, and with ratings if `has_ratings`.
fn shop(has_ratings: bool) -> String {
    let mut text = String::from(if has_ratings {
        "user,item,rating\n"
    } else {
        "user,item\n"
    });
    for user in 0..40 {
        for turn in 0..6 {
            text += &format!("u{user},{}", 1 + (user + turn) % 12);
            if has_ratings {
                text += &format!(",{}", 5 - turn % 3);
            }
            text.push('\n');
        }
    }
    text
}

#[test]
fn a_first_visit_keeps_models_that_know_every_user_and_lists_follow_ratings() {
    let users = |file: &File| Model::from_bytes("kept", &file.blob).unwrap().report.users;
    let kept: Vec<_> = KEPT
        .iter()
        .map(|(slot, file)| (*slot, users(file)))
        .collect();
    assert_eq!(kept, [(Slot::Served, 671), (Slot::Stars, 671)]);

    let mut session = restored();
    let picks = tell(&mut session, profile(vec![rated("Toy Story", 1995, 5.0)]));
    let sequel = picks
        .cards
        .iter()
        .find(|card| card.film.title == "Toy Story 2")
        .unwrap();
    assert!(picks.personal && sequel.predicted.is_some());
    assert_eq!(sequel.because, ["Toy Story"]);

    // Hiding a film is no like, even when there is no rating at all.
    let hidden = marked("The Shawshank Redemption", 1994, Standing::Unwanted);
    let picks = tell(&mut session, profile(vec![hidden]));
    assert!(!picks.personal);
    assert!(!titles(&picks.cards).contains(&"The Shawshank Redemption"));
    let most = &picks.cards[0].renown;
    assert!(
        most.starts_with("Liked by 2") && most.contains("people"),
        "{most}"
    );
}

#[test]
fn ready_made_models_answer_before_the_data_and_are_not_trained_again() {
    let mut session = restored();
    assert!(
        tell(&mut session, profile(Vec::new())).cards[0]
            .predicted
            .is_some()
    );
    assert_eq!(session.activity(), Activity::Loading);
    assert!(kept(ask(&mut session, start()).unwrap()).is_empty());
    assert_eq!(session.activity(), Activity::Ready);
}

#[test]
fn it_is_not_ready_while_discover_trains_or_has_no_model() {
    let mut session = Session::default();
    pollster::block_on(session.handle(start())).unwrap();
    pollster::block_on(session.handle(Request::Play(false))).unwrap();
    assert!(matches!(session.activity(), Activity::Training { .. }));

    let mut session = Session::default();
    let without_data = Request::Start {
        device: "cpu".into(),
        data: None,
        own: false,
        settings: Vec::new(),
    };
    ask(&mut session, without_data).unwrap();
    assert_eq!(session.activity(), Activity::NoModel);
}

#[test]
fn the_first_grid_spans_decades_and_genres_and_more_films_follow_the_taps() {
    let mut session = Session::default();
    let restore = Request::Restore(Slot::Served, KEPT[0].1.clone());
    let Response::Served(served) = ask(&mut session, restore).unwrap().remove(0) else {
        panic!("the catalogue comes first")
    };
    let grid = &served.starters[..16];
    let years: Vec<u16> = grid.iter().filter_map(|card| card.film.year).collect();
    let decades: BTreeSet<_> = years.iter().map(|year| year / 10).collect();
    let genres: BTreeSet<_> = grid.iter().map(|card| lead_genre(&card.film)).collect();
    assert!(
        decades.len() >= 6 && genres.len() >= 8,
        "{:?}",
        titles(grid)
    );
    assert!(years.iter().filter(|&&year| year >= 2000).count() >= 6);

    assert!(tell(&mut session, profile(Vec::new())).to_rate.is_empty());
    let mut cartoons_after = |title: &str, year: u16| {
        let picks = tell(&mut session, profile(vec![rated(title, year, 5.0)]));
        let is_cartoon = |card: &&Card| lead_genre(&card.film) == Some("Animation");
        picks.to_rate.iter().filter(is_cartoon).count()
    };
    assert!(cartoons_after("Shrek", 2001) > cartoons_after("The Godfather", 1972));
}

#[test]
fn importing_never_trains_and_never_doubles_a_film() {
    let mut session = restored();
    // A rating is found under the key that it was stored under, whatever its entry has gained since.
    let mut stored = rated("Alien", 1979, 2.0);
    stored.entry.imdb = Some(78748);
    let mine = Profile {
        ratings: UserRatings::from([("Alien (1979)|".to_owned(), stored)]),
        ..Profile::default()
    };
    tell(&mut session, mine);
    let films = import(
        &mut session,
        "mine.csv",
        "Name,Year,Rating\nAlien,1979,5\nParasite,2019,4\n",
    );
    let stars: Vec<_> = films
        .iter()
        .map(|(key, rated)| (key.as_str(), rated.entry.stars))
        .collect();
    assert_eq!(
        stars,
        [
            ("Alien (1979)|", Some(5.0)),
            ("Parasite (2019)|", Some(4.0))
        ]
    );

    let refusal = open(&mut session, "all.csv", &shop(false), Purpose::Ratings).unwrap_err();
    assert!(refusal.to_string().contains("not one person's ratings"));
    assert!(take_posted().is_empty());
}

/// The cards of the films that are similar to the one with this id.
fn request_similar(session: &mut Session, id: &str) -> Vec<Card> {
    match ask(session, Request::Film { id: id.into() })
        .unwrap()
        .remove(0)
    {
        Response::Film { similar, .. } => similar,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_worker_gives_the_same_answers_as_the_recommender() {
    let recommender = Recommender::new(Model::from_bytes("kept", &KEPT[0].1.blob).unwrap());
    let get_title = |id: &String| {
        recommender
            .model()
            .catalog()
            .get_metadata(id)
            .unwrap()
            .title
            .clone()
    };
    let summarize_item = |it: &Scored| {
        (
            it.item.clone(),
            it.because.iter().flatten().map(get_title).collect(),
        )
    };
    let summarize_card = |card: &Card| (card.film.id.clone(), card.because.clone());
    let assert_same = |cards: &[Card], expected: &[Scored], query: &Query| {
        let actual: Vec<_> = cards.iter().map(summarize_card).collect();
        assert!(!actual.is_empty(), "{query:?}");
        assert_eq!(
            actual,
            Vec::from_iter(expected.iter().map(summarize_item)),
            "{query:?}"
        );
    };
    let to_strings = |texts: &[&str]| Vec::from_iter(texts.iter().map(|&text| text.to_owned()));

    let ratings = [
        ("1", "Toy Story", 1995, 5.0),
        ("1214", "Alien", 1979, 4.5),
        ("1721", "Titanic", 1997, 1.0),
    ];
    let history = ratings.map(|(id, _, _, stars)| Event {
        value: Some(stars),
        ..id.into()
    });
    let mut request = profile(
        ratings
            .map(|(_, title, year, stars)| rated(title, year, stars))
            .into(),
    );
    let base = request.query.clone();
    let queries = [
        base.clone(),
        Query {
            genres: to_strings(&["Horror", "Western"]),
            from_year: Some(1970),
            to_year: Some(1999),
            ..base.clone()
        },
        Query {
            conditions: vec!["year<1980".parse().unwrap()],
            obscurity: 0.5,
            offset: 3,
            ..base.clone()
        },
        Query {
            allow: Some(to_strings(&["3114", "1200", "318"])),
            exclude: to_strings(&["318"]),
            ..base.clone()
        },
        Query {
            candidates: Some(to_strings(&["296", "1200", "3114", "unknown"])),
            ..base.clone()
        },
        Query {
            shared_genres: Some(false),
            reasons: 1,
            ..base
        },
    ];
    let mut session = restored();
    for mut query in queries {
        request.query = query.clone();
        let cards = tell(&mut session, request.clone()).cards;
        assert_same(
            &cards,
            &recommender.recommend(&history, &query).unwrap().items,
            &query,
        );

        query.k = Some(8);
        query.exclude.extend(ratings.map(|(id, ..)| id.to_owned()));
        let expected = recommender.similar("541", &query).unwrap().items;
        assert_same(&request_similar(&mut session, "541"), &expected, &query);
    }
}

#[test]
fn similar_films_omit_those_that_are_rated_watched_or_hidden() {
    let mut session = restored();
    let before = request_similar(&mut session, "858");
    let standings = [
        (Some(1.0), Standing::Seen),
        (None, Standing::Seen),
        (None, Standing::Unwanted),
        (None, Standing::Wanted),
    ];
    let mark = |(card, (stars, standing)): (&Card, _)| {
        Rated::new(Entry::new(&card.film, stars), standing, 0.0)
    };
    tell(
        &mut session,
        profile(before.iter().zip(standings).map(mark).collect()),
    );
    let after = request_similar(&mut session, "858");
    assert_eq!(after.len(), before.len());
    assert_eq!(titles(&after[..5]), titles(&before[3..]));
}

#[test]
fn a_history_in_which_nothing_matches_is_rejected() {
    let mut session = restored();
    for (name, text) in [
        ("mine.csv", "Name,Year,Rating\nParasite,2019,4\n"),
        ("notes.md", "# Shopping\n\n- Oat milk\n- Dish soap\n"),
        ("page.html", "<!doctype html>\n<title>Sign in</title>\n"),
        ("data.json", "{\n\"theme\": \"dark\"\n}\n"),
    ] {
        assert!(
            open(&mut session, name, text, Purpose::Ratings).is_err(),
            "{name}"
        );
        assert!(take_posted().is_empty());
    }
    // A watchlist is not a history, and may well have only films that are newer than the model.
    assert_eq!(
        import(&mut session, "watchlist.csv", "Name,Year\nParasite,2019\n").len(),
        1
    );
}

#[test]
fn a_second_import_keeps_the_key_of_a_film_that_the_catalog_no_longer_has() {
    let mut session = restored();
    let mut stored = rated("Parasite", 2019, 3.0);
    stored.entry.imdb = Some(6_751_668);
    tell(&mut session, profile(vec![stored]));
    let films = import(
        &mut session,
        "mine.csv",
        "Name,Year,Rating\nAlien,1979,5\nParasite,2019,4\n",
    );
    assert_eq!(Vec::from_iter(films.keys()), ["tt6751668", "tt78748"]);
    let entry = &films["tt6751668"].entry;
    assert_eq!((entry.stars, entry.imdb), (Some(4.0), Some(6_751_668)));
}

#[test]
fn warnings_about_a_data_set_are_shown() {
    let files = DataFiles {
        ratings: file("ratings.csv", shop(true).as_bytes()),
        titles: Some(file(
            "movies.csv",
            b"movieId,title\n1,Heat (1995)\n1,Toy Story (1995)\n",
        )),
    };
    let posted = ask(&mut Session::default(), Request::OpenData(files)).unwrap();
    let is_warning = |it: &Response| matches!(it, Response::Notice(text) if text.starts_with("Warning: movies.csv"));
    assert!(posted.iter().any(is_warning));
}

#[test]
fn an_export_brings_back_all_that_was_said() {
    let said = [
        rated("A Film of Mine", 2030, 4.5),
        marked("B Film of Mine", 2030, Standing::Seen),
        marked("C Film of Mine", 2030, Standing::Wanted),
        marked("D Film of Mine", 2030, Standing::Unwanted),
    ];
    let whole = |rated: &Rated| (rated.entry.clone(), rated.standing());
    let exported = Collection(said.iter().map(whole).collect());
    let films = import(&mut Session::default(), "ratings.csv", &exported.to_csv());
    assert_eq!(Collection(films.values().map(whole).collect()), exported);

    // An import puts no lesser word in the place of a greater.
    assert!(said[0].outweighs(Some(&said[1])) && said[1].outweighs(Some(&said[2])));
    assert!(!said[1].outweighs(Some(&said[0])) && !said[2].outweighs(Some(&said[1])));
    assert!(!said[2].outweighs(Some(&said[3])));
}

#[test]
fn a_watchlist_is_ranked_for_the_visitor_and_is_no_taste() {
    let mut session = restored();
    let text = "Date,Name,Year,Letterboxd URI\n\
                2024-02-01,Parasite,2019,a\n\
                2024-02-01,Goodfellas,1990,b\n\
                2024-02-01,Toy Story 2,1999,c\n";
    let wanted: Vec<Rated> = import(&mut session, "watchlist.csv", text)
        .into_values()
        .collect();
    assert!(!tell(&mut session, profile(wanted.clone())).personal);

    for (liked, order) in [
        (
            rated("Toy Story", 1995, 5.0),
            ["Toy Story 2", "Goodfellas", "Parasite"],
        ),
        (
            rated("The Godfather", 1972, 5.0),
            ["Goodfellas", "Toy Story 2", "Parasite"],
        ),
    ] {
        let mut mine = profile([wanted.clone(), vec![liked]].concat());
        assert!(!titles(&tell(&mut session, mine.clone()).cards).contains(&order[0]));
        mine.list = List::Watchlist;
        assert_eq!(titles(&tell(&mut session, mine).cards), order);
    }
}

#[test]
fn a_list_for_two_has_reasons_of_each_and_nothing_that_either_has_seen() {
    let mut session = restored();
    let theirs = "Name,Year,Rating\nAlien,1979,5\nToy Story 2,1999,3\n";
    let posted = open(&mut session, "theirs.csv", theirs, Purpose::Companion).unwrap();
    let [Response::Companion { films, .. }] = &posted[..] else {
        panic!("{posted:?}")
    };
    let both = Profile {
        companion: films.clone(),
        list: List::Together,
        ..profile(vec![rated("Toy Story", 1995, 5.0)])
    };
    let cards = tell(&mut session, both).cards;
    for seen in ["Alien", "Toy Story", "Toy Story 2"] {
        assert!(!titles(&cards).contains(&seen));
    }
    assert!(cards.iter().any(|card| card.because == ["Toy Story"]));
    assert!(cards.iter().any(|card| card.because_theirs == ["Alien"]));

    let tasteless = "Name,Year,Rating\nParasite,2019,5\n";
    assert!(open(&mut session, "theirs.csv", tasteless, Purpose::Companion).is_err());
}

#[test]
fn an_empty_list_names_the_filters_in_its_way() {
    let mut session = restored();
    let mut in_the_way = |genre: &str, from_year: u16| {
        let filters = Query {
            genres: vec![genre.to_owned()],
            from_year: Some(from_year),
            ..Query::default()
        };
        let mine = Profile {
            query: create_card_query(filters, 10),
            ..profile(Vec::new())
        };
        tell(&mut session, mine).in_the_way
    };
    assert!(in_the_way("Western", 1990).is_empty());
    assert_eq!(in_the_way("Western", 2030), [Limit::Years]);
    assert_eq!(in_the_way("Opera", 1990), [Limit::Genres]);
    assert_eq!(in_the_way("Opera", 2030), [Limit::Both]);

    let mut crossed = profile(Vec::new());
    (crossed.query.from_year, crossed.query.to_year) = (Some(1990), Some(1969));
    assert_eq!(tell(&mut session, crossed).in_the_way, [Limit::Years]);
}

#[test]
fn a_number_ties_neither_ratings_nor_stars_to_another_data_set() {
    let mut session = Session::default();
    let posted = open(&mut session, "shop.csv", &shop(true), Purpose::Data).unwrap();
    let (_, ranker) = kept(posted)
        .into_iter()
        .find(|(slot, _)| *slot == Slot::Served)
        .unwrap();
    let mut film = rated("Toy Story", 1995, 5.0);
    film.entry.id = Some("1".into());
    let picks = tell(&mut session, profile(vec![film]));
    assert!(!picks.personal && picks.unknown.len() == 1);
    assert!(picks.cards[0].predicted.is_some());

    // The films' model of stars has items of the same numbers as the shop's.
    let mut session = restored();
    ask(&mut session, Request::Open(ranker, Purpose::Model)).unwrap();
    let cards = tell(&mut session, profile(Vec::new())).cards;
    assert!(!cards.is_empty() && cards.iter().all(|card| card.predicted.is_none()));
}

#[test]
fn ratings_that_come_with_their_titles_are_one_data_set() {
    let files = [
        file("links.csv", b"movieId,imdbId\n1,114709\n"),
        file("movies.csv", b"movieId,title\n1,Toy Story (1995)\n"),
        file("ratings.csv", shop(true).as_bytes()),
    ];
    assert!(DataFiles::among(&files[..2]).is_none());
    let mut session = Session::default();
    ask(
        &mut session,
        Request::OpenData(DataFiles::among(&files).unwrap()),
    )
    .unwrap();
    assert!(tell(&mut session, profile(vec![rated("Toy Story", 1995, 5.0)])).personal);
}

#[test]
fn a_refusal_gives_no_advice_that_needs_the_command_line() {
    let text = shop(true) + "u1,7,0\n";
    let refusal = open(&mut Session::default(), "zero.csv", &text, Purpose::Data).unwrap_err();
    assert!(refusal.to_string().contains("`unrated=0`"));
    let said = format_diagnostic(&refusal);
    assert!(
        said.contains("a rating of 0") && !said.contains("unrated"),
        "{said}"
    );
}

#[test]
fn discover_refuses_a_diverged_run() {
    let (mut session, _) = started();
    let settings = overrides("preset=ratings-paper rate=0.1 epochs=3");
    // The run may end in an error, or merely far from the ratings.
    drop(ask(
        &mut session,
        Request::Reset {
            settings,
            play: true,
        },
    ));
    assert!(
        ask(&mut session, Request::Serve)
            .unwrap_err()
            .to_string()
            .contains("diverged")
    );
    assert!(
        !take_posted()
            .iter()
            .any(|response| matches!(response, Response::Keep { .. }))
    );
}

#[test]
fn the_dots_of_sampling_lie_on_the_formula_whatever_is_left_over() {
    let (mut session, _) = started();
    let posted = ask(
        &mut session,
        Request::Reset {
            settings: overrides("batch=500"),
            play: true,
        },
    )
    .unwrap();
    let [Response::Device { .. }, Response::Started { size, .. }, ..] = posted[..] else {
        panic!("{posted:?}")
    };
    let Response::Insight(insight) = ask(&mut session, Request::Watch(true)).unwrap().remove(0)
    else {
        panic!()
    };
    let batch = insight.batch.unwrap();
    // An item with one user is a column whenever that user is in the batch.
    let (users, share) = batch.observed[0];
    assert_eq!((batch.users, users), (500, 1.0));
    assert!((share - 500.0 / size.users as f64).abs() < 0.03, "{share}");
}
