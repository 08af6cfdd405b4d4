//! Charts as SVG, for the HTML report and for the page. Colours come from the classes in a
//! style sheet: `grid`, `tick`, `bar`, and `line` beside each series' own.

use crate::data::HistogramBin;

const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 220.0;
const LEFT: f64 = 46.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 38.0;
/// The baseline of the labels under the x axis.
const X_LABEL_BASELINE: f64 = BOTTOM + 16.0;
/// The approximate number of intervals between an axis's ticks.
const TARGET_INTERVAL_COUNT: usize = 5;

/// Escapes `text` for HTML or SVG.
pub fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// Formats `value` compactly: `0.35`, `120`, `15k`, `2M`.
pub fn format_compact(value: f64) -> String {
    match value.abs() {
        1e6.. => format!("{}M", round_decimals(value / 1e6)),
        1e4.. => format!("{}k", round_decimals(value / 1e3)),
        _ => round_decimals(value).to_string(),
    }
}

/// Rounds to four decimals. Adding zero turns -0 into 0.
fn round_decimals(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}

/// One curve.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// Its CSS classes.
    pub class: String,
    /// Its points, from left to right.
    pub points: Vec<(f64, f64)>,
}

/// A line chart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineChart {
    /// The accessible name, for a screen reader.
    pub title: String,
    /// The label of the x axis.
    pub x_label: String,
    /// Whether the x axis is logarithmic, in powers of ten from 1.
    pub log_x: bool,
    /// The minimum upper bound of the x axis, so that a growing curve does not rescale it.
    pub x_end: f64,
    /// The curves, back to front.
    pub series: Vec<Series>,
    /// The y value and the label of a horizontal reference line.
    pub level: Option<(f64, String)>,
}

/// Ticks at round numbers that span `min` to `max`.
fn compute_ticks(min: f64, max: f64) -> Vec<f64> {
    if min < max {
        compute_ticks_in_range(min, max)
    } else if min == max {
        compute_ticks_in_range(min, min + 1.0)
    } else {
        // There are no points yet.
        compute_ticks_in_range(0.0, 1.0)
    }
}

/// Multiples of a step that is 1, 2, 5 or 10 times a power of ten.
fn compute_ticks_in_range(min: f64, max: f64) -> Vec<f64> {
    /// Prevents a rounding error from adding a tick.
    const TOLERANCE: f64 = 1e-6;
    let span = max - min;
    let intervals = TARGET_INTERVAL_COUNT as f64;
    let power_of_ten = 10f64.powf((span / intervals).log10().floor());
    let multiple = [1.0, 2.0, 5.0]
        .into_iter()
        .find(|multiple| span / (multiple * power_of_ten) <= intervals)
        .unwrap_or(10.0);
    let step = multiple * power_of_ten;
    let first = (min / step + TOLERANCE).floor() as i64;
    let last = (max / step - TOLERANCE).ceil() as i64;
    (first..=last).map(|index| index as f64 * step).collect()
}

/// The pixel coordinate of `value` on an axis whose first tick is at `start_pixel` and whose last
/// is at `end_pixel`.
fn scale_to_pixels(value: f64, ticks: &[f64], start_pixel: f64, end_pixel: f64) -> f64 {
    let first = ticks[0];
    let last = ticks[ticks.len() - 1];
    start_pixel + (end_pixel - start_pixel) * (value - first) / (last - first)
}

fn render_label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(
        r#"<text class="tick" x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#,
        escape_html(text)
    )
}

/// The `<svg>` element around a chart's `body`, with the y axis and the x axis's caption.
fn render_frame(title: &str, x_label: &str, y_ticks: &[f64], body: &str) -> String {
    let title = escape_html(title);
    let mut svg = format!(
        r#"<svg class="chart" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">"#
    );
    for &tick in y_ticks {
        let y = scale_to_pixels(tick, y_ticks, BOTTOM, TOP);
        svg += &format!(r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
        svg += &render_label(LEFT - 6.0, y + 4.0, "end", &format_compact(tick));
    }
    svg += &render_label((LEFT + RIGHT) / 2.0, HEIGHT - 4.0, "middle", x_label);
    svg + body + "</svg>"
}

/// A horizontal reference line, with `name` above it or, near the top, below it.
fn render_reference_line(y: f64, name: &str) -> String {
    let line = format!(r#"<path class="line level" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
    let is_near_top = y < TOP + 16.0;
    let name_y = if is_near_top { y + 14.0 } else { y - 5.0 };
    line + &render_label(RIGHT, name_y, "end", name)
}

impl Series {
    /// The points with a finite y value. The loss of a diverged run is not finite.
    fn iter_finite_points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().copied().filter(|(_, y)| y.is_finite())
    }
}

impl LineChart {
    /// `x` in the units of the x axis's ticks.
    fn transform_x(&self, x: f64) -> f64 {
        if self.log_x { x.max(1.0).log10() } else { x }
    }

    fn compute_x_ticks(&self) -> Vec<f64> {
        let mut end = self.transform_x(self.x_end);
        for (x, _) in self.series.iter().flat_map(Series::iter_finite_points) {
            end = end.max(self.transform_x(x));
        }
        if self.log_x {
            let last_power = end.ceil().max(1.0) as i32;
            (0..=last_power).map(f64::from).collect()
        } else {
            compute_ticks(0.0, end)
        }
    }

    fn compute_y_ticks(&self) -> Vec<f64> {
        let points = self.series.iter().flat_map(Series::iter_finite_points);
        let mut y_values: Vec<f64> = points.map(|(_, y)| y).collect();
        if let Some((level, _)) = &self.level {
            y_values.push(*level);
        }
        let min = y_values.iter().copied().fold(f64::MAX, f64::min);
        let max = y_values.iter().copied().fold(f64::MIN, f64::max);
        compute_ticks(min, max)
    }

    /// The chart as an `<svg>` element.
    pub fn to_svg(&self) -> String {
        let x_ticks = self.compute_x_ticks();
        let y_ticks = self.compute_y_ticks();
        let x_pixel = |x: f64| scale_to_pixels(x, &x_ticks, LEFT, RIGHT);
        let y_pixel = |y: f64| scale_to_pixels(y, &y_ticks, BOTTOM, TOP);

        let mut body = String::new();
        for &tick in &x_ticks {
            let value = if self.log_x { 10f64.powf(tick) } else { tick };
            body += &render_label(
                x_pixel(tick),
                X_LABEL_BASELINE,
                "middle",
                &format_compact(value),
            );
        }
        if let Some((level, name)) = &self.level {
            body += &render_reference_line(y_pixel(*level), name);
        }
        for series in &self.series {
            if series.points.is_empty() {
                continue;
            }
            let vertices: Vec<String> = series
                .iter_finite_points()
                .map(|(x, y)| format!("{:.1} {:.1}", x_pixel(self.transform_x(x)), y_pixel(y)))
                .collect();
            let path = vertices.join("L");
            let class = escape_html(&series.class);
            // The closing `h0` makes a series of one point show as a dot.
            body += &format!(r#"<path class="line {class}" d="M{path}h0"/>"#);
        }
        render_frame(&self.title, &self.x_label, &y_ticks, &body)
    }
}

/// A histogram as an `<svg>` element.
pub fn render_histogram(title: &str, x_label: &str, bars: &[HistogramBin]) -> String {
    let max_count = bars.iter().map(|bar| bar.count).max().unwrap_or(1);
    let y_ticks = compute_ticks(0.0, max_count as f64);
    let spacing = (RIGHT - LEFT) / bars.len() as f64;
    let width = spacing * 0.9;
    let label_interval = bars.len().div_ceil(TARGET_INTERVAL_COUNT).max(1);

    let mut body = String::new();
    for (index, bar) in bars.iter().enumerate() {
        let x = LEFT + index as f64 * spacing;
        let y = scale_to_pixels(bar.count as f64, &y_ticks, BOTTOM, TOP);
        let outline = format!("M{x:.1} {BOTTOM}V{y:.1}h{width:.2}V{BOTTOM}z");
        let tooltip = format!("{}: {}", escape_html(&bar.label), bar.count);
        body += &format!(r#"<path class="bar" d="{outline}"><title>{tooltip}</title></path>"#);
        if index % label_interval == 0 {
            body += &render_label(x + spacing / 2.0, X_LABEL_BASELINE, "middle", &bar.label);
        }
    }
    render_frame(title, x_label, &y_ticks, &body)
}
