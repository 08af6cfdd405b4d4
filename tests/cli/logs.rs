//! Seeded synthetic logs whose right recommendations are known.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fastrand::Rng;

use super::TestDirectory;

pub const DAY: u32 = 86_400;
/// 2023-11-14.
pub const START: u32 = 1_700_000_000;
pub const TIMED_HEADER: &str = "customer,sku,timestamp";
pub const DATE_TIME: &str = "%Y-%m-%d %H:%M:%S";

#[derive(Clone)]
pub struct Sale {
    pub user: String,
    pub item: String,
    pub time: u32,
}

impl Sale {
    pub fn to_row(&self) -> String {
        self.to_row_with_time(&self.time.to_string())
    }

    pub fn to_row_with_time(&self, time: &str) -> String {
        format!("{},{},{time}", self.user, self.item)
    }
}

pub fn format_time(time: u32, pattern: &str) -> String {
    let time = chrono::DateTime::from_timestamp(time.into(), 0).unwrap();
    time.format(pattern).to_string()
}

/// `count` distinct numbers of `range`, in random order.
fn sample_distinct(rng: &mut Rng, range: RangeInclusive<u32>, count: usize) -> Vec<u32> {
    let mut numbers: Vec<_> = range.collect();
    rng.shuffle(&mut numbers);
    numbers.truncate(count);
    numbers
}

/// 600 customers who buy from one of six departments at a time, so that recent items predict the
/// next. It is in order of customer.
pub static TIMED_SALES: LazyLock<Vec<Sale>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(1);
    let mut sales = Vec::new();
    for user in 0..600 {
        let mut time = START + rng.u32(..20 * DAY);
        for _ in 0..8 {
            let department = rng.char('A'..='F');
            for item in sample_distinct(&mut rng, 10..=49, 6) {
                time += rng.u32(DAY..3 * DAY);
                sales.push(Sale {
                    user: format!("c{user}"),
                    item: format!("{department}{item}"),
                    time,
                });
            }
        }
    }
    // The log ends while nearly every customer is still active.
    let mut times: Vec<_> = sales.iter().map(|sale| sale.time).collect();
    let end = *times.select_nth_unstable(sales.len() * 8 / 10).1;
    sales.retain(|sale| sale.time < end);
    sales
});

pub fn find_last_time(sales: &[Sale]) -> u32 {
    sales.iter().map(|sale| sale.time).max().unwrap()
}

/// 800 customers, and 600 products that each sell for a few weeks after their launch.
pub fn generate_seasonal_sales() -> Vec<Sale> {
    let mut rng = Rng::with_seed(1);
    let launch_days: Vec<_> = (0..600).map(|_| 220.0 * rng.f64() - 20.0).collect();
    let mut sales = Vec::new();
    for user in (0..800).flat_map(|user| [user; 6]) {
        let day = 200.0 * rng.f64();
        let mut total_weight = 0.0;
        let mut cumulative_weights = Vec::new();
        for (item, &launch_day) in launch_days.iter().enumerate() {
            if launch_day < day {
                let affinity = if item % 6 == user % 6 { 4.0 } else { 1.0 };
                total_weight += affinity * ((launch_day - day) / 15.0).exp();
            }
            cumulative_weights.push(total_weight);
        }
        for _ in 0..4 {
            let threshold = total_weight * rng.f64();
            let item = cumulative_weights.partition_point(|&weight| weight <= threshold);
            let time = START + (day * f64::from(DAY)) as u32;
            sales.push(Sale {
                user: format!("c{user}"),
                item: format!("P{item}"),
                time,
            });
        }
    }
    sales
}

/// The number in an id such as `SKU-12` or `m7`.
pub fn parse_item_number(id: &str) -> u32 {
    id.trim_start_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .unwrap()
}

impl TestDirectory {
    pub fn write_sales<'a>(&self, name: &str, sales: impl IntoIterator<Item = &'a Sale>) {
        self.write_lines(name, TIMED_HEADER, sales.into_iter().map(Sale::to_row));
    }

    /// Writes a copy of the CSV file `source` with `rows` appended.
    pub fn write_extended(&self, name: &str, source: &str, rows: &str) {
        self.write(name, self.read_text(source) + rows);
    }

    /// Writes `groups.csv` and `groups-items.csv`: 300 customers in four groups, of which group `g`
    /// buys `SKU-(10g+1)` to `SKU-(10g+10)`, the category `cat{g}`.
    pub fn write_group_log(&self) {
        let mut rng = Rng::with_seed(1);
        let rows = (0..300).flat_map(|user| {
            let items = sample_distinct(&mut rng, 1..=10, 6).into_iter();
            items.map(move |item| format!("c{user},SKU-{}", 10 * (user % 4) + item))
        });
        self.write_lines("groups.csv", "customer,sku", rows);
        let items = (1..=40).map(|item| format!("SKU-{item},cat{},yes", (item - 1) / 10));
        self.write_lines("groups-items.csv", "sku,category,in_stock", items);
    }

    /// A directory with the files of [`TestDirectory::write_group_log`], and `model` trained on them.
    pub fn with_group_model() -> Self {
        let directory = Self::new();
        directory.write_group_log();
        directory.run("train groups.csv --items groups-items.csv --out model");
        directory
    }

    /// Writes `out-of-ten.csv`, where each of four groups likes ten items and not the next ten, and
    /// `out-of-five.csv`, where 20 users give 4 or 5 stars to some of `m1` to `m10`.
    pub fn write_rating_logs(&self) {
        let mut rng = Rng::with_seed(1);
        let mut generate_ratings = |user: u32, group: u32, count, ratings: RangeInclusive<u32>| {
            let items = sample_distinct(&mut rng, 1..=10, count).into_iter();
            let format_row = |item| {
                format!(
                    "u{user},m{},{}",
                    10 * (group % 4) + item,
                    rng.u32(ratings.clone())
                )
            };
            items.map(format_row).collect::<Vec<_>>()
        };
        let rows = (0..300).flat_map(|user| {
            [
                generate_ratings(user, user, 6, 8..=10),
                generate_ratings(user, user + 1, 3, 1..=7),
            ]
        });
        self.write_lines("out-of-ten.csv", "user,item,rating", rows.flatten());
        let rows = (300..320).flat_map(|user| generate_ratings(user, 0, 4, 4..=5));
        self.write_lines("out-of-five.csv", "user,item,rating", rows);
    }
}
