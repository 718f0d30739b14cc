// Make the types first: npx openapi-typescript "$MEMWARDEN_URL/openapi.json" --default-non-nullable=false -o memwarden.d.ts
import createClient from "openapi-fetch";
import type { paths } from "./memwarden.js";

const memory = createClient<paths>({
  baseUrl: process.env.MEMWARDEN_URL,
  headers: { Authorization: `Bearer ${process.env.MEMWARDEN_API_KEY}` },
});

const stored = await memory.POST("/v1/memories", {
  body: { text: "Send receipts to bob@example.com", subjects: ["u43"] },
});
if (stored.error) throw new Error(stored.error.detail);

const found = await memory.POST("/v1/search", { body: { query: "receipts", subject: "u43" } });
if (found.error) throw new Error(found.error.detail);
console.log(found.data.results[0].text); // Send receipts to {{EMAIL_1}}
