//! Metrics for Prometheus.

use std::time::{Duration, UNIX_EPOCH};

use axum::http::StatusCode;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::snapshot::ServingState;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// The values of the label `route`. They are patterns, so no id is recorded.
pub const ROUTES: [&str; 7] = [
    "/recommend",
    "/predict",
    "/similar/{*id}",
    "/health",
    "/metrics",
    "/openapi.json",
    OTHER_ROUTE,
];
pub const OTHER_ROUTE: &str = "other";
const STATUSES: [u16; 10] = [200, 400, 401, 403, 404, 405, 413, 422, 500, 503];
const LOADED: [(&str, &str); 1] = [("outcome", "loaded")];
const REJECTED: [(&str, &str); 1] = [("outcome", "refused")];

type SingleLabel = [(&'static str, &'static str); 1];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<RequestLabels, Counter>,
    latencies: Family<SingleLabel, Histogram>,
    reloads: Family<SingleLabel, Counter>,
    pub connections: Gauge,
}

impl Metrics {
    /// Every series starts at zero, since `rate` misses the first increase of one that does not.
    pub fn new() -> Self {
        let metrics = Self {
            requests: Family::default(),
            latencies: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_25, 2.0, 16))
            }),
            reloads: Family::default(),
            connections: Gauge::default(),
        };
        for route in ROUTES {
            drop(metrics.latencies.get_or_create(&[("route", route)]));
            for status in STATUSES {
                drop(
                    metrics
                        .requests
                        .get_or_create(&RequestLabels { route, status }),
                );
            }
        }
        for outcome in [LOADED, REJECTED] {
            drop(metrics.reloads.get_or_create(&outcome));
        }
        metrics
    }

    pub fn count_request(&self, route: &'static str, status: StatusCode, latency: Duration) {
        self.requests
            .get_or_create(&RequestLabels {
                route,
                status: status.as_u16(),
            })
            .inc();
        self.latencies
            .get_or_create(&[("route", route)])
            .observe(latency.as_secs_f64());
    }

    pub fn count_reload(&self, is_loaded: bool) {
        self.reloads
            .get_or_create(if is_loaded { &LOADED } else { &REJECTED })
            .inc();
    }

    /// The metrics in the OpenMetrics text format.
    pub fn encode_text(&self, state: &ServingState) -> String {
        let mut registry = Registry::with_prefix("cinecoder");
        registry.register("requests", "Requests answered", self.requests.clone());
        registry.register(
            "request_seconds",
            "The time to answer a request",
            self.latencies.clone(),
        );
        registry.register(
            "reloads",
            "Changes of the served files",
            self.reloads.clone(),
        );
        registry.register("connections", "Open connections", self.connections.clone());
        let load_time = state
            .snapshot
            .loaded_at
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        for (name, help, value) in [
            (
                "stale",
                "1 if a file on disk was rejected",
                Some(i64::from(state.is_stale)),
            ),
            (
                "loaded_timestamp_seconds",
                "When a file was last loaded",
                Some(load_time.as_secs() as i64),
            ),
            (
                "last_event_timestamp_seconds",
                "The last event of the model's training data",
                state.snapshot.get_last_event_time().map(i64::from),
            ),
        ] {
            if let Some(value) = value {
                registry.register(name, help, ConstGauge::new(value));
            }
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("writing to a string cannot fail");
        text
    }
}
