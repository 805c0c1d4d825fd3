import type { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { Entity, GetItemCommand, PutItemCommand, QueryCommand, Table } from "dynamodb-toolbox";
import { item, map, number, prefix, string } from "dynamodb-toolbox";

import { type Application, choose, found, id, person, time } from "./application";

export function toolbox(documentClient: DynamoDBDocumentClient, name: string): Application {
  const key = (attribute: string) => ({ name: attribute, type: "string" }) as const;
  const index = (stem: string) => ({ type: "global", partitionKey: key(`${stem}pk`), sortKey: key(`${stem}sk`) }) as const;
  const table = new Table({ name, documentClient, partitionKey: key("pk"), sortKey: key("sk"), indexes: { gsi1: index("gsi1"), gsi2: index("gsi2") } });
  const customerId = string().key().savedAs("pk").transform(prefix("CUSTOMER"));
  const sortKey = (tag: string) => string().key().savedAs("sk").transform(prefix(tag));

  const customer = new Entity({
    name: "Customer",
    table,
    schema: item({
      customerId,
      sk: string().key().const("PROFILE"),
      email: string(),
      address: map({ country: string(), zip: string() }),
      note: string(),
      gsi1pk: string().link(({ email }) => `EMAIL#${email.toLowerCase()}`),
      gsi1sk: string().default("CUSTOMER"),
      gsi2pk: string().link(({ address }) => `COUNTRY#${address.country}`),
      gsi2sk: string().link(({ address }) => address.zip),
    }),
  });
  const order = new Entity({
    name: "Order",
    table,
    schema: item({
      customerId,
      orderId: sortKey("ORDER"),
      status: string(),
      placedAt: string(),
      total: number(),
      note: string(),
      gsi1pk: string().link(({ placedAt }) => `MONTH#${placedAt.slice(0, 7)}`),
      gsi1sk: string().link(({ placedAt, orderId }) => `${placedAt}#${orderId}`),
      gsi2pk: string().optional().link(({ status }) => (status === "shipped" ? undefined : "UNSHIPPED")),
      gsi2sk: string().optional().link(({ status, total }) => (status === "shipped" ? undefined : String(total).padStart(6, "0"))),
    }),
  });
  const card = new Entity({
    name: "Card",
    table,
    timestamps: false,
    schema: item({ customerId, cardId: sortKey("CARD"), holder: string(), expires: number(), note: string() }),
  });

  const values = (n: number) => ({
    customerId: id("c", n),
    orderId: id("o", n),
    cardId: id("k", n),
    email: `${person(n)}.${n}@${choose(n, ["example.com", "Example.org"])}`,
    address: { country: choose(n, ["DE", "FR", "US"], ["nz"]), zip: String(10_000 + 37 * n) },
    status: choose(n, ["placed", "shipped", "packed"], ["onHold"]),
    placedAt: time(n),
    total: 3 + 91 * n,
    holder: person(n),
    expires: 2027 + (n % 5),
    note: "",
  });
  const query = async (partition: string, index?: "gsi1" | "gsi2") =>
    (await table.build(QueryCommand).entities(customer, order, card).query({ partition, index }).send()).Items ?? [];
  return {
    write: (n) => Promise.all([customer, order, card].map((entity) => entity.build(PutItemCommand).item(values(n)).send())),
    reads(n) {
      const { customerId, cardId, email, address, placedAt } = values(n);
      return {
        card: async () => found((await card.build(GetItemCommand).key({ customerId, cardId }).send()).Item),
        partition: () => query(`CUSTOMER#${customerId}`),
        email: () => query(`EMAIL#${email.toLowerCase()}`, "gsi1"),
        month: () => query(`MONTH#${placedAt.slice(0, 7)}`, "gsi1"),
        country: () => query(`COUNTRY#${address.country}`, "gsi2"),
        unshipped: () => query("UNSHIPPED", "gsi2"),
      };
    },
  };
}
