// Works in a worker, the thread pool and children until its input ends, and prints each distinct
// result.
const { execFile } = require("child_process");
const { createHash } = require("crypto");
const { promisify } = require("util");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

const results = new Set();
const nap = promisify(setTimeout);
const worker = new Worker(
  `const { parentPort } = require("worker_threads");
   parentPort.on("message", (rows) => parentPort.postMessage(JSON.stringify(rows)));`,
  { eval: true });
let ending = false;

async function compute() {
  worker.postMessage(Array.from({ length: 1000 }, (_, number) => "x".repeat(number % 700)));
  const text = await new Promise((resolve) => worker.once("message", resolve));
  const packed = await promisify(zlib.gzip)(text);
  return createHash("sha256").update(await promisify(zlib.gunzip)(packed)).digest("hex");
}

async function spawn() {
  await nap(200);
  return (await promisify(execFile)("echo", ["child"])).stdout;
}

async function repeat(work) {
  do {
    results.add(await work());
    await nap(10);
  } while (!ending);
}

process.stdin.on("end", () => (ending = true)).resume();
console.log("ready");
Promise.all([compute, spawn].map(repeat)).then(() => {
  console.log([...results].sort().join("\n"));
  worker.terminate();
});
