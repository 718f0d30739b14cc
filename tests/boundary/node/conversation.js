// A streamed conversation with a tool, through OpenAI's own client. It prints what happened, as JSON.
import OpenAI from "openai";

const [baseURL, apiKey, subject, question, record] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey, defaultHeaders: { "Memwarden-Subject": subject } });
const asked = [];
const lookUp = {
  name: "look_up",
  description: "Find a customer's record.",
  parameters: { type: "object", properties: { email: { type: "string" } }, required: ["email"] },
  parse: JSON.parse,
  function: ({ email }) => {
    asked.push(email);
    return record;
  },
};

let streamed = "";
const runner = client.chat.completions.runTools({
  model: "small",
  stream: true,
  messages: [{ role: "user", content: question }],
  tools: [{ type: "function", function: lookUp }],
});
runner.on("content", (piece) => (streamed += piece));
await runner.done();
console.log(JSON.stringify({ asked, streamed }));
