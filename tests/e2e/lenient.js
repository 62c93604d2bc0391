// A backend that reads paths in the ways that Node applications do. It answers "guarded" if any of them finds
// /admin, and "open" otherwise. Usage: node lenient.js PORT
const http = require("node:http");
const path = require("node:path");

const raw = (target) => target.split("?")[0];
const whatwg = (target) => new URL(target, "http://localhost").pathname;
const readings = [
  raw, // Express, whose routes ignore case.
  whatwg,
  (target) => decodeURIComponent(whatwg(target)),
  (target) => whatwg(decodeURIComponent(raw(target))),
  (target) => path.posix.normalize(decodeURIComponent(raw(target))), // Servers of static files.
  (target) => path.posix.normalize(decodeURIComponent(decodeURIComponent(raw(target)))),
  (target) => path.win32.normalize("C:" + decodeURIComponent(raw(target))).slice(2).replaceAll("\\", "/"),
];

function isGuarded(read, target) {
  try {
    return /^\/admin(\/|$)/i.test(read(target));
  } catch {
    return false;
  }
}

http
  .createServer((request, response) => {
    response.end(readings.some((read) => isGuarded(read, request.url)) ? "guarded" : "open");
  })
  .listen(process.argv[2], "127.0.0.1");
