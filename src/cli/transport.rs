//! The way to the operator's history from outside the cluster: through the API server's proxy, which needs no
//! Ingress and no forwarded port.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use axum::http::{HeaderValue, Request, Response, header::AUTHORIZATION};
use futures::future::BoxFuture;
use k8s_openapi::{
    api::{
        authentication::v1::{TokenRequest, TokenRequestSpec},
        core::v1::ServiceAccount,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, Config, CustomResourceExt, ResourceExt,
    client::{Body, ConfigExt, middleware::AuthLayer},
};
use tokio::sync::{Mutex, OnceCell};
use tower::{BoxError, Layer, ServiceExt};

use crate::{
    api::BatchJob,
    server::{Refusal, TOKEN_HEADER, Transport},
};

/// Set by the chart on the CustomResourceDefinition. Only a cluster's administrators can write that, so no tenant can
/// have other people's tokens sent to a Service of theirs.
const OPERATOR_ANNOTATION: &str = "tranche.dev/operator";
const USUAL_OPERATOR: &str = "tranche-system/tranche";
/// The client keeps trying while the operator is away.
const PATIENCE: Duration = Duration::from_secs(20);
/// The shortest that Kubernetes grants.
const TOKEN_LIFETIME: Duration = Duration::from_secs(600);

/// The operator's Service.
#[derive(Clone)]
pub(super) struct Service {
    namespace: String,
    name: String,
}

impl std::str::FromStr for Service {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        let parts = text.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name));
        let (namespace, name) = parts.ok_or("expected NAMESPACE/NAME")?;
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }
}

pub(super) struct ApiServerProxy {
    client: Client,
    config: Config,
    service: OnceCell<Service>,
    /// None if the user has a certificate and no token.
    credentials: OnceCell<Option<AuthLayer>>,
    borrowed: Mutex<Option<(Instant, String)>>,
}

#[async_trait]
impl Transport for ApiServerProxy {
    async fn get(&self, path: &str) -> Result<String, Refusal> {
        let service = self.service.get_or_try_init(|| self.find_service()).await?;
        let Service { namespace, name } = service;
        let token = match self.own_token().await.map_err(unavailable)? {
            Some(token) => token,
            None => self.borrow_token(service).await?,
        };
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/services/https:{name}:https/proxy{path}"));
        let request = request.header(TOKEN_HEADER, token).body(Vec::new()).map_err(unavailable)?;
        let away = |why: &str| unavailable(format!("the operator {namespace}/{name} {why}"));
        match tokio::time::timeout(PATIENCE, self.client.request_text(request)).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(kube::Error::Api(status))) => Err(match status.code {
                401 => Refusal::Unauthenticated,
                403 => Refusal::Forbidden(status.message),
                404 if status.reason == "NotFound" => away("does not exist; name yours with --operator"),
                404 => Refusal::NotFound(status.message),
                _ => away(&format!("failed: {}", status.message)),
            }),
            Ok(Err(error)) => Err(away(&format!("cannot be reached: {error}"))),
            Err(_) => Err(away("gives no answer; its log may say why")),
        }
    }
}

impl ApiServerProxy {
    pub fn new(client: Client, config: Config, service: Option<Service>) -> Self {
        Self {
            client,
            config,
            service: OnceCell::new_with(service),
            credentials: OnceCell::new(),
            borrowed: Mutex::default(),
        }
    }

    async fn find_service(&self) -> Result<Service, Refusal> {
        let definitions = Api::<CustomResourceDefinition>::all(self.client.clone());
        let named = match definitions.get_metadata(BatchJob::crd_name()).await {
            Ok(definition) => definition.annotations().get(OPERATOR_ANNOTATION).cloned(),
            Err(kube::Error::Api(status)) if status.code == 403 => None,
            Err(error) => return Err(unavailable(format!("cannot find Tranche in the cluster: {error}"))),
        };
        named.as_deref().unwrap_or(USUAL_OPERATOR).parse().map_err(unavailable)
    }

    /// The token that the API server would be sent.
    async fn own_token(&self) -> Result<Option<String>, BoxError> {
        let Some(layer) = self.credentials.get_or_try_init(async || self.config.auth_layer()).await? else {
            return Ok(None);
        };
        let header = authorization(layer).await?.into_body();
        Ok(header.and_then(|header| Some(header.to_str().ok()?.strip_prefix("Bearer ")?.to_owned())))
    }

    /// A certificate proves nothing past the API server. Administrators, who often have no other credential, may take
    /// a token of the chart's reader.
    async fn borrow_token(&self, Service { namespace, name }: &Service) -> Result<String, Refusal> {
        let mut borrowed = self.borrowed.lock().await;
        if let Some((_, token)) = borrowed.as_ref().filter(|(since, _)| since.elapsed() < TOKEN_LIFETIME / 2) {
            return Ok(token.clone());
        }
        let spec = TokenRequestSpec { expiration_seconds: Some(TOKEN_LIFETIME.as_secs() as i64), ..Default::default() };
        let (request, reader) = (TokenRequest { spec, ..Default::default() }, format!("{name}-reader"));
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
        match accounts.create_token_request(&reader, &Default::default(), &request).await {
            Ok(granted) => {
                let token = granted.status.map(|status| status.token).unwrap_or_default();
                *borrowed = Some((Instant::now(), token.clone()));
                Ok(token)
            }
            Err(kube::Error::Api(status)) if status.code == 403 => Err(Refusal::Forbidden(format!(
                "the history needs a token: your kubeconfig has none, and you may not take one of {namespace}/{reader}. \
                 Add --token \"$(kubectl create token SERVICE_ACCOUNT)\""
            ))),
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                Err(unavailable(format!("the operator {namespace}/{name} does not exist; name yours with --operator")))
            }
            Err(error) => Err(unavailable(format!("cannot get a token of {namespace}/{reader}: {error}"))),
        }
    }
}

/// Only the client's own layer knows how to run credential plugins and renew what they give, so a request is passed
/// through it and read at the other end.
fn authorization(layer: &AuthLayer) -> BoxFuture<'static, Result<Response<Option<HeaderValue>>, BoxError>> {
    let read = tower::service_fn(|request: Request<Body>| {
        std::future::ready(Ok::<_, BoxError>(Response::new(request.headers().get(AUTHORIZATION).cloned())))
    });
    Box::pin(layer.layer(read).oneshot(Request::new(Body::empty())))
}

fn unavailable(why: impl std::fmt::Display) -> Refusal {
    Refusal::Unavailable(why.to_string())
}
