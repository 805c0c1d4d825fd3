import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import type { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { Table } from "dynamodb-onetable";

import { type Application, choose, found, id, person, time } from "./application";

const text = { type: String, required: true } as const;
const built = (value: string) => ({ type: String, value }) as const;
const schema = {
  format: "onetable:1.1.0",
  version: "0.0.1",
  indexes: {
    primary: { hash: "pk", sort: "sk" },
    gsi1: { hash: "gsi1pk", sort: "gsi1sk" },
    gsi2: { hash: "gsi2pk", sort: "gsi2sk" },
  },
  params: { isoDates: true, timestamps: true },
  models: {
    Account: {
      pk: built("account:${accountId}"),
      sk: built("account:"),
      accountId: text,
      name: { ...text, unique: true },
      note: { type: String },
      gsi1pk: built("account:"),
      gsi1sk: built("account:${name}"),
    },
    User: {
      pk: built("account:${accountId}"),
      sk: built("user:${email}"),
      accountId: text,
      email: text,
      role: text,
      note: { type: String },
      gsi1pk: built("${_type}:${role}"),
      gsi1sk: built("user:${email}:${accountId}"),
    },
    Invoice: {
      pk: built("account:${accountId}"),
      sk: built("invoice:${invoiceId}"),
      accountId: text,
      invoiceId: text,
      number: { type: Number },
      issued: { type: Date },
      product: text,
      note: { type: String },
      gsi1pk: built("product:${product}"),
      gsi1sk: built("invoice:${number:8:0}"),
      gsi2pk: built("invoices"),
      gsi2sk: built("${issued}"),
    },
  },
} as const;

export function oneTable(_: DynamoDBDocumentClient, name: string): Application {
  const table = new Table({ client: new DynamoDBClient({ endpoint: process.env.AWS_ENDPOINT_URL }), name, schema, partial: true });
  const [account, user, invoice] = (["Account", "User", "Invoice"] as const).map((model) => table.getModel(model));
  const values = (n: number) => ({
    accountId: id("a", n),
    invoiceId: id("i", n),
    name: `${person(n)} and ${id("", n)}`,
    email: `${person(n)}${n}@example.com`,
    role: choose(n, ["admin", "member", "guest"], ["readOnly"]),
    number: 7 * n,
    issued: new Date(time(n)),
    product: choose(n, ["basic", "plus", "team", "site"], ["Pro"]),
    note: "none",
  });
  return {
    write: (n) => Promise.all([account, user, invoice].map((model) => model.create(values(n)))),
    reads(n) {
      const { accountId, email, role, product, name } = values(n);
      return {
        account: async () => found(await account.get({ accountId })),
        user: async () => found(await user.get({ accountId, email })),
        invoices: () => invoice.find({ accountId }),
        name: () => account.find({ name }, { index: "gsi1" }),
        role: () => user.find({ role }, { index: "gsi1" }),
        product: () => invoice.find({ product }, { index: "gsi1" }),
        all: () => invoice.find({}, { index: "gsi2" }),
      };
    },
  };
}
