// Every Node that a check starts loads this first. In a test runner, it has each test reported.
"use strict";
const fs = require("fs");
const path = require("path");

const INSIDE = "LOOPX_IN_NODE_TESTS";
const asked = path.join(__dirname, "only.json");
const only = fs.existsSync(asked) ? JSON.parse(fs.readFileSync(asked, "utf8")) : undefined;
const fresh = (suffix) => path.join(__dirname, `${process.pid}-${Date.now()}${suffix}`);
const given = (pattern) => process.argv.slice(2).some((word) => pattern.test(word));

function program() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch (error) {
    return "";
  }
}

// Runners set their exit code as the process ends, so this must come after every listener.
function goOnIf(testsFailed) {
  if (!fs.existsSync(path.join(__dirname, "goes-on"))) return;
  const emit = process.emit;
  process.emit = function (event, ...args) {
    const heard = emit.call(this, event, ...args);
    if (event === "exit" && testsFailed()) process.exitCode = 0;
    return heard;
  };
}

// Jest and Vitest write the same report. The empty one shows a run that never came to its end.
function report(...options) {
  const file = fresh(".report");
  fs.writeFileSync(file, "");
  process.argv.push(...options, `--outputFile=${file}`);
  if (only && !given(/^--passWithNoTests/)) process.argv.push("--passWithNoTests");
  if (only) process.argv.push(...only.files);
  goOnIf(() => /"status": ?"failed"/.test(fs.readFileSync(file, "utf8")));
}

function jest() {
  if (!given(/^--(json|outputFile|watch|listTests|showConfig|version|help|$)/)) report("--json");
}

function vitest() {
  if (given(/^(--(outputFile|reporter=json|version|help|$)|(list|bench|init)$)/)) return;
  report(...(given(/^--reporter/) ? [] : ["--reporter=default"]), "--reporter=json");
}

function mocha(folder) {
  const { Runner } = require(folder);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...args) {
    if (process.env[INSIDE] === __dirname) return run.apply(this, args);
    process.env[INSIDE] = __dirname;
    const file = fresh(".events");
    const write = (event) => fs.appendFileSync(file, `${JSON.stringify(event)}\n`);
    const name = (test) => `${test.file}::${test.titlePath().join(" > ")}`;
    const tell = (test, outcome, error) =>
      write({
        name: name(test),
        file: test.file,
        outcome,
        message: error && error.message,
        output: error && error.stack,
      });
    const select = (suite, names) => {
      suite.tests = suite.tests.filter((test) => names.has(name(test).replace(only.top, "")));
      suite.suites.forEach((inner) => select(inner, names));
    };
    if (only && this.suite.suites) select(this.suite, new Set(only.names));
    fs.writeFileSync(file, "");
    this.on("pass", (test) => tell(test, "passed"));
    this.on("pending", (test) => tell(test, "skipped"));
    this.on("fail", (test, error) => tell(test, test.type === "hook" ? "error" : "failed", error));
    this.once("end", () => write("end"));
    goOnIf(() => this.failures > 0);
    return run.apply(this, args);
  };
}

const script = program();
const [, folder, runner] = /^(.*\/node_modules\/(jest|jest-cli|vitest|mocha))\//.exec(script) || [];
const isEntry = /\/(bin\/jest\.js|vitest\.mjs|bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/.test(script);
if (process.env.NODE_TEST_CONTEXT && process.env[INSIDE] === `${__dirname}/parent`) {
  // `node --test` starts one Node for each file.
  process.env[INSIDE] = __dirname;
  if (only && only.files.length && !only.files.includes(script)) process.exit(0);
} else if (isEntry && runner && process.env[INSIDE] !== __dirname) {
  if (runner === "mocha") {
    mocha(folder);
  } else {
    process.env[INSIDE] = __dirname;
    (runner === "vitest" ? vitest : jest)();
  }
}
