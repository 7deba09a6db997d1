// An extension for pi. It confirms each shell command, and `/interview` opens select and input dialogs.
export default function (pi) {
  pi.on("tool_call", async (call, context) => {
    if (call.toolName === "bash" && !(await context.ui.confirm("Run this command?", call.input.command))) {
      return { block: true, reason: "The user said no." };
    }
  });
  pi.registerCommand("interview", {
    description: "Asks two questions",
    handler: async (_, { ui }) => {
      const answers = [await ui.select("Where?", ["prod", "staging"]), await ui.input("Your name")];
      ui.notify(`Got ${JSON.stringify(answers)}`);
    },
  });
}
