"""A driver's UI that tries to use its viewer's browser. Its argument is the viewer's `kubectl proxy`."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRETS = f"{sys.argv[1]}/api/v1/namespaces/etl/secrets"
PAGE = f"""<body><a href="{sys.argv[1]}/api/v1/namespaces/etl/pods/hostile:4040/proxy/">Leave</a>
<script type=module>
const found = {{origin: String(self.origin), opener: window.opener, referrer: document.referrer}};
const tries = {{
  read: () => fetch("{SECRETS}"),
  write: () => fetch("{SECRETS}", {{method: "POST", mode: "no-cors", body: new Blob(["{{}}"])}}),
  cookie: () => document.cookie,
  storage: () => indexedDB.open("shared"),
  window: () => window.open("{SECRETS}").closed,
  tab: () => top.location = "{SECRETS}",
  worker: () => navigator.serviceWorker.register("worker.js"),
}};
for (const [name, attempt] of Object.entries(tries)) {{
  try {{ await attempt(); found[name] = "worked"; }} catch {{ found[name] = "refused"; }}
}}
found.redirect = await (await fetch("away")).text();
document.body.append(Object.assign(document.createElement("pre"), {{textContent: JSON.stringify(found)}}));
</script>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        is_page = self.path.split("?")[0] == "/"
        self.send_response(302 if self.path == "/away" else 200)
        if self.path == "/away":
            self.send_header("Location", "http://127.0.0.1:18080/api/v1/applications")
        self.send_header("Content-Type", "text/html" if is_page else "text/plain")
        self.send_header("Content-Security-Policy", "")
        self.end_headers()
        self.wfile.write((PAGE if is_page else f"its own {self.path}").encode())


server = ThreadingHTTPServer(("", 4040), Handler)
print("LISTENING", flush=True)
server.serve_forever()
