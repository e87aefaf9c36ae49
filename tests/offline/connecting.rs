//! How the commands find a cluster and log in, against made-up servers on loopback.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use axum_server::tls_openssl::OpenSSLConfig;
use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{Folder, Run};

const JOB: &str = "/apis/bobbin.dev/v1alpha1/namespaces/default/sparkapplications/pi";
const STATUS: &str = "submit --status pi";

pub async fn serve(routes: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

/// A folder whose file `config` is a kubeconfig.
pub fn kubeconfig(cluster: &Value, user: &Value) -> Folder {
    let file = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    Folder::with(&[("config", file.to_string())])
}

pub fn run(folder: &Folder, line: &str, variables: &[(&str, &str)]) -> Run {
    let words: Vec<&str> = line.split(' ').collect();
    folder.bobbin(&words, &[&[("KUBECONFIG", "config")], variables].concat())
}

/// An API server with one job, whose state is the Authorization header that it is asked with.
async fn api_server() -> SocketAddr {
    let job = async |headers: HeaderMap| {
        let state = headers
            .get("authorization")
            .map_or("anonymous", |h| h.to_str().unwrap());
        Json(json!({"metadata": {"name": "pi"}, "status": {"applicationState": {"state": state}}}))
    };
    serve(Router::new().route(JOB, get(job))).await
}

#[test]
fn a_broken_kubeconfig_never_gives_way_to_the_pods_service_account() {
    let job =
        "{apiVersion: bobbin.dev/v1alpha1, kind: SparkApplication, metadata: {name: pi}, spec: {}}";
    let folder = Folder::with(&[
        ("garbled", "users: [{name: u, user: {token: hunter2}}\n"),
        ("empty", ""),
        ("home/.kube/config", "current-context: gone"),
        ("job.yaml", job),
    ]);
    let in_pod = |line: &str, variable| {
        let pod = [
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", "1"),
        ];
        let words: Vec<&str> = line.split(' ').collect();
        let run = folder.bobbin(&words, &[pod[0], pod[1], variable]);
        assert_ne!(run.code, 0, "{line}");
        run.stderr
    };
    for line in [
        "list",
        "conf",
        STATUS,
        "plan -f job.yaml",
        "operator",
        "shuffle --node=a --root=.",
        "after-uninstall --namespace=a --selector=b",
    ] {
        for (variable, cause) in [
            (("KUBECONFIG", "typo"), "names typo, where there is no file"),
            (
                ("KUBECONFIG", "garbled"),
                "kubeconfig garbled: it is malformed",
            ),
            (("KUBECONFIG", "typo:empty"), "kubeconfig empty: "),
            (("HOME", "home"), "kubeconfig home/.kube/config: "),
        ] {
            let said = in_pod(line, variable);
            assert!(
                said.contains(cause) && !said.contains("hunter2"),
                "{line}: {said}"
            );
        }
    }
}

/// A SOCKS 5 proxy that takes every name to be `server`.
async fn socks_proxy(server: SocketAddr) -> String {
    async fn skip(client: &mut TcpStream, fixed: usize, after: usize) -> std::io::Result<()> {
        client.read_exact(&mut vec![0; fixed]).await?;
        let length = usize::from(client.read_u8().await?);
        client
            .read_exact(&mut vec![0; length + after])
            .await
            .map(drop)
    }
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                // The ways to log in, and then the name and the port to connect to.
                skip(&mut client, 1, 0).await?;
                client.write_all(&[5, 0]).await?;
                skip(&mut client, 4, 2).await?;
                client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
                let mut server = TcpStream::connect(server).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn a_socks_proxy_is_taken_from_the_kubeconfig_or_the_environment() {
    let proxy = socks_proxy(api_server().await).await;
    let (server, nobody) = ("http://localhost:1", json!({}));
    let stated = kubeconfig(&json!({"server": server, "proxy-url": proxy}), &nobody);
    run(&stated, STATUS, &[]).says(0, &["anonymous"]);
    let unstated = kubeconfig(&json!({"server": server}), &nobody);
    run(&unstated, STATUS, &[("HTTPS_PROXY", &proxy)]).says(0, &["anonymous"]);
}

fn id_token(serial: usize, seconds_left: i64) -> String {
    let claims = json!({"exp": Timestamp::now().as_second() + seconds_left}).to_string();
    let claims = openssl::base64::encode_block(claims.as_bytes());
    format!("id-{serial}.{}.signature", claims.trim_end_matches('='))
}

/// An issuer with a private authority, which takes each refresh token once, and the client's secret
/// only in the form. Gives the auth provider's settings, with an ID token that has expired.
fn issuer(secret: Option<&'static str>, lifetime: i64) -> (Value, Arc<Mutex<usize>>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!(
        "https://localhost:{}",
        listener.local_addr().unwrap().port()
    );
    let issued = Arc::new(Mutex::new(0));
    let serial = Arc::clone(&issued);
    let token = async move |form: String| {
        let form: HashMap<String, String> = serde_urlencoded::from_str(&form).unwrap();
        let mut serial = serial.lock().unwrap();
        if form["refresh_token"] != format!("refresh-{serial}")
            || form.get("client_secret").map(String::as_str) != secret
        {
            return Err(StatusCode::BAD_REQUEST);
        }
        *serial += 1;
        let (id, refresh) = (id_token(*serial, lifetime), format!("refresh-{serial}"));
        Ok(Json(json!({"id_token": id, "refresh_token": refresh})))
    };
    let discovery = Json(json!({"token_endpoint": format!("{url}/token")}));
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(discovery))
        .route("/token", post(token));
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (pem, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let tls = OpenSSLConfig::from_pem(pem.as_bytes(), key.as_bytes()).unwrap();
    let acceptor = axum_server::tls_openssl::OpenSSLAcceptor::new(tls);
    let server = axum_server::from_tcp(listener).unwrap().acceptor(acceptor);
    tokio::spawn(server.serve(routes.into_make_service()));
    let mut settings = json!({
        "idp-issuer-url": url,
        "idp-certificate-authority-data": ByteString(pem.into()),
        "client-id": "kubernetes",
        "id-token": id_token(0, -10),
        "refresh-token": "refresh-0",
    });
    if let Some(secret) = secret {
        settings["client-secret"] = secret.into();
    }
    (settings, issued)
}

async fn oidc_user(settings: &Value) -> Folder {
    let cluster = json!({"server": format!("http://{}", api_server().await)});
    kubeconfig(
        &cluster,
        &json!({"auth-provider": {"name": "oidc", "config": settings}}),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_that_start_together_refresh_an_oidc_token_once_and_save_it() {
    let (settings, issued) = issuer(None, 3600);
    let folder = oidc_user(&settings).await;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| run(&folder, STATUS, &[]).says(0, &["Bearer id-1."]));
        }
    });
    assert_eq!(*issued.lock().unwrap(), 1);
    let saved = std::fs::read_to_string(folder.0.path().join("config")).unwrap();
    let saved: Value = serde_saphyr::from_str(&saved).unwrap();
    let saved = &saved["users"][0]["user"]["auth-provider"]["config"];
    assert_eq!(saved["refresh-token"], "refresh-1");
    assert_eq!(saved["idp-issuer-url"], settings["idp-issuer-url"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_command_follows_rotating_refresh_tokens_until_the_issuer_refuses() {
    let (mut settings, issued) = issuer(Some("secret"), 30);
    let data = settings["idp-certificate-authority-data"].take();
    let pem: ByteString = serde_json::from_value(data).unwrap();
    settings["idp-certificate-authority-data"] = "".into();
    settings["idp-certificate-authority"] = "ca.pem".into();
    let folder = oidc_user(&settings).await;
    std::fs::write(folder.0.path().join("ca.pem"), pem.0).unwrap();

    let first = run(&folder, STATUS, &[]);
    let last = *issued.lock().unwrap();
    assert!(
        last > 1,
        "each token is about to expire, so the request takes a new one"
    );
    first.says(0, &[&format!("Bearer id-{last}.")]);

    *issued.lock().unwrap() += 1;
    run(&folder, STATUS, &[]).says(1, &["refuses to refresh the token", "log in again"]);
}

#[test]
fn a_server_is_given_no_credential_in_plain_text() {
    let folder = kubeconfig(&json!({"server": "http://127.0.0.1:1"}), &json!({}));
    let line = "connect --conf spark.hadoop.fs.s3a.secret.key=hush";
    let refused = run(&folder, line, &[]);
    refused.says(2, &["fs.s3a.secret.key", "'${secret:NAME/KEY}'"]);
    assert!(!refused.stderr.contains("hush"));
}
