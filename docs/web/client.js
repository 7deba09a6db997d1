// A small ACP client on a WebSocket. All that the agent sends is put into the page as text.

/** @import * as acp from "../../.tools/node_modules/@agentclientprotocol/sdk/dist/v1/stable/acp.js" */

const log = /** @type {HTMLElement} */ (document.getElementById("log"));
const connectForm = /** @type {HTMLFormElement} */ (document.getElementById("connect"));
const chatForm = /** @type {HTMLFormElement} */ (document.getElementById("chat"));

/** @type {WebSocket} */
let socket;
let sessionId = "";
let lastId = 0;
/** @type {Map<number, (answer: {result?: unknown, error?: {message: string}}) => void>} */
const waiting = new Map();
/** @type {Map<string, HTMLElement>} */
const calls = new Map();
/** What withdraws each open question. @type {Set<() => void>} */
const questions = new Set();

/** @param {Element} parent @param {string} className */
function add(parent, className, text = "", tag = "div") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(element);
}

/** @param {object} message */
function send(message) {
  socket.send(JSON.stringify({ jsonrpc: "2.0", ...message }));
}

/** @param {string} method @param {object} params @returns {Promise<unknown>} */
function request(method, params) {
  send({ id: ++lastId, method, params });
  return new Promise((resolve, reject) => {
    waiting.set(lastId, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
  });
}

/** Shows the lines between those that both texts start and end with. @param {Element} parent @param {acp.Diff} diff */
function showDiff(parent, { path, oldText, newText }) {
  const [old, next] = [oldText ?? "", newText].map((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  let start = 0;
  while (start < old.length && old[start] === next[start]) start++;
  while (Math.min(old.length, next.length) > start && old.at(-1) === next.at(-1)) {
    old.pop();
    next.pop();
  }
  add(parent, "path", `${path}:${start + 1}`);
  for (const line of old.slice(start)) add(parent, "", `-${line}`, "del");
  for (const line of next.slice(start)) add(parent, "", `+${line}`, "ins");
}

/** @param {acp.ToolCallUpdate} update */
function showCall({ toolCallId, title, status, content }) {
  const call = calls.get(toolCallId) ?? add(log, "call");
  calls.set(toolCallId, call);
  const [heading, body] = ["title", "content"].map(
    (name) => call.querySelector(`.${name}`) ?? add(call, name),
  );
  if (title) heading.textContent = title;
  if (status) call.dataset.status = status;
  if (content) body.replaceChildren();
  for (const part of content ?? []) {
    if (part.type === "diff") showDiff(body, part);
    if (part.type === "content" && part.content.type === "text") add(body, "", part.content.text);
  }
  return call;
}

/** @param {acp.SessionUpdate} update */
function show(update) {
  const kind = update.sessionUpdate;
  if (kind === "tool_call" || kind === "tool_call_update") showCall(update);
  if ((kind === "agent_message_chunk" || kind === "agent_thought_chunk") && update.content.type === "text") {
    const className = kind === "agent_message_chunk" ? "reply" : "thought";
    const last = log.lastElementChild;
    (last?.className === className ? last : add(log, className)).append(update.content.text);
  }
}

/** @param {number | string} id @param {acp.RequestPermissionRequest} question */
function ask(id, { toolCall, options }) {
  const buttons = add(showCall(toolCall), "question");
  /** @param {acp.RequestPermissionOutcome} outcome */
  const answer = (outcome) => {
    buttons.remove();
    questions.delete(withdraw);
    send({ id, result: { outcome } });
  };
  const withdraw = () => answer({ outcome: "cancelled" });
  questions.add(withdraw);
  for (const { name, kind, optionId } of options) {
    add(buttons, kind, name, "button").onclick = () => answer({ outcome: "selected", optionId });
  }
}

/** @param {MessageEvent<string>} event */
function receive({ data }) {
  const message = JSON.parse(data);
  if (message.method === "session/update") show(message.params.update);
  else if (message.method === "session/request_permission") ask(message.id, message.params);
  else if (!message.method) {
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  }
}

/** @param {HTMLFormElement} form @param {(field: (name: string) => string) => Promise<void>} work */
function onSubmit(form, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    work((name) => String(data.get(name))).catch((error) => add(log, "error", error.message));
  };
}

/** @param {boolean} connected */
function showForms(connected) {
  connectForm.inert = connected;
  chatForm.inert = !connected;
}

onSubmit(connectForm, async (field) => {
  if (socket) socket.onclose = null;
  socket?.close();
  calls.clear();
  // A page can't set a WebSocket's headers, so the token goes as a subprotocol.
  const token = encodeURIComponent(field("token").trim()).replaceAll("(", "%28").replaceAll(")", "%29");
  socket = new WebSocket(field("url"), ["acp", `bearer.${token}`]);
  socket.onmessage = receive;
  socket.onclose = ({ reason }) => {
    add(log, "error", reason || "Not connected. Check the address, the token and --allow-origin.");
    showForms(false);
  };
  await new Promise((resolve) => socket.addEventListener("open", resolve));
  await request("initialize", { protocolVersion: 1 });
  const session = await request("session/new", { cwd: field("cwd"), mcpServers: [] });
  sessionId = /** @type {acp.NewSessionResponse} */ (session).sessionId;
  showForms(true);
});

onSubmit(chatForm, async (field) => {
  const text = field("text");
  add(log, "user", text);
  /** @type {HTMLTextAreaElement} */ (chatForm.elements.namedItem("text")).value = "";
  await request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
  for (const withdraw of questions) withdraw();
});

chatForm.onreset = (event) => {
  event.preventDefault();
  send({ method: "session/cancel", params: { sessionId } });
  for (const withdraw of questions) withdraw();
};
