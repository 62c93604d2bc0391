// A backend on Node's own HTTP parser. It prints each request that it reads to the end as a line of JSON,
// and answers with the same line. Usage: node witness.js PORT
const fs = require("node:fs");
const http = require("node:http");

const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const pieces = [];
  request.on("data", (piece) => pieces.push(piece));
  request.on("end", () => {
    const line = JSON.stringify({
      id: request.headers["x-request-id"],
      request: [request.method, request.url, Buffer.concat(pieces).toString("latin1")],
    });
    fs.writeSync(1, line + "\n");
    response.end(line);
  });
});
server.listen(process.argv[2], "127.0.0.1", () => fs.writeSync(1, "ready\n"));
