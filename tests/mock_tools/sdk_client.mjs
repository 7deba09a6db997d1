// The official TypeScript SDK as a client: node sdk_client.mjs URL TOKEN CWD PROMPT
// It prints the updates of two connections. The second loads the session that the first created.

import { createRequire } from "node:module";

const require = createRequire(new URL("../../.tools/", import.meta.url));
const { client, methods } = require("@agentclientprotocol/sdk");
const { createHttpStream } = require("@agentclientprotocol/sdk/experimental/http-client");
const { createWebSocketStream } = require("@agentclientprotocol/sdk/experimental/ws-client");

const [url, token, cwd, text] = process.argv.slice(2);
const { session } = methods.agent;

async function withConnection(callback) {
  const updates = [];
  // Node's built-in WebSocket, like a browser's, cannot set headers.
  const encoded = Buffer.from(token).toString("hex").replace(/../g, "%$&");
  const stream = url.startsWith("ws")
    ? createWebSocketStream(url, { protocols: ["acp", `bearer.${encoded}`] })
    : createHttpStream(url, { headers: { Authorization: `Bearer ${token}` } });
  const result = await client({ name: "test" })
    .onNotification(methods.client.session.update, ({ params }) => void updates.push(params.update))
    .onRequest(methods.client.session.requestPermission, ({ params }) => {
      updates.push({ sessionUpdate: "permission_request", title: params.toolCall.title });
      return { outcome: { outcome: "selected", optionId: "allow" } };
    })
    .connectWith(stream, async (agent) => {
      await agent.request(methods.agent.initialize, { protocolVersion: 1 });
      return await callback(agent);
    });
  // Over HTTP, this closes the streams and then sends DELETE.
  await stream.writable.close();
  console.log(JSON.stringify(updates));
  return result;
}

const sessionId = await withConnection(async (agent) => {
  const { sessionId } = await agent.request(session.new, { cwd, mcpServers: [] });
  await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }] });
  return sessionId;
});
await withConnection(async (agent) => {
  await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text: "Again" }] });
  await agent.request(session.close, { sessionId });
});
