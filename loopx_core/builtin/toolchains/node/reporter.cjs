// A reporter for `node --test`, which writes one line of JSON for each test.
"use strict";
const path = require("path");

function outcome(type, data) {
  if (data.skip !== undefined && data.skip !== false) return "skipped";
  if (data.todo !== undefined && data.todo !== false) return "expected_failure";
  return type === "test:pass" ? "passed" : "failed";
}

module.exports = async function* (events) {
  const titles = [];
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      printed.set(file, ((printed.get(file) || "") + data.message).slice(-8000));
    }
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = (data.details && data.details.error) || {};
    const cause = error.cause || error;
    const file = data.file || "";
    const event = {
      name: `${file}::${[...titles.slice(0, data.nesting), data.name].join(" > ")}`,
      file,
      outcome: outcome(type, data),
      message: String(cause.message || "").slice(0, 500),
      output: String(cause.stack || "").slice(0, 8000),
    };
    if (data.nesting === 0 && path.resolve(data.name) === file) {
      // The file stands for itself when it has no tests, or when it crashed.
      if (event.outcome === "passed") continue;
      const output = printed.get(file) || "";
      const message = (/^\w*Error\b.*/m.exec(output) || [event.message])[0];
      Object.assign(event, { name: file, outcome: "error", message, output });
    } else if (data.details.type === "suite" && error.failureType !== "hookFailed") {
      continue;
    }
    yield `${JSON.stringify(event)}\n`;
  }
  yield '"end"\n';
};
