//! The text of a step or of an experiment, inside the panel that shows its outcome.

use leptos::prelude::*;

use super::experiments::{Experiment, PAPERS, Variant};
use super::steps::STEPS;
use crate::browser::scroll_to;
use crate::state::app;

fn findings(experiment: &'static Experiment) -> impl IntoView {
    let row = |variant: &'static Variant| {
        view! {
            <tr title=experiment.settings_of(variant)>
                <th scope="row">{variant.name}</th>
                <td>{variant.paper}</td>
                <td>{variant.ours}</td>
            </tr>
        }
    };
    view! {
        <div class="findings">
            <div>
                <p><b>"The paper: "</b>{experiment.paper}</p>
                <p><b>"Ours, on the bundled data: "</b>{experiment.ours}</p>
            </div>
            <table>
                <thead>
                    <tr>
                        <th scope="col">{experiment.measure}</th>
                        <th scope="col">"Paper"</th>
                        <th scope="col">"Ours"</th>
                    </tr>
                </thead>
                <tbody>{experiment.variants.iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
}

/// The heading and the body of a `topic`, if its outcome is in this `panel`.
fn text_of(topic: &str, panel: &str) -> Option<(&'static str, AnyView)> {
    if let Some(step) = STEPS.iter().find(|step| step.title == topic) {
        return (step.panel == panel)
            .then(|| (step.title, view! { <p>{step.text}</p> }.into_any()));
    }
    let experiment = PAPERS
        .iter()
        .flat_map(|paper| paper.experiments)
        .find(|experiment| experiment.name == topic && experiment.panel == panel)?;
    Some((experiment.question, findings(experiment).into_any()))
}

#[component]
pub fn Note(panel: &'static str) -> impl IntoView {
    let topic = app().runs.topic;
    move || {
        let (heading, body) = text_of(topic.get()?, panel)?;
        Some(view! {
            <div class="note">
                <div class="heading">
                    <h3>{heading}</h3>
                    <button class="quiet" on:click=|_| scroll_to("lesson")>
                        "Back to the lesson"
                    </button>
                    <button class="quiet" on:click=move |_| topic.set(None)>"Hide this"</button>
                </div>
                {body}
            </div>
        })
    }
}
