// SPDX-License-Identifier: BSD-2-Clause
// server.js REQUESTS: an HTTP server on loopback, and clients that keep it busy with so many.
"use strict";

const crypto = require("crypto");
const http = require("http");

const CLIENTS = 16;
const goods = Array.from({ length: 200 }, (_, id) => ({ id, name: `item ${id}`, price: id % 17 }));

async function readAll(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}

async function serve(request, response) {
  const { most } = JSON.parse(await readAll(request));
  const order = new URL(request.url, "http://localhost").searchParams.get("order");
  const found = goods.filter((item) => item.price <= most && /\d[02468]$/.test(item.name));
  const body = JSON.stringify(found.sort((a, b) => a[order] - b[order]));

  response.setHeader("ETag", crypto.createHash("sha1").update(body).digest("hex"));
  response.end(body);
}

function ask(options, most) {
  return new Promise((resolve, reject) => {
    http.request(options, resolve).on("error", reject).end(JSON.stringify({ most }));
  });
}

async function runClient(options, count) {
  for (let i = 0; i < count; i++) JSON.parse(await readAll(await ask(options, i % 17)));
}

const server = http.createServer(serve).listen(0, "127.0.0.1", async () => {
  const agent = new http.Agent({ keepAlive: true });
  const { address: host, port } = server.address();
  const options = { host, port, agent, method: "POST", path: "/goods?order=price" };
  const count = process.argv[2] / CLIENTS;

  await Promise.all(Array.from({ length: CLIENTS }, () => runClient(options, count)));
  agent.destroy();
  server.close();
});
