//! Asking Kubernetes who a caller is, and what they may do. Bobbin keeps no users of its own.

use k8s_openapi::api::authentication::v1::{TokenReview, UserInfo};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview};
use kube::api::PostParams;
use kube::{Api, Client};

/// Whose the bearer token is. `None` if Kubernetes does not accept it for `audience`, by default itself.
pub async fn authenticate(
    client: &Client,
    token: &str,
    audience: Option<&str>,
) -> kube::Result<Option<UserInfo>> {
    let mut question = TokenReview::default();
    question.spec.token = Some(token.to_owned());
    question.spec.audiences = audience.map(|audience| vec![audience.to_owned()]);
    let api = Api::<TokenReview>::all(client.clone());
    let status = api.create(&PostParams::default(), &question).await?.status;
    let accepted = status.filter(|status| status.authenticated == Some(true));
    Ok(accepted.and_then(|status| status.user))
}

pub async fn may(client: &Client, user: UserInfo, what: ResourceAttributes) -> kube::Result<bool> {
    let mut question = SubjectAccessReview::default();
    let spec = &mut question.spec;
    (spec.user, spec.uid) = (user.username, user.uid);
    (spec.groups, spec.extra) = (user.groups, user.extra);
    spec.resource_attributes = Some(what);
    let api = Api::<SubjectAccessReview>::all(client.clone());
    let answer = api.create(&PostParams::default(), &question).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
