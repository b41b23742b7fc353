//! The credentials and endpoints that the environment gives for a remote.

use anyhow::{Context as _, Result, ensure};
use kdump_build::internal::Environment;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientOptions, HeaderMap, HeaderValue};
use reqwest::Url;

/// With one of these, S3 has credentials without asking the instance's metadata service.
const CREDENTIAL_VARIABLES: [AmazonS3ConfigKey; 3] = [
    AmazonS3ConfigKey::AccessKeyId,
    AmazonS3ConfigKey::SecretAccessKey,
    AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
];

pub fn bearer(environment: &Environment) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if let Some(token) = environment.text("KDUMP_REMOTE_TOKEN") {
        let value = HeaderValue::from_str(&format!("Bearer {token}"));
        let mut value = value.ok().context("KDUMP_REMOTE_TOKEN holds a character that HTTP does not allow")?;
        value.set_sensitive(true);
        headers.insert("authorization", value);
    }
    Ok(headers)
}

/// Also gives the advice for refused access.
pub fn s3(url: &Url, environment: &Environment, options: ClientOptions) -> Result<(AmazonS3Builder, &'static str)> {
    let bucket = url.host_str().context("KDUMP_REMOTE names no bucket")?;
    ensure!(
        bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)),
        "`{bucket}` cannot name a bucket"
    );
    let mut builder = AmazonS3Builder::new().with_client_options(options);
    // In order, so that AWS_REGION beats AWS_DEFAULT_REGION. CI leaves a secret that it withholds empty.
    for name in environment.names().filter(|name| name.starts_with("AWS_")) {
        let (Ok(key), Some(value)) = (name.to_lowercase().parse(), environment.text(name)) else { continue };
        // The library panics on what it cannot put into a request.
        let is_endpoint = name.contains("ENDPOINT");
        let is_url =
            || Url::parse(&value).is_ok_and(|url| url.scheme().starts_with("http") && url.username().is_empty());
        ensure!(!is_endpoint || is_url(), "{name} must be a URL such as https://HOST:PORT");
        let is_name = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(is_name || !name.ends_with("REGION"), "{name} must be a region such as eu-west-1");
        let is_text = value.bytes().all(|byte| byte.is_ascii_graphic()) || name.ends_with("_FILE");
        ensure!(is_text, "{name} holds a space or a character that HTTP does not allow");
        builder = builder.with_config(key, value);
    }
    let has = |key: &AmazonS3ConfigKey| builder.get_config_value(key).is_some();
    let has_credentials = CREDENTIAL_VARIABLES.iter().any(has)
        || (has(&AmazonS3ConfigKey::WebIdentityTokenFile) && has(&AmazonS3ConfigKey::RoleArn))
        || (has(&AmazonS3ConfigKey::ContainerCredentialsFullUri)
            && has(&AmazonS3ConfigKey::ContainerAuthorizationTokenFile))
        || environment.text("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    Ok(match builder.with_bucket_name(bucket) {
        builder if has_credentials => (builder, "check the AWS credentials, and what they may do"),
        builder => (builder.with_skip_signature(true), "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    })
}
