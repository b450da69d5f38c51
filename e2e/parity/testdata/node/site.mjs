// The web site that the Node scenarios visit.
import { once } from "node:events";
import http from "node:http";

const HOME = `<!doctype html><title>home</title><link rel="icon" href="data:,">
<style>#menu { display: none } @media (hover: hover) { #opener:hover + #menu { display: block } } .unused { color: red }</style>
<p id="opener" data-qa="opener">open</p><p id="menu">menu</p>
<input id="file" type="file" aria-label="file"><input id="text" aria-label="text">
<a id="download" href="/report.txt">download</a> <a id="popup" href="/other" target="_blank">popup</a>
<script src="/script.js"></script>`;

/** @type {Record<string, [type: string, body: string]>} */
const FILES = {
  "/": ["text/html", HOME],
  "/other": ["text/html", "<!doctype html><title>other</title><script>onpageshow = (event) => (window.restored = event.persisted)</script>"],
  "/relay": ["text/html", `<body><script>
    if (location.hash) document.body.append(Object.assign(document.createElement("iframe"), { src: location.hash.slice(1) }));
    else try { top.postMessage(localStorage.shared ? "shared" : "partitioned", "*") } catch { top.postMessage("blocked", "*") }</script>`],
  "/script.js": ["text/javascript", "function used() {} function unused() {} used();"],
  "/worker.js": ["text/javascript", "postMessage('from the worker')"],
  "/service.js": ["text/javascript", `
    onactivate = (event) => event.waitUntil(clients.claim());
    onfetch = (event) => event.request.url.endsWith("/virtual") && event.respondWith(new Response("from the service worker"));`],
};

/** Starts the site, and returns its URL. It does not keep Node alive. */
export async function serve() {
  const server = http.createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://site");
    const { authorization, cookie = "" } = request.headers;
    if (searchParams.has("login")) response.setHeader("set-cookie", `user=${searchParams.get("login")}; Max-Age=9999`);
    if (pathname === "/report.txt") response.writeHead(200, { "content-disposition": "attachment" }).end("the report");
    else if (pathname === "/headers") response.end(JSON.stringify(request.headers));
    else if (pathname === "/user") response.writeHead(200, { "content-type": "text/html" }).end(`<title>${encodeURI(cookie)}</title>`);
    else if (pathname === "/private" && !authorization) response.writeHead(401, { "www-authenticate": "Basic" }).end();
    else if (pathname === "/private") response.end(atob(String(authorization).split(" ")[1]));
    else if (pathname in FILES) response.writeHead(200, { "content-type": FILES[pathname][0] }).end(FILES[pathname][1]);
    else response.writeHead(404).end("not found");
  });
  server.on("connection", (socket) => socket.unref());
  await once(server.unref().listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${Object(server.address()).port}`;
}
