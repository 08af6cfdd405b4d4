//! Filters, caps, boosts and paging, as properties of random requests; and cold-start items.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::process::{ServerProcess, list_ids};
use super::shop::{
    CATEGORY_COUNT, ITEM_COUNT, create_shop, format_items, get_cell, parse_index, replace_file,
};

const CASE_COUNT: u64 = 150;

/// Random rules, with a reference implementation of the filters and the caps.
struct RandomRules {
    price_operator: &'static str,
    price: usize,
    excluded_brand: usize,
    caps: BTreeMap<&'static str, usize>,
    boosted_category: usize,
    boost_amount: f32,
}

impl RandomRules {
    fn from_rng(rng: &mut Rng) -> Self {
        let caps =
            ["category", "brand"].map(|column| rng.bool().then(|| (column, rng.usize(1..4))));
        Self {
            price_operator: rng.choice(["=", "!=", "<", "<=", ">", ">="]).unwrap(),
            price: rng.usize(0..100),
            excluded_brand: rng.usize(0..7),
            caps: caps.into_iter().flatten().collect(),
            boosted_category: rng.usize(0..CATEGORY_COUNT),
            boost_amount: rng.choice([-3.0, 0.0, 0.5, 50.0]).unwrap(),
        }
    }

    fn list_conditions(&self) -> [String; 2] {
        [
            format!("price{}{}", self.price_operator, self.price),
            format!("brand!=b{}", self.excluded_brand),
        ]
    }

    /// The items of `ranking` that pass the filters, less those that exceed a cap.
    fn apply_to_ranking(&self, ranking: Vec<String>) -> Vec<String> {
        let mut selected: Vec<String> = Vec::new();
        for id in ranking {
            let item = parse_index(&id);
            let order = get_cell(item, "price").cmp(&self.price);
            let passes_price = match self.price_operator {
                "=" => order.is_eq(),
                "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                _ => order.is_ge(),
            };
            let is_within_caps = self.caps.iter().all(|(column, &max_count)| {
                let shares_value = |other: &&String| {
                    get_cell(parse_index(other), column) == get_cell(item, column)
                };
                selected.iter().filter(shares_value).count() < max_count
            });
            if passes_price && get_cell(item, "brand") != self.excluded_brand && is_within_caps {
                selected.push(id);
            }
        }
        selected
    }
}

/// Asserts that pages of `page_size` items join up to the start of `expected`, or to all of it.
#[track_caller]
fn assert_pages_join(
    expected: &[String],
    page_size: usize,
    seed: u64,
    get_page: impl Fn(usize) -> Vec<String>,
) {
    const PAGE_COUNT: usize = 4;
    let joined: Vec<_> = (0..PAGE_COUNT)
        .flat_map(|page| get_page(page * page_size))
        .collect();
    assert_eq!(
        joined,
        expected[..expected.len().min(PAGE_COUNT * page_size)],
        "seed {seed}"
    );
}

#[test]
fn lists_obey_their_rules_and_pages_join_up() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv --history orders.csv");
    for seed in 0..CASE_COUNT {
        let mut rng = Rng::with_seed(seed);
        let rules = RandomRules::from_rng(&mut rng);
        let mut request = match seed % 4 {
            0 => json!({"history": []}),
            1 => json!({"user": format!("c{seed}")}),
            2 => json!({"history": [format!("s{seed}")]}),
            _ => {
                json!({"history": [format!("s{seed}")], "candidates": Vec::from_iter((0..100).map(|it| format!("s{it}")))})
            }
        };
        request["boost"] =
            json!({format!("category=k{}", rules.boosted_category): rules.boost_amount});
        request["k"] = ITEM_COUNT.into();
        let expected = rules.apply_to_ranking(server.recommend_ids(&request));

        request["where"] = json!(rules.list_conditions());
        request["max_per"] = json!(rules.caps);
        assert_eq!(server.recommend_ids(&request), expected, "{request}");
        let page_size = rng.usize(1..8);
        assert_pages_join(&expected, page_size, seed, |offset| {
            let mut request = request.clone();
            request["k"] = page_size.into();
            request["offset"] = offset.into();
            server.recommend_ids(&request)
        });
    }
}

#[test]
fn similar_items_obey_the_same_rules() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv");
    for seed in 0..CASE_COUNT {
        let mut rng = Rng::with_seed(seed);
        let rules = RandomRules::from_rng(&mut rng);
        let mut path = format!(
            "/similar/s{seed}?boost=category=k{}:{}",
            rules.boosted_category, rules.boost_amount
        );
        let expected = rules.apply_to_ranking(list_ids(
            &server.get_path(&format!("{path}&k={ITEM_COUNT}")),
        ));

        path.extend(
            rules
                .list_conditions()
                .map(|it| format!("&where={}", it.replace('<', "%3C").replace('>', "%3E"))),
        );
        path.extend(
            rules
                .caps
                .iter()
                .map(|(column, count)| format!("&max_per={column}={count}")),
        );
        let page_size = rng.usize(1..8);
        assert_pages_join(&expected, page_size, seed, |offset| {
            list_ids(&server.get_path(&format!("{path}&k={page_size}&offset={offset}")))
        });
    }
}

#[test]
fn a_boost_raises_its_items_and_a_typo_gets_a_warning() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv");
    let answer = server
        .post_recommend(&json!({"history": ["s1"], "boost": {"brand=b3": 100, "brand=Acme": 1}}));
    let brands: Vec<_> = list_ids(&answer)
        .iter()
        .map(|id| get_cell(parse_index(id), "brand"))
        .collect();
    assert_eq!(brands, [3; 10]);
    assert_eq!(
        answer["warnings"],
        json!([r#"boost: no item has "Acme" in the column "brand""#])
    );
}

#[test]
fn an_item_that_is_added_to_the_table_becomes_a_cold_start_item() {
    let directory = create_shop();
    let server = ServerProcess::start(&directory, "--items items.csv --history orders.csv");
    let before = server.post_recommend(&json!({"user": "c1"}));
    replace_file(
        &directory,
        "items.csv",
        format_items("s", ITEM_COUNT + 2 * CATEGORY_COUNT),
    );
    server.wait_for_health("items", ITEM_COUNT + 2 * CATEGORY_COUNT);
    assert_eq!(
        server.post_recommend(&json!({"user": "c1", "where": ["cold_start=false"]})),
        before
    );

    // The customer c1 buys from the category k1, which the new items s241 and s247 belong to.
    let mut best_new =
        server.recommend_ids(&json!({"user": "c1", "where": ["cold_start=true"], "k": 2}));
    best_new.sort();
    assert_eq!(best_new, ["s241", "s247"]);
    let similar = list_ids(&server.get_path("/similar/s241?k=1"));
    assert_eq!(get_cell(parse_index(&similar[0]), "category"), 1);

    for user in ["c1", "newcomer"] {
        let answer = server.post_recommend(&json!({"user": user, "k": 4, "boost": {"cold_start=true": 100}, "max_per": {"cold_start": 2}}));
        let marks: Vec<_> = answer["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["cold_start"].clone())
            .collect();
        assert_eq!(
            marks,
            [json!(true), json!(true), Value::Null, Value::Null],
            "{user}"
        );
    }
}

#[test]
fn the_models_own_cold_start_items_keep_their_scores_beside_added_ones() {
    let directory = create_shop();
    directory.write("items.csv", format_items("s", ITEM_COUNT + CATEGORY_COUNT));
    directory.run("train orders.csv --items items.csv --epochs 10 --out model");
    let server = ServerProcess::start(&directory, "--items items.csv");
    let request = json!({"history": ["s1", "s243"], "candidates": ["s2", "s240", "s241", "s245"]});
    let before = server.post_recommend(&request);
    // This id sorts before those of the model's cold-start items, so their indices change.
    replace_file(
        &directory,
        "items.csv",
        format_items("s", ITEM_COUNT + CATEGORY_COUNT) + "a,k1,b1,5\n",
    );
    server.wait_for_health("items", ITEM_COUNT + CATEGORY_COUNT + 1);
    assert_eq!(list_ids(&before).len(), 4);
    assert_eq!(server.post_recommend(&request), before);
}
