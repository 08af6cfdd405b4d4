//! The Lab: train by hand, and watch how it works.

mod command;
mod controls;
mod curves;
mod experiments;
mod lesson;
mod map;
mod note;
mod race;
mod sampling;
mod steps;
mod trace;
mod transport;

use leptos::prelude::*;

#[component]
pub fn Lab() -> impl IntoView {
    view! {
        <section class="hero">
            <div>
                <h1>"Watch it learn"</h1>
                <p class="lede">
                    "Every picture here is drawn from the model that is training in this tab."
                </p>
            </div>
        </section>
        <transport::Transport/>
        <div class="lab">
            <div class="panels">
                <lesson::Lesson/>
                <curves::Curves/>
                <sampling::Sampling/>
                <race::Race/>
                <trace::Trace/>
                <map::FilmMap/>
            </div>
            <controls::Controls/>
        </div>
    }
}
