// An autocomplete list: `filtered_list.mjs enquirer|prompts`. It writes the value to `answers`.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../.tools/", import.meta.url));
const names = ["prod-eu", "prod", "dev"];
const question = { type: "autocomplete", name: "value", message: "Environment" };
const { value } =
  process.argv[2] === "enquirer"
    ? await require("enquirer").prompt({ ...question, choices: names })
    : await require("prompts")({ ...question, choices: names.map((title) => ({ title })) });
writeFileSync("answers", `${JSON.stringify(value)}\n`);
