import type { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { Entity, Service } from "electrodb";

import { type Application, choose, found, id, person, time } from "./application";

const text = { type: "string" } as const;
const key = <const C extends string[]>(field: string, ...composite: C) => ({ field, composite });

export function electro(client: DynamoDBDocumentClient, table: string): Application {
  const model = (entity: string, version = "1") => ({ service: "desk", entity, version });
  const employee = new Entity({
    model: model("Employee"),
    attributes: { employee_id: text, office: text, team: text, title: text, level: { type: "number", padding: { length: 3, char: "0" } }, note: text },
    indexes: {
      byId: { pk: key("pk", "employee_id"), sk: key("sk") },
      byOffice: { index: "gsi1", collection: "workplace", pk: key("gsi1pk", "office"), sk: key("gsi1sk", "team", "title") },
      byLevel: { index: "gsi2", pk: key("gsi2pk", "team"), sk: key("gsi2sk", "level") },
    },
  });
  const office = new Entity({
    model: model("Office"),
    attributes: { office: text, country: text, city: text, note: text },
    indexes: {
      byPlace: { pk: key("pk", "country"), sk: key("sk", "city", "office") },
      byOffice: { index: "gsi1", collection: "workplace", pk: key("gsi1pk", "office"), sk: key("gsi1sk") },
    },
  });
  const ticket = new Entity({
    model: model("Ticket", "2"),
    attributes: { project: text, ticketId: text, status: text, owner: text, due: text, note: text },
    indexes: {
      byId: { collection: "thread", pk: key("pk", "project", "ticketId"), sk: key("sk") },
      byStatus: { index: "gsi1", pk: key("gsi1pk", "status"), sk: key("gsi1sk", "due") },
      unfinished: {
        index: "gsi2",
        condition: ({ status }) => status !== "closed",
        pk: key("gsi2pk", "owner"),
        sk: key("gsi2sk", "status", "due"),
      },
    },
  });
  const comment = new Entity({
    model: model("ticket_comment"),
    attributes: { project: text, ticketId: text, commentId: text, author: text, isPinned: { type: "boolean" }, note: text },
    indexes: {
      byId: { collection: "thread", pk: key("pk", "project", "ticketId"), sk: key("sk", "commentId") },
      byAuthor: {
        index: "gsi1",
        pk: { ...key("gsi1pk", "author"), template: "AUTHOR#${author}", casing: "none" },
        sk: key("gsi1sk", "isPinned", "commentId"),
      },
    },
  });
  const desk = new Service({ employee, office, ticket, comment }, { client, table });

  const values = (n: number) => ({
    employee_id: id("E", n),
    office: id("office-", n),
    country: choose(n, ["de", "fr", "us"], ["NZ"]),
    city: choose(n, ["north_end", "harbour", "old town", "hill"], ["Saint-Ève"]),
    team: choose(n, ["red", "green", "blue"], ["QA"]),
    title: choose(n, ["lead", "intern"], ["Head of IT"]),
    level: 1 + (n % 11),
    project: choose(n, ["apollo", "gemini"], ["Mercury"]),
    ticketId: id("t", n),
    commentId: id("c", n),
    status: choose(n, ["open", "closed", "open"], ["inReview"]),
    owner: person(n),
    author: person(n + 2),
    isPinned: n % 4 === 0,
    due: time(n),
    note: "",
  });
  return {
    write: (n) => Promise.all([employee, office, ticket, comment].map((entity) => entity.put(values(n)).go())),
    reads(n) {
      const { employee_id, office: name, country, city, team, project, ticketId, status, owner, author } = values(n);
      return {
        employee: async () => found((await employee.get({ employee_id }).go()).data),
        office: async () => found((await office.get({ country, city, office: name }).go()).data),
        workplace: async () => Object.values((await desk.collections.workplace({ office: name }).go()).data).flat(),
        thread: async () => Object.values((await desk.collections.thread({ project, ticketId }).go()).data).flat(),
        team: async () => (await employee.query.byLevel({ team }).gte({ level: 5 }).go()).data,
        status: async () => (await ticket.query.byStatus({ status }).go()).data,
        unfinished: async () => (await ticket.query.unfinished({ owner }).go()).data,
        author: async () => (await comment.query.byAuthor({ author }).go()).data,
      };
    },
  };
}
