// For an engineer: how to connect an agent to this very gateway.

import { fill, h } from "../lib/dom.js";
import { button, card, choices, muted, prose, toast, toolbar } from "../lib/ui.js";

const WAYS = {
  python: {
    label: "Python",
    about: "Store and search from your own code, with the package `memwarden-client`.",
    code: (url) => `import os
from memwarden import Client

with Client("${url}", os.environ["MEMWARDEN_API_KEY"]) as memory:
    memory.remember("Ann Lee prefers paper invoices", subjects=["example-1"])
    print(memory.recall("paper invoices", subject="example-1")[0].text)`,
  },
  proxy: {
    label: "In front of a model",
    about: "Your model then sees no detected personal data. An admin must have set `proxy_url`.",
    code: (url) => `import os
from openai import OpenAI

client = OpenAI(
    base_url="${url}/openai/v1",
    api_key=os.environ["MEMWARDEN_API_KEY"],
    default_headers={"Memwarden-Subject": "example-1", "Memwarden-Memory": "recall, store"},
)`,
  },
  mcp: {
    label: "MCP",
    about: "Install `memwarden[mcp]`, and add this to your assistant's settings, with the key.",
    code(url) {
      const env = { MEMWARDEN_URL: url, MEMWARDEN_API_KEY: "mw_..." };
      const memory = { command: "memwarden", args: ["mcp"], env };
      return JSON.stringify({ mcpServers: { memory } }, null, 2);
    },
  },
  http: {
    label: "Any language",
    about: "All of it is JSON over HTTP, which `/openapi.json` describes.",
    code: (url) => `curl ${url}/v1/memories \\
  -H "Authorization: Bearer $MEMWARDEN_API_KEY" -H "Content-Type: application/json" \\
  -d '{"text": "Ann Lee prefers paper invoices", "subjects": ["example-1"]}'`,
  },
};

export function connectCard() {
  const shown = h("div.stack");
  function show(name) {
    const code = WAYS[name].code(location.origin);
    const copy = () => navigator.clipboard.writeText(code).then(() => toast("Copied."));
    fill(
      shown,
      h("p", prose(WAYS[name].about)),
      h("pre", code),
      toolbar(
        navigator.clipboard && button("Copy", copy, "small"),
        muted(prose("Ask an admin for a key for each agent, and put it in `MEMWARDEN_API_KEY`.")),
      ),
    );
  }
  show("python");
  const labels = Object.fromEntries(Object.entries(WAYS).map(([name, way]) => [name, way.label]));
  return card("Connect an agent", choices("How to connect", labels, "python", show), shown);
}
