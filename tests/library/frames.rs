//! A data frame and a file of the same table give the same events.

use cinecoder::Dataset;
use cinecoder::data::{FrameReader, ReadOptions};
use cinecoder::io::{Column, ColumnBatch, NULL_INTEGER, Value};
use fastrand::Rng;

/// The type of a column in a frame.
#[derive(Clone, Copy, Debug)]
enum ColumnType {
    Integer,
    Float,
    Time,
    Text,
    Mixed,
}

/// A column as a file has it, and the type that a frame gives it.
struct TestColumn {
    name: &'static str,
    column_type: ColumnType,
    cells: Vec<String>,
}

impl TestColumn {
    fn convert_rows(&self, rows: std::ops::Range<usize>) -> Column {
        let cells = self.cells[rows].iter();
        let parse_integer = |cell: &String| cell.parse().unwrap_or(NULL_INTEGER);
        let parse_value = |cell: &String| match cell.parse() {
            _ if cell.is_empty() => Value::Null,
            Ok(integer) => Value::Integer(integer),
            Err(_) => Value::Text(cell.clone().into()),
        };
        match self.column_type {
            ColumnType::Integer => Column::Integer(cells.map(parse_integer).collect()),
            ColumnType::Time => Column::Time(cells.map(parse_integer).collect()),
            ColumnType::Float => {
                Column::Float(cells.map(|cell| cell.parse().unwrap_or(f64::NAN)).collect())
            }
            ColumnType::Mixed => Column::Mixed(cells.map(parse_value).collect()),
            ColumnType::Text => {
                let mut bytes = Vec::new();
                let mut offsets = vec![0];
                for cell in cells {
                    bytes.extend(cell.as_bytes());
                    offsets.push(bytes.len());
                }
                Column::Text { bytes, offsets }
            }
        }
    }
}

/// A column's name, the types that can hold it, and a generator of its cells.
type ColumnSpec = (&'static str, &'static [ColumnType], fn(&mut Rng) -> String);

fn generate_table(row_count: usize, rng: &mut Rng) -> Vec<TestColumn> {
    use ColumnType::{Float, Integer, Mixed, Text, Time};
    const ANY: &[ColumnType] = &[Integer, Float, Text, Mixed];
    let users: [ColumnSpec; 2] = [
        ("user", ANY, |rng| rng.u32(..30).to_string()),
        ("customer_id", &[Text, Mixed], |rng| {
            format!("zoé {}", rng.u32(..30))
        }),
    ];
    let items: [ColumnSpec; 4] = [
        ("item", ANY, |rng| rng.u32(22_400..22_440).to_string()),
        ("item", &[Float, Text], |rng| {
            format!("{}.0", rng.u32(100_080..100_120))
        }),
        ("sku", &[Text], |rng| {
            format!("{:01$}", rng.u32(..20), rng.usize(2..4))
        }),
        ("sku", &[Text, Mixed], |rng| {
            format!("{}{}", rng.u32(1..20), ["", "A"][rng.usize(..2)])
        }),
    ];
    let values: [ColumnSpec; 3] = [
        ("rating", ANY, |rng| rng.u8(1..=5).to_string()),
        ("rating", &[Float, Text], |rng| {
            (f32::from(rng.u8(1..=10)) / 2.0).to_string()
        }),
        ("quantity", ANY, |rng| rng.u8(1..40).to_string()),
    ];
    let times: [ColumnSpec; 4] = [
        ("timestamp", &[Integer, Float, Time, Text], |rng| {
            rng.u32(1_600_000_000..1_610_000_000).to_string()
        }),
        ("timestamp", ANY, |rng| {
            rng.u64(1_600_000_000_000..1_610_000_000_000).to_string()
        }),
        ("date", ANY, |rng| {
            rng.u32(20_240_101..=20_240_131).to_string()
        }),
        ("date", &[Text, Mixed], |rng| {
            format!("2024-0{}-{}", rng.u8(1..10), rng.u8(10..29))
        }),
    ];
    let mut specs = vec![rng.choice(users).unwrap(), rng.choice(items).unwrap()];
    specs.extend(rng.choice(values).filter(|_| rng.u8(..4) > 0));
    specs.extend(rng.choice(times).filter(|_| rng.u8(..4) > 0));
    rng.shuffle(&mut specs);
    let generate_column = |(name, types, generate_cell): ColumnSpec| TestColumn {
        name,
        column_type: *rng.choice(types).unwrap(),
        cells: (0..row_count)
            .map(|_| {
                if rng.u8(..100) == 0 {
                    String::new()
                } else {
                    generate_cell(rng)
                }
            })
            .collect(),
    };
    specs.into_iter().map(generate_column).collect()
}

#[test]
fn a_file_and_a_frame_of_the_same_table_give_the_same_events() {
    let options = ReadOptions::default();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let row_count = rng.usize(50..400);
        let table = generate_table(row_count, &mut rng);
        let names: Vec<_> = table.iter().map(|column| column.name.to_owned()).collect();
        let types: Vec<_> = table.iter().map(|column| column.column_type).collect();
        let context = format!("seed {seed}: {names:?} as {types:?}");

        let mut text = names.join(",") + "\n";
        for row in 0..row_count {
            let cells: Vec<_> = table
                .iter()
                .map(|column| column.cells[row].as_str())
                .collect();
            text += &(cells.join(",") + "\n");
        }
        let file = Dataset::from_bytes("table.csv", text.as_bytes(), &options).expect(&context);

        let create_batch = |columns: &[usize], rows: std::ops::Range<usize>| ColumnBatch {
            columns: columns
                .iter()
                .map(|&index| table[index].convert_rows(rows.clone()))
                .collect(),
            lines: Vec::new(),
        };
        let sample = create_batch(
            &Vec::from_iter(0..table.len()),
            0..row_count.min(FrameReader::SAMPLE_ROWS),
        );
        let mut reader = FrameReader::new(&names, &sample, &options).expect(&context);
        let batch_size = rng.usize(1..=row_count);
        for first in (0..row_count).step_by(batch_size) {
            let batch = create_batch(
                reader.required_columns(),
                first..row_count.min(first + batch_size),
            );
            reader.append(&batch).expect(&context);
        }
        let frame = Dataset::from_records(reader.finish().unwrap(), &options).expect(&context);

        let list_events = |data: &Dataset| -> Vec<Vec<_>> {
            data.events()
                .histories()
                .map(|it| it.iter().collect())
                .collect()
        };
        assert_eq!(
            (&frame.users[..], &frame.items[..]),
            (&file.users[..], &file.items[..]),
            "{context}"
        );
        assert_eq!(frame.feedback(), file.feedback(), "{context}");
        assert_eq!(list_events(&frame), list_events(&file), "{context}");
        let has_times = names
            .iter()
            .any(|name| name == "date" || name == "timestamp");
        assert_eq!(frame.require_times().is_ok(), has_times, "{context}");
        assert!(
            frame
                .events()
                .times()
                .iter()
                .all(|&time| time == 0 || time >= 1_600_000_000),
            "{context}"
        );
    }
}
