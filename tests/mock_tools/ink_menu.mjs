// A menu of @inkjs/ui: `ink_menu.mjs Select|MultiSelect [DEFAULT]`. It writes the value to `answers`.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../.tools/", import.meta.url));
const { createElement } = require("react");
const { Box, Text, render } = await import(require.resolve("ink"));
const widgets = await import(require.resolve("@inkjs/ui"));

const [kind, initial] = process.argv.slice(2);
const options = ["prod", "staging", "dev"].map((value) => ({ label: value, value }));

function submit(value) {
  writeFileSync("answers", `${JSON.stringify(value)}\n`);
  process.exit(0);
}

const properties =
  kind === "Select"
    ? { defaultValue: initial, onChange: submit }
    : { defaultValue: initial ? [initial] : [], onSubmit: submit };
const title = createElement(Text, null, "Environments?");
const menu = createElement(widgets[kind], { options, ...properties });
render(createElement(Box, { flexDirection: "column" }, title, menu));
