//! The read-only web page: static files that draw what `/api/v1` says.
//!
//! Every address in them is relative, so that the page works below the API server's path for it too.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Only our own files run or load, and the browser refuses to turn a string into markup. The one
/// image from elsewhere shows whether `bobbin ui` runs.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' http://localhost:*; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $kind:expr) => {
        (concat!("/page/", $name), $kind, include_str!($name))
    };
}

/// Path, media type and content.
const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("index.html")),
    // YARN's clients take a ResourceManager to be active if it has a page here.
    ("/cluster", HTML, include_str!("index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("page.css", CSS),
    asset!("api.js", SCRIPT),
    asset!("applications.js", SCRIPT),
    asset!("chart.js", SCRIPT),
    asset!("controls.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("explanation.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("job.js", SCRIPT),
    asset!("lists.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("queues.js", SCRIPT),
    asset!("route.js", SCRIPT),
    asset!("tree.js", SCRIPT),
    asset!("widgets.js", SCRIPT),
];

pub fn routes() -> Router {
    let mut router = Router::new();
    for &(path, kind, content) in FILES {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        router = router.route(path, get((headers, content)));
    }
    router
}
