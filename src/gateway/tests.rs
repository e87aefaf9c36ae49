use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::routing::get;
use http::{HeaderMap, StatusCode};
use k8s_openapi::jiff::Timestamp;

use super::index::{Index, Limits};
use super::store::{GAP, Store};
use super::ticket::{Key, Ticket};
use super::{history, proxy};
use crate::view::logs::Log;

const MIB: u64 = 1 << 20;

fn log(job: &str, executor: &str) -> Log {
    Log {
        job: job.into(),
        id: format!("{job}_1.x"),
        executor: executor.into(),
        uid: executor.into(),
        ..Log::default()
    }
}

pub fn limits(all: u64, job: u64) -> Limits {
    let age = Duration::from_hours(1);
    Limits { all, job, age }
}

pub async fn whole(store: &Store, log: &Log) -> Vec<u8> {
    let (mut all, mut from) = (Vec::new(), Some(0));
    while let Some(number) = from {
        let text;
        (text, from) = store.read("etl", log, number).await.unwrap();
        all.extend(text);
    }
    all
}

#[tokio::test]
async fn a_log_is_read_whole_in_pages_and_by_its_tail_before_and_after_a_restart() {
    let disk = tempfile::tempdir().unwrap();
    let open = async || {
        Store::open(
            super::open(disk.path().to_str().unwrap()).unwrap(),
            limits(99 * MIB, 99 * MIB),
        )
        .await
        .unwrap()
    };
    let (store, log) = (open().await, log("report", "driver"));
    let texts = [0, 1, 2, 3].map(|n| format!("{}\nend {n}\n", "x".repeat(3 << 20)));
    for (number, text) in (0..).zip(&texts) {
        store
            .put(
                &("etl".into(), log.clone(), number),
                "cursor",
                text.as_bytes(),
            )
            .await
            .unwrap();
    }
    store.show(
        "etl",
        &log,
        Some(Arc::new((4, b"unsaved\n".to_vec()).into())),
    );
    assert_eq!(store.read("etl", &log, 0).await.unwrap().1, Some(2));
    assert!(whole(&store, &log).await == format!("{}unsaved\n", texts.concat()).as_bytes());
    assert_eq!(
        store.tail("etl", &log, 2).await.unwrap(),
        b"end 3\nunsaved\n"
    );
    assert_eq!(store.tail("etl", &log, 0).await.unwrap(), b"");

    let store = open().await;
    for name in ["report", "report_1.x"] {
        assert_eq!(store.list("etl", name), std::slice::from_ref(&log));
        assert_eq!(store.list("ml", name), []);
    }
    let end = (3, b"cursor\n".to_vec(), texts[3].clone().into_bytes());
    assert!(store.end("etl", &log).await.unwrap() == end);
    assert!(store.tail("etl", &log, 99).await.unwrap() == texts.concat().as_bytes());
}

#[tokio::test]
async fn a_log_is_listed_once_it_has_text_and_whichever_gateway_stored_it() {
    let disk = tempfile::tempdir().unwrap();
    let objects = super::open(disk.path().to_str().unwrap()).unwrap();
    let open = || Store::open(Arc::clone(&objects), limits(MIB, MIB));
    let (old, new) = (open().await.unwrap(), open().await.unwrap());
    let [gone, running] = [log("report", "1"), log("report", "driver")];
    let chunk = super::store::Open::default();
    new.show("etl", &running, Some(Arc::clone(&chunk)));
    assert_eq!(new.list("etl", "report"), []);

    chunk.lock().1.extend(b"first\n");
    let id = ("etl".into(), gone.clone(), 0);
    old.put(&id, "", b"last\n").await.unwrap();
    new.scan_again().await;
    assert_eq!(whole(&new, &gone).await, b"last\n");
    assert_eq!(new.list("etl", "report"), [gone, running]);
}

#[tokio::test]
async fn a_log_without_end_keeps_its_start_and_its_end_and_displaces_no_other() {
    let disk = tempfile::tempdir().unwrap();
    let objects = super::open(disk.path().to_str().unwrap()).unwrap();
    let store = Store::open(objects, limits(MIB, 36 << 10)).await.unwrap();
    let [other, quiet, endless] = [
        log("other", "driver"),
        log("flood", "driver"),
        log("flood", "1"),
    ];
    let chunks = [(&other, 0), (&quiet, 0)]
        .into_iter()
        .chain((0..200).map(|number| (&endless, number)));
    for (log, number) in chunks {
        store
            .put(
                &("etl".into(), log.clone(), number),
                "",
                format!("{number}\n").as_bytes(),
            )
            .await
            .unwrap();
    }
    let expected = [b"0\n", GAP, b"198\n199\n"].concat();
    assert_eq!(whole(&store, &endless).await, expected);
    assert_eq!(store.tail("etl", &endless, 9).await.unwrap(), expected);
    assert_eq!(
        [whole(&store, &other).await, whole(&store, &quiet).await],
        [b"0\n"; 2]
    );
    assert_eq!(
        std::fs::read_dir(disk.path().join("v1/etl/flood"))
            .unwrap()
            .count(),
        4
    );
}

#[test]
fn a_full_store_takes_from_the_largest_namespace_and_age_from_all() {
    let (mut index, mut removed) = (Index::default(), Vec::new());
    for (time, (namespace, job)) in (0..).zip([
        ("ml", "old"),
        ("etl", "a"),
        ("etl", "b"),
        ("etl", "c"),
        ("ml", "new"),
    ]) {
        index.insert(&(namespace.into(), log(job, "driver"), 0), MIB, time);
        removed.extend(index.make_room(namespace, job, limits(5 * MIB, 2 * MIB)));
    }
    removed.extend(index.expire(3));
    assert_eq!(
        removed
            .iter()
            .map(|(_, log, _)| &log.job)
            .collect::<Vec<_>>(),
        ["a", "b", "old"]
    );
}

#[test]
fn a_ticket_opens_one_application_for_eight_hours() {
    let (key, now) = (Key::new().unwrap(), Timestamp::UNIX_EPOCH);
    let own = Ticket {
        namespace: "etl",
        id: "spark-1.a",
    };
    let ticket = key.issue(&own, now).unwrap();
    assert_eq!(key.check(&ticket, now), Some(own));
    assert_eq!(key.check(&ticket, now + Duration::from_hours(8)), None);
    assert_eq!(Key::new().unwrap().check(&ticket, now), None);
    for forged in [
        ticket.replace("etl", "ml"),
        ticket.replace("28800", "98800"),
        ticket[1..].to_owned(),
        String::new(),
    ] {
        assert_eq!(key.check(&forged, now), None, "{forged}");
    }
    for (namespace, id) in [("etl.a", "b"), ("etl", "../x"), ("etl", "")] {
        assert_eq!(key.issue(&Ticket { namespace, id }, now), None);
    }
}

#[test]
fn no_path_and_no_event_reaches_another_applications_history() {
    for path in [
        "history/a_etl",
        "history/a_etl/stages/stage/",
        "static/jquery-3.5.1.min.js",
        "api/v1/applications/a_etl/allexecutors",
    ] {
        assert!(proxy::is_of_history(path, "a_etl"), "{path}");
    }
    let upward = ["..", "%2e%2e", "..;", ".%2e", "x%2f..%2f..", "x\\..\\.."]
        .map(|up| format!("history/a_etl/{up}/b_ml/"));
    for path in [
        "",
        "history/b_ml/",
        "history/a_etl2",
        "api/v1/applications",
        "static/../history/b_ml",
    ]
    .into_iter()
    .chain(upward.iter().map(String::as_str))
    {
        assert!(!proxy::is_of_history(path, "a_etl"), "{path}");
    }
    for start in [
        r#"{"Event":"SparkListenerApplicationStart","App ID":"b_ml","App Attempt ID":"2"}"#,
        r#"{"Event":"x","Event":"org.apache.spark.scheduler.SparkListener\u0041pplicationStart"}"#,
    ] {
        let expected = "{\"Event\":\"SparkListenerApplicationStart\",\"App ID\":\"a_etl\"}\n";
        assert_eq!(
            history::vetted(start.as_bytes(), "a_etl").as_deref(),
            Some(expected)
        );
    }
    let deep = format!(
        "{{\"Event\":\"a\",\"plan\":{}{}}}",
        "[".repeat(999),
        "]".repeat(999)
    );
    assert_eq!(history::vetted(deep.as_bytes(), "a_etl"), Some(deep + "\n"));
    assert_eq!(
        [GAP, b"[1]", b"{\"Event\":\"a\"}\r{}"].map(|line| history::vetted(line, "a_etl")),
        [None, None, None]
    );
}

#[tokio::test]
async fn a_ui_gets_no_credential_and_can_set_none_nor_redirect_out_of_its_prefix() {
    let echo = async |headers: HeaderMap| {
        (
            [
                ("set-cookie", "a=b"),
                ("refresh", "0"),
                ("content-type", "text/html"),
            ],
            format!("{headers:?}"),
        )
    };
    let redirect = async |request: Request| {
        (
            StatusCode::FOUND,
            [("location", request.uri().query().unwrap().to_owned())],
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(
            listener,
            Router::new()
                .route("/", get(echo))
                .route("/to/", get(redirect)),
        )
        .into_future(),
    );
    let ask = async |path: &str, query: &str| {
        let request =
            http::Request::get(format!("/?{query}")).header("authorization", "Bearer hunter2");
        let request = request
            .header("cookie", "hunter2")
            .header("x-remote-user", "hunter2")
            .body(Body::empty());
        proxy::forward(
            &proxy::client().unwrap(),
            address,
            "/t/proxy/a",
            path,
            request.unwrap(),
        )
        .await
        .unwrap()
    };
    let (parts, body) = ask("", "").await.into_parts();
    assert!(
        parts.headers.keys().eq(["cache-control", "content-type"]),
        "{parts:?}"
    );
    let page = String::from_utf8(to_bytes(body, 4096).await.unwrap().into()).unwrap();
    assert!(
        page.starts_with("<!DOCTYPE html><script>")
            && page.contains("/t/proxy/a")
            && !page.contains("hunter2"),
        "{page}"
    );
    for (to, place) in [
        ("/jobs/?a=1", "/jobs/?a=1"),
        ("/t/proxy/a/jobs/", "/jobs/"),
        ("next", "/to/next"),
        ("http://127.0.0.1:1/api/", "/api/"),
        ("//127.0.0.1:1/../../%2e%2e/x", "/x"),
    ] {
        assert_eq!(
            ask("to/", to).await.headers()["location"],
            format!("/t/proxy/a{place}")
        );
    }
}
