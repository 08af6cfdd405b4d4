//! A small shop, in which each customer buys from one category.

use crate::cli::TestDirectory;

pub const ITEM_COUNT: usize = 240;
pub const CATEGORY_COUNT: usize = 6;
const CUSTOMER_COUNT: usize = 300;
const ORDERS_PER_CUSTOMER: usize = 12;
/// 2023-11-14T22:13:20Z
const LAST_ORDER_TIME: usize = 1_700_000_000;

/// The cell of item `s{index}` in a column of the item table.
pub fn get_cell(index: usize, column: &str) -> usize {
    match column {
        "category" => index % CATEGORY_COUNT,
        "brand" => index % 7,
        "price" => index * 37 % 100,
        _ => panic!("unknown column {column}"),
    }
}

/// The index of an id like `s12`.
pub fn parse_index(id: &str) -> usize {
    id[1..].parse().unwrap()
}

/// An item table with the items `{prefix}0` to `{prefix}{count - 1}`.
pub fn format_items(prefix: &str, count: usize) -> String {
    let format_row = |index| {
        let [category, brand, price] = ["category", "brand", "price"].map(|it| get_cell(index, it));
        format!("{prefix}{index},k{category},b{brand},{price}\n")
    };
    "item,category,brand,price\n".to_owned() + &(0..count).map(format_row).collect::<String>()
}

/// The items that customer `c{customer}` bought, each with its time, oldest first.
pub fn list_orders(customer: usize) -> Vec<(usize, usize)> {
    let mut items: Vec<_> = (customer % CATEGORY_COUNT..ITEM_COUNT)
        .step_by(CATEGORY_COUNT)
        .collect();
    fastrand::Rng::with_seed(customer as u64).shuffle(&mut items);
    let times = (0..ORDERS_PER_CUSTOMER)
        .rev()
        .map(|age| LAST_ORDER_TIME - (age * CUSTOMER_COUNT + customer) * 3600);
    items.into_iter().zip(times).collect()
}

/// Every customer's orders, with item ids that start with `prefix`.
pub fn format_orders(prefix: &str) -> String {
    let rows = (0..CUSTOMER_COUNT).flat_map(|customer| {
        list_orders(customer)
            .into_iter()
            .map(move |(item, time)| format!("c{customer},{prefix}{item},{time}\n"))
    });
    "user,item,timestamp\n".to_owned() + &rows.collect::<String>()
}

/// A directory with `orders.csv`, `items.csv`, and a `model` that is trained on the orders.
pub fn create_shop() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("orders.csv", format_orders("s"));
    directory.write("items.csv", format_items("s", ITEM_COUNT));
    directory.run("train orders.csv --epochs 10 --out model");
    directory
}

/// Replaces a file in one step.
pub fn replace_file(directory: &TestDirectory, name: &str, contents: impl AsRef<[u8]>) {
    directory.write("replacement", contents);
    std::fs::rename(
        directory.resolve_path("replacement"),
        directory.resolve_path(name),
    )
    .unwrap();
}
