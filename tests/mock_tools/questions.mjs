// The equivalent of questions.py for the Node.js prompt libraries.

import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline/promises";

const require = createRequire(new URL("../../.tools/", import.meta.url));
const environments = ["prod", "staging", "dev"];
const regions = [..."abcdefghijklmnopqrst"].map((letter) => `region-${letter}`);
const createOptions = (names) => names.map((value) => ({ value }));

function createInquirerPrompts() {
  const { input, confirm, select, rawlist, checkbox, password, Separator } = require("@inquirer/prompts");
  const grouped = [{ value: "prod", description: "Careful" }, new Separator(), "staging", "dev"];
  const parts = ["api", { value: "web", checked: true }, "db"];
  return {
    text: () => input({ message: "Name?" }),
    default: () => input({ message: "Name?", default: "demo" }),
    confirm: () => confirm({ message: "Deploy?" }),
    select: () => select({ message: "Env?", choices: grouped }),
    long: () => select({ message: "Region?", choices: regions, default: "region-c", loop: false }),
    numbered: () => rawlist({ message: "Env?", choices: environments }),
    several: () => checkbox({ message: "Parts?", choices: parts }),
    password: () => password({ message: "Password" }),
  };
}

function createClackPrompts() {
  const { text, confirm, select, multiselect, password } = require("@clack/prompts");
  const parts = createOptions(["api", "web", "db"]);
  return {
    text: () => text({ message: "Name?", placeholder: "yours" }),
    default: () => text({ message: "Name?", initialValue: "demo" }),
    confirm: () => confirm({ message: "Deploy?" }),
    select: () => select({ message: "Env?", options: createOptions(environments) }),
    long: () =>
      select({ message: "Region?", options: createOptions(regions), initialValue: "region-c", maxItems: 6 }),
    several: () => multiselect({ message: "Parts?", options: parts, initialValues: ["web"] }),
    password: () => password({ message: "Password" }),
  };
}

async function askQuestions(prompts, names) {
  for (const name of names) {
    const answer = await prompts[name]().catch(() => Symbol());
    if (typeof answer === "symbol") {
      return console.log("stopped");
    }
    const text = JSON.stringify(Array.isArray(answer) ? answer.sort() : answer);
    appendFileSync("answers", `${text}\n`);
    console.log("got", text);
  }
}

const [library, ...names] = process.argv.slice(2);
const prompts = { inquirer: createInquirerPrompts, clack: createClackPrompts }[library]();
await askQuestions(prompts, names);
while (names.length === 0) {
  const lines = createInterface(process.stdin, process.stdout);
  const line = await lines.question("app> ");
  lines.close();
  await askQuestions(prompts, line.split(" "));
}
