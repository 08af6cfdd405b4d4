//! The endpoints, and the admission control in front of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, MatchedPath, Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use chrono::{DateTime, SecondsFormat};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::access::{AccessPolicy, Privilege};
use super::error::{ApiError, format_diagnostic};
use super::metrics::{self, Metrics};
use super::requests::{MAX_BODY_BYTES, PredictRequest, RecommendRequest, parse_similar_query};
use super::scheduler::{MAX_IN_FLIGHT, Scheduler};
use super::snapshot::SnapshotCell;
use crate::recommend::{Answer, Scored};

/// The time that a request has for its body to arrive and to be answered.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// What every request shares.
struct ServerState {
    access: AccessPolicy,
    scheduler: Scheduler,
    snapshots: Arc<SnapshotCell>,
    metrics: Arc<Metrics>,
    in_flight: Semaphore,
}

type SharedState = State<Arc<ServerState>>;

pub fn create_router(
    access: AccessPolicy,
    scheduler: Scheduler,
    snapshots: Arc<SnapshotCell>,
    metrics: Arc<Metrics>,
) -> Router {
    let cors_layer = access.create_cors_layer();
    let state = Arc::new(ServerState {
        access,
        scheduler,
        snapshots,
        metrics,
        in_flight: Semaphore::new(MAX_IN_FLIGHT),
    });
    let reject_endpoint = |status| {
        move || async move {
            ApiError(
                status,
                "there is no such endpoint; see /openapi.json".into(),
            )
        }
    };
    let openapi = (
        [(header::CONTENT_TYPE, "application/json")],
        include_str!("openapi.json"),
    );
    let router = Router::new()
        .route("/recommend", post(handle_recommend))
        .route("/predict", post(handle_predict))
        .route("/similar/{*id}", get(handle_similar))
        .route("/health", get(handle_health))
        .route("/metrics", get(handle_metrics))
        .route("/openapi.json", get(openapi))
        .fallback(reject_endpoint(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(reject_endpoint(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(
            state.clone(),
            measure_request,
        ))
        .with_state(state);
    match cors_layer {
        Some(layer) => router.layer(layer),
        None => router,
    }
}

async fn measure_request(State(state): SharedState, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let pattern = request
        .extensions()
        .get::<MatchedPath>()
        .map(MatchedPath::as_str);
    let route = metrics::ROUTES
        .into_iter()
        .find(|&route| Some(route) == pattern)
        .unwrap_or(metrics::OTHER_ROUTE);
    let response = admit_request(&state, route, request, next)
        .await
        .into_response();
    state
        .metrics
        .count_request(route, response.status(), start.elapsed());
    response
}

async fn admit_request(
    state: &ServerState,
    route: &str,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    state.access.check_host(request.headers())?;
    if route == "/health" {
        return Ok(next.run(request).await);
    }
    let privilege = state.access.find_privilege(request.headers());
    let may_be_signed = route == "/recommend" && state.access.accepts_signatures();
    if privilege == Privilege::Unauthenticated && !may_be_signed {
        return Err(ApiError::unauthorized());
    }
    // Metrics matter most when the server is overloaded.
    if route == "/metrics" {
        return Ok(next.run(request).await);
    }
    request.extensions_mut().insert(privilege);
    let _permit = state
        .in_flight
        .try_acquire()
        .map_err(|_| ApiError::overloaded())?;
    tokio::time::timeout(REQUEST_TIMEOUT, next.run(request))
        .await
        .map_err(|_| {
            let message = format!(
                "the request took over {} seconds, which is the limit",
                REQUEST_TIMEOUT.as_secs()
            );
            ApiError(StatusCode::SERVICE_UNAVAILABLE, message)
        })
}

fn parse_body<T: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<T, ApiError> {
    let body = body.map_err(|rejection| ApiError(rejection.status(), rejection.body_text()))?;
    let Json(request) = Json::from_bytes(&body)
        .map_err(|rejection| ApiError(rejection.status(), rejection.body_text()))?;
    Ok(request)
}

#[derive(Serialize)]
struct RecommendResponse {
    #[serde(flatten)]
    answer: Answer,
    warnings: Vec<String>,
}

async fn handle_recommend(
    State(state): SharedState,
    Extension(privilege): Extension<Privilege>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<RecommendResponse>, ApiError> {
    let request: RecommendRequest = parse_body(body).map_err(|error| match privilege {
        Privilege::Unauthenticated => ApiError::unauthorized(),
        Privilege::Public | Privilege::Trusted => error,
    })?;
    state.access.authorize_user(
        privilege,
        request.user.as_deref(),
        request.user_signature.as_deref(),
    )?;
    request.check_limits()?;
    let answer = state.scheduler.recommend(request).await?;
    let warnings = answer.warnings.iter().map(format_diagnostic).collect();
    Ok(Json(RecommendResponse { answer, warnings }))
}

async fn handle_predict(
    State(state): SharedState,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, ApiError> {
    let request: PredictRequest = parse_body(body)?;
    request.check_limits()?;
    let response = state.scheduler.run_job(move |snapshot| {
        let (ratings, unknown) = snapshot
            .recommender
            .predict(&request.history, &request.items)?;
        let create_entry = |(item, rating)| json!({ "item": item, "prediction": rating });
        let items: Vec<_> = request
            .items
            .iter()
            .zip(ratings)
            .map(create_entry)
            .collect();
        Ok(json!({ "items": items, "unknown": unknown }))
    });
    Ok(Json(response.await?))
}

#[derive(Serialize)]
struct SimilarResponse {
    items: Vec<Scored>,
    warnings: Vec<String>,
}

async fn handle_similar(
    State(state): SharedState,
    id: Result<Path<String>, PathRejection>,
    parameters: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Json<SimilarResponse>, ApiError> {
    let Path(id) = id.map_err(ApiError::invalid)?;
    let query = parse_similar_query(parameters.map_err(ApiError::invalid)?.0)?;
    let Answer {
        items, warnings, ..
    } = state.scheduler.find_similar(id, query).await?;
    Ok(Json(SimilarResponse {
        items,
        warnings: warnings.iter().map(format_diagnostic).collect(),
    }))
}

/// It needs no token, so it names no file and no user.
async fn handle_health(State(state): SharedState) -> Json<Value> {
    let serving = state.snapshots.get_state();
    let model = serving.snapshot.recommender.model();
    let last_event = serving
        .snapshot
        .get_last_event_time()
        .and_then(|time| DateTime::from_timestamp(time.into(), 0));
    Json(json!({
        "status": if serving.is_stale { "stale" } else { "ok" },
        "items": model.items().len(),
        "reloads": serving.reload_count,
        "checksum": format!("{:08x}", serving.snapshot.checksum),
        "preset": model.config().preset.to_string(),
        "last_event": last_event.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)),
    }))
}

async fn handle_metrics(State(state): SharedState) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)],
        state.metrics.encode_text(&state.snapshots.get_state()),
    )
}
