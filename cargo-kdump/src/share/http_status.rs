//! Finding out which HTTP status made a request fail.
//!
//! `object_store` keeps the status in a private error type. So its HTTP client is wrapped in one that records each
//! error response, and passes it on for the library to handle and retry as usual.

use std::cell::Cell;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::StatusCode;
use reqwest::header::LOCATION;

/// A response whose status is not a success.
#[derive(Debug)]
pub struct ErrorResponse {
    pub status: StatusCode,
    /// S3's name for the error, such as `AccessDenied`. The rest of the body is not kept, since it repeats the request
    /// with its key and token.
    pub s3_code: Option<String>,
}

/// The failure of a call to `object_store`.
#[derive(Debug)]
pub struct StoreError {
    pub cause: object_store::Error,
    /// The response to the call's last request, if that was an error response.
    pub response: Option<ErrorResponse>,
}

impl StoreError {
    /// Whether the object does not exist. The library says so for status 405 too, which is no evidence of that.
    pub fn is_not_found(&self) -> bool {
        let status = self.response.as_ref().map(|response| response.status);
        matches!(self.cause, object_store::Error::NotFound { .. }) && status != Some(StatusCode::METHOD_NOT_ALLOWED)
    }
}

tokio::task_local! {
    /// Each call has its own, since several run at once through one client.
    static LAST_ERROR_RESPONSE: Cell<Option<ErrorResponse>>;
}

/// Awaits a call to a store. If that was built with [`RecordingConnector`], a failure includes the server's response.
pub async fn with_status<T>(call: impl Future<Output = object_store::Result<T>>) -> Result<T, StoreError> {
    let recorded_call =
        async { call.await.map_err(|cause| StoreError { cause, response: LAST_ERROR_RESPONSE.with(Cell::take) }) };
    LAST_ERROR_RESPONSE.scope(Cell::new(None), recorded_call).await
}

fn record(response: Option<ErrorResponse>) {
    // Outside `with_status` there is nobody to read it.
    let _ = LAST_ERROR_RESPONSE.try_with(|last| last.set(response));
}

#[derive(Debug)]
pub struct RecordingConnector;

impl HttpConnector for RecordingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(RecordingClient { inner }))
    }
}

#[derive(Debug)]
struct RecordingClient {
    inner: HttpClient,
}

#[async_trait]
impl HttpService for RecordingClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        record(None);
        let response = self.inner.execute(request).await?;
        let status = response.status();
        if status.is_success() || is_bare_redirect(&response) {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await?;
        record(Some(ErrorResponse { status, s3_code: s3_error_code(&String::from_utf8_lossy(&body)) }));
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

/// S3 redirects with no location when the region is wrong. The library's own error says so, which a status would not.
fn is_bare_redirect(response: &HttpResponse) -> bool {
    let status = response.status();
    status.is_redirection() && status != StatusCode::NOT_MODIFIED && !response.headers().contains_key(LOCATION)
}

fn s3_error_code(body: &str) -> Option<String> {
    let (_, rest) = body.split_once("<Code>")?;
    let code = rest.split('<').next()?;
    Some(code.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn not_found(status: Option<StatusCode>) -> StoreError {
        StoreError {
            cause: object_store::Error::NotFound { path: "object".into(), source: "missing".into() },
            response: status.map(|status| ErrorResponse { status, s3_code: None }),
        }
    }

    #[test]
    fn a_refused_method_is_not_a_missing_object() {
        assert!(not_found(None).is_not_found());
        assert!(not_found(Some(StatusCode::NOT_FOUND)).is_not_found());
        assert!(!not_found(Some(StatusCode::METHOD_NOT_ALLOWED)).is_not_found());
    }

    #[test]
    fn only_the_code_of_an_s3_error_is_kept() {
        let body = "<Error><Code>AccessDenied</Code><Token>secret</Token></Error>";
        assert_eq!(s3_error_code(body).as_deref(), Some("AccessDenied"));
        assert_eq!(s3_error_code("<html>Forbidden</html>"), None);
    }
}
