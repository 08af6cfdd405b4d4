//! Loss and held-out quality as they come, beside earlier runs and the visitor's own list.

use cinecoder::report::chart::{LineChart, Series};
use cinecoder::report::{Epoch, Report};
use cinecoder::text::format_thousands;
use cinecoder_protocol::{Card, Progress, Request, Setup};
use leptos::prelude::*;

use super::note::Note;
use crate::discover::genre_class;
use crate::engine::send;
use crate::runs::PastRun;
use crate::state::app;

const COLOURS: usize = 5;

fn class(run: &PastRun) -> String {
    format!("past past{}", run.number % COLOURS)
}

/// NDCG@100 or RMSE.
fn measure(report: &Report) -> &'static str {
    let Some(score) = report.baseline else {
        return "quality";
    };
    let (name, _) = score.primary_metric();
    name
}

/// A run's name: its settings, and any changes of rate.
fn describe(setup: &Setup) -> String {
    let mut parts: Vec<_> = setup
        .settings
        .iter()
        .map(|(name, value)| format!("{name} {value}"))
        .collect();
    if parts.is_empty() {
        parts.push("the defaults".into());
    }
    for change in &setup.rate_changes {
        let step = format_thousands(change.step);
        parts.push(format!("then rate {} after step {step}", change.rate));
    }
    parts.join(", ")
}

/// The epoch that a run has gone back to, because it validated better than the last.
fn earlier_best(report: &Report) -> Option<&Epoch> {
    let (_, earlier) = report.epochs.split_last()?;
    earlier
        .iter()
        .find(|epoch| epoch.epoch == report.kept_epoch)
}

/// The score of the model that the run has now, and the epoch that it is from.
fn result(run: &Progress) -> String {
    if run.has_failed() {
        return "diverged".into();
    }
    let Some(score) = run.report.validation else {
        return String::new();
    };
    let (name, value) = score.primary_metric();
    let epoch = run.report.kept_epoch;
    let remark = earlier_best(&run.report).map_or("", |_| ", the best");
    format!("{name} {value:.3} at epoch {epoch}{remark}")
}

#[component]
pub fn Curves() -> impl IntoView {
    let app = app();
    // Only what the charts draw, so that they are redrawn after each epoch and not each step.
    let report = Memo::new(move |_| {
        app.runs.progress.with(|run| Report {
            epochs: run.report.epochs.clone(),
            baseline: run.report.baseline,
            kept_epoch: run.report.kept_epoch,
            ..Report::default()
        })
    });
    let chart = move |title: String, value: fn(&Epoch) -> Option<f64>, level| {
        let curve = |class: String, report: &Report| {
            report.create_series(&class, |epoch| Some((epoch.epoch as f64, value(epoch)?)))
        };
        let past = app.runs.past.read();
        let now = report.read();
        let mut series = Vec::new();
        for run in past.iter() {
            // Runs that rank and runs that predict ratings have nothing to compare.
            if measure(&run.progress.report) == measure(&now) {
                series.push(curve(class(run), &run.progress.report));
            }
        }
        series.push(curve("now".into(), &now));
        if let Some(epoch) = earlier_best(&now)
            && let Some(height) = value(epoch)
        {
            series.push(Series {
                class: "dot".into(),
                points: vec![(epoch.epoch as f64, height)],
            });
        }
        let epochs = app
            .runs
            .fitted
            .with(|run| Some(run.as_ref()?.config.recipe.training()?.epochs))
            .unwrap_or(1);
        LineChart {
            title,
            x_label: "epoch".into(),
            x_end: epochs as f64,
            series,
            level,
            log_x: false,
        }
        .to_svg()
    };
    let quality = move || report.with(|report| format!("{} on held-out data", measure(report)));
    let loss_chart = move || {
        chart(
            "Training loss by epoch".into(),
            |epoch| Some(epoch.loss),
            None,
        )
    };
    let quality_chart = move || {
        chart(
            quality(),
            Epoch::quality,
            report.with(Report::get_baseline_level),
        )
    };

    let earlier = move |run: PastRun| {
        view! {
            <li class=class(&run)>
                {describe(&run.progress.setup)}
                <span>{result(&run.progress)}</span>
            </li>
        }
    };
    let this_run = move || {
        let name = app.runs.progress.with(|run| describe(&run.setup));
        format!("This run: {name}")
    };
    let nothing_to_clear = move || app.runs.past.with(Vec::is_empty);
    let clear = move |_| app.runs.past.set(Vec::new());

    let pick =
        |card: Card| view! { <li class=genre_class(&card.film)>{card.film.title.clone()}</li> };
    let picks = Memo::new(move |_| app.insight.with(|insight| insight.picks.clone()));
    let list_caption = move || {
        if app.picks.with(|picks| picks.personal) {
            "Your list, by this run"
        } else {
            "A stranger's list (rate films to see yours)"
        }
    };
    let cannot_serve = move || {
        app.runs
            .progress
            .with(|run| run.serving || run.report.steps == 0)
    };
    let serve = move |_| send(&Request::Serve);
    view! {
        <section class="panel" id="curves">
            <div class="heading">
                <h2>"Learning"</h2>
                <button disabled=nothing_to_clear on:click=clear>"Clear earlier runs"</button>
            </div>
            <Note panel="curves"/>
            <div class="curves">
                <figure id="loss-chart">
                    <figcaption>"Training loss"</figcaption>
                    <div inner_html=loss_chart></div>
                </figure>
                <figure id="quality-chart">
                    <figcaption>{quality}</figcaption>
                    <div inner_html=quality_chart></div>
                </figure>
                <ul class="runs">
                    <li class="now">
                        {this_run}
                        <span>{move || app.runs.progress.with(result)}</span>
                    </li>
                    {move || app.runs.past.get().into_iter().rev().map(earlier).collect_view()}
                </ul>
                <figure class="own-list">
                    <figcaption>{list_caption}</figcaption>
                    <ol>{move || picks.get().into_iter().map(pick).collect_view()}</ol>
                    <button disabled=cannot_serve on:click=serve>
                        "Use this model in Discover"
                    </button>
                </figure>
            </div>
        </section>
    }
}
