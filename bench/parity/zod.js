// Prints the JSON Schemas that Zod makes of the benchmark's types.
const { z } = require("zod");

const types = {
  Flight: z.object({
    airline: z.string(),
    flight_number: z.string().regex(/^[A-Z]{2}\d{2,4}$/),
    origin: z.string().optional(),
    destination: z.string(),
    date: z.iso.date().optional(),
  }),
  Recipe: z.object({
    name: z.string(),
    servings: z.int().optional(),
    minutes: z.int().optional(),
    ingredients: z.array(z.string()),
  }),
  Scores: z.object({ scores: z.record(z.string(), z.number()) }),
  Shape: z.object({
    shape: z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("circle"), radius: z.number() }),
      z.object({ kind: z.literal("rectangle"), width: z.number(), height: z.number() }),
    ]),
  }),
  Job: z.object({
    title: z.string(),
    company: z.string(),
    location: z.string().nullable(),
    salary: z.int().optional(),
    remote: z.boolean().optional(),
  }),
  Booking: z.object({
    restaurant: z.string(),
    guests: z.int().min(1).max(20),
    date: z.iso.date(),
    note: z.string().optional(),
  }),
};

// As input, a type does not say that it forbids other keys. That is how the AI SDK and MCP's SDK convert it.
const schemas = Object.entries(types).map(([name, type]) => [name, z.toJSONSchema(type, { io: "input" })]);
console.log(JSON.stringify(Object.fromEntries(schemas)));
